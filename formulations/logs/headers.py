"""What a logged cache status and a logged Cache-Control header mean.

- HIT, STALE, UPDATING and the like are hits, and MISS is a miss.
- EXPIRED, REVALIDATED and RefreshHit are misses, since the origin was asked. Where the row has no lifetime, they end
  the earlier copies.
- PASS, BYPASS, DYNAMIC, hitpass and hitmiss are misses with a lifetime of 0.
- `-`, synth, Error and unknown words are neither, or a miss if the lifetime is 0.

In a list such as `MISS, HIT`, the last entry counts. The `Cache-Status` header of RFC 9211 is read too.
"""

import math
import re
from enum import IntEnum
from functools import lru_cache
from urllib.parse import unquote_plus

from .dialect import plain
from .vendors import STATUSES


class Outcome(IntEnum):
    NONE = 0
    UNKNOWN = 1
    HIT = 2
    MISS = 3
    EXPIRED = 4
    REVALIDATED = 5
    UNCACHEABLE = 6


_OUTCOMES = {"": Outcome.NONE} | {
    plain(word): Outcome[outcome.upper()]
    for vendor in STATUSES.values()
    for outcome, words in vendor.items()
    for word in words.split()
}
# The reasons for going forward in the Cache-Status header of RFC 9211. All others are misses.
_FORWARDED = {"stale": Outcome.EXPIRED, "bypass": Outcome.UNCACHEABLE, "method": Outcome.UNCACHEABLE}
# Who answered and why, and how the transfer went: "HIT from edge1", "TCP_HIT:HIER_NONE", "MISS-CLUSTER-WAIT".
_DETAILS = re.compile(r" from .*|[:(].*|/\d+$|-cluster|-wait|_aborted|_timedout|_ignored|(?<=tcp)_cf")


@lru_cache(maxsize=4096)
def outcome_of(status: str) -> Outcome:
    """In a list of caches, the last is the nearest to the client."""
    status = status.lower()
    if members := re.findall(r"; *(?:hit\b|fwd=([a-z-]+))", status):
        return _FORWARDED.get(members[-1], Outcome.MISS) if members[-1] else Outcome.HIT
    nearest = status.partition(": ")[0].rpartition(",")[2]
    return _OUTCOMES.get(plain(_DETAILS.sub("", nearest)), Outcome.UNKNOWN) if nearest != "-1" else Outcome.NONE


def is_status_word(value: str) -> bool:
    """Whether the value can only be a cache status, as a 1, a 0/0 or a "none" cannot."""
    return outcome_of(value) >= Outcome.HIT and not re.fullmatch(r"(?i)[^a-z]*|yes|no|true|false", value)


def lifetime_of(cache_control: str) -> float:
    """Seconds for a shared cache, or NaN. With a list of fields, `private` and `no-cache` hold for those only."""
    text = re.sub(r'\\x22|[\\"]', "", unquote_plus(cache_control).lower())
    if re.search(r"(?<![\w-])(no-store|private|no-cache)(?![\w=-])", text):
        return 0.0
    for directive in ("s-maxage", "max-age"):
        if match := re.search(rf"(?<![\w-]){directive} *= *(-?\d+)", text):
            return max(float(match[1]), 0.0)
    return math.nan
