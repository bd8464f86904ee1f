"""What the values of a field look like."""

import re
from collections.abc import Sequence

from .headers import is_status_word

METHOD = "(?i)get|head|post|put|delete|patch|options|purge|connect"
STATUS = r"[1-5]\d\d"
REQUEST_LINE = r"[A-Z]+ \S+ HTTP/[\d.]+"
ADDRESS = r"(\d{1,3}(\.\d{1,3}){3}(:\d+)?|\[?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*(%\w+)?(\]:\d+)?)(, ?.*)?"
DOMAIN = r"(?i)(([\w-]+\.)+[a-z][a-z\d-]+\.?|localhost)(:\d+)?"
RANGE = r"bytes[= ]\d*-\d*([,/].*)?"
_DIRECTIVE = r"(s-maxage|max-age)=\d+|no-store|no-cache|private|public|immutable|must-revalidate"
CACHE_CONTROL = rf"(?i)([\w=-]+, ?)*({_DIRECTIVE})([,;=].*)?"
# All that browsers send. The header of a request says nothing about the reply's lifetime.
REQUEST_CACHE_CONTROL = "no-cache|max-age=0"


def given(values: Sequence[str]) -> list[str]:
    return [value for value in values if value not in ("", "-")]


def share(values: Sequence[str], pattern: str) -> float:
    """Of the values that are given, those that match in full."""
    values, matches = given(values), re.compile(pattern).fullmatch
    return sum(matches(value) is not None for value in values) / max(len(values), 1)


def mostly(values: Sequence[str], pattern: str) -> bool:
    return share(values, pattern) > 0.5


def status_share(values: Sequence[str]) -> float:
    values = given(values)
    return sum(map(is_status_word, values)) / max(len(values), 1)


def are_reply_headers(values: Sequence[str]) -> bool:
    """Whether they are the Cache-Control of replies."""
    from_browsers = share(values, REQUEST_CACHE_CONTROL) > 0.9 and len(given(values)) < len(values) / 2
    return mostly(values, CACHE_CONTROL) and not from_browsers
