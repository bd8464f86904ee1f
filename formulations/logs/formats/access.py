"""The layouts of access lines, learnt from what their fields hold. The layout may change within a file.

A line needs a time, a request and a status. Fields may stand in any order: bare, in quotes or brackets, or after
`key=`. The columns are named `client`, `time`, `method`, `url`, `status`, `bytes`, `cache_status`, `host`, `range`,
`cache_control` and `ttl`. The size stands next to the status. A host needs a dot or a port, and no key such as
`upstream=`. A field that is mostly `-`, and else `no-cache` or `max-age=0`, is the request's own header.

`--log-format`: the layout of access lines, from the format string of nginx, Apache or varnishncsa.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from ...errors import InputError
from ..files.dialect import plain
from . import vendors as contents
from .vendors import LOG_NAMES, given, mostly, share

# The columns of a learnt layout, in the order in which `--columns` counts them.
FIELDS = ("client", "time", "method", "url", "status", "bytes", "cache_status", "host", "range", "cache_control", "ttl")
MOST_LAYOUTS = 24

# These patterns are read by both Python and RE2, and capture nothing.
_CLOCK = r"\d\d:\d\d:\d\d"
_DATE = rf"(?:\d\d/\w{{3}}/\d{{4}}:|\d{{4}}-\d\d-\d\d[T ]){_CLOCK}(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?"
SYSLOG = rf"(?:<\d+>1(?: \S+){{5}} (?:-|\[.*?\]) |(?:<\d+>)?(?:{_DATE}|\w{{3}} +\d+ {_CLOCK}) \S+ \S+: )"
QUOTED = r'(?:[^"\\]|\\.)*'
WORD = r'(?:[^\s"]*, )*[^\s"]+'
_PHRASE = rf"{contents.REQUEST_LINE}|{_DATE}|(?:conditional )?cache (?:hit|miss)(?::[a-z_ ]*[a-z])?|bytes \d+-\d+/\S+"
# This one captures the method and the URL, and also takes the junk that scanners send.
QUOTED_REQUEST = rf'((?:[^ "\\]|\\.)*) ?({QUOTED}?)(?: HTTP/[\d.]+)?'
BARE_REQUEST = r"([A-Z]+) (\S+)(?: HTTP/[\d.]+)?"

_SQUID = r"\d{9,10}\.\d+ +-?\d+ \S+ [A-Z_]+/\d{3} "
_KEY = r'(?!bytes=\d*-|max-age=|s-maxage=)[A-Za-z][\w-]*(?:=|:(?=["\[]))'
_SITE = r"(?i).*\.(com|net|org|edu|gov|info|example|test|local|[a-z]{2})(:\d+)?"
_HOST = rf"{contents.DOMAIN}|[a-z-]+:\d+"
_OTHER_MACHINE = r"(?i)upstream|backend|origin|proxy|refer|^(server|node|edge|hostname)\W"
_SAYS_NOTHING = f"-|{contents.REQUEST_CACHE_CONTROL}|"


class Layout(NamedTuple):
    """A line has this layout if it matches `whole`. The groups of `start` are then its columns `names`."""

    whole: str
    start: str
    names: list[str]


class _Mark(NamedTuple):
    """What surrounds a field: the gap before it, its `key=`, and its quotes or brackets."""

    gap: str
    key: str
    opening: str
    closing: str


class _Field(NamedTuple):
    mark: _Mark
    values: Sequence[str]


def is_access_line(line: str, *, strictly: bool) -> bool:
    """`strictly`, only a line that cannot be read as columns: its time is in brackets, and its request in quotes."""
    if re.search(r'\[\d\d/\w{3}/\d{4}:[^\]]*\] .*"', line):
        return True
    return not strictly and re.search(f"^{_SQUID}|{contents.REQUEST_LINE}", line) is not None


def learn_layouts(lines: Iterable[str]) -> list[Layout]:
    """The commonest first. The last takes the lines that begin like the commonest, whatever follows their size."""
    alike = defaultdict(list)
    for line in lines:
        separator, marks, values = _split(line)
        alike[separator, marks].append(values)
    learnt = []
    for (separator, marks), rows in sorted(alike.items(), key=lambda entry: -len(entry[1]))[: 4 * MOST_LAYOUTS]:
        fields = list(map(_Field, marks, zip(*rows, strict=True)))
        if roles := _roles(fields):
            learnt.append((separator, fields, roles))
    if not learnt:
        return []
    separator, fields, roles = learnt[0]
    last = max(at for at, role in roles.items() if role in ("time", "request", "url", "status", "bytes"))
    rest = _layout(separator, fields[: last + 1], roles, exact=False)
    return [*(_layout(*one, exact=True) for one in learnt[:MOST_LAYOUTS]), rest]


def _bare(separator: str) -> str:
    return f"{_PHRASE}|{WORD}" if separator == " " else f'[^{separator}"]+'


def _split(line: str) -> tuple[str, tuple[_Mark, ...], list[str]]:
    after_request = re.search(r'HTTP/[\d.]+"?([\t|;,])', line)
    separator = after_request[1] if after_request else " "
    token = (
        rf"((?<=[A-Z])/(?=\d{{3}} )|[\s,;|]*)({_KEY})?"
        rf'(?:(")({QUOTED})("?)|(\[)([^\]]*)(\])(?!:\d)|([A-Z_]+(?=/\d{{3}} )|{_bare(separator)}))'
    )
    marks, values = [], []
    for match in re.finditer(token, re.sub(f"^{SYSLOG}", "", line).strip()):
        gap, key, quote, quoted, unquote, bracket, bracketed, unbracket, bare = match.groups("")
        marks.append(_Mark(re.sub(" +", " ", gap), key, quote + bracket, unquote + unbracket))
        values.append((quoted + bracketed + bare).strip())
    return separator, tuple(marks), values


def _roles(fields: list[_Field]) -> dict[int, str]:
    """The role of each field that has one, by its place. Empty if these are no access lines."""
    roles: dict[int, str] = {}

    def take(role: str, places: Iterable[int], holds: Callable[[Sequence[str]], object]) -> int | None:
        at = next((at for at in places if at not in roles and holds(fields[at].values)), None)
        if at is not None:
            roles[at] = role
        return at

    def like(pattern: str) -> Callable[[Sequence[str]], bool]:
        return lambda values: mostly(values, pattern)

    def keyed(role: str) -> list[int]:
        return [at for name in LOG_NAMES[role] for at in places if plain(fields[at].mark.key) == name]

    places = range(len(fields))
    fullest = sorted(places, key=lambda at: -len(given(fields[at].values)))
    unkeyed = [at for at in places if not fields[at].mark.key]
    request = take("request", places, lambda values: share(values, r"[A-Z]+ \S.*HTTP/[\d.]+|[A-Z]+ /\S*") > 0.2)
    if request is None and (method := take("method", places, like(contents.METHOD))) is not None:
        request = take("url", places[method:], like(r"/.*|\w+://.*|\S+:443"))
    if request is None:
        return {}
    status = take("status", [*keyed("status"), *sorted(unkeyed, key=lambda at: at < request)], like(contents.STATUS))
    time = take("time", places, like(rf"{_DATE}|.*\d{{4}}.*{_CLOCK}.*|.*{_CLOCK}.*\d{{4}}"))
    if time is None:
        time = take("time", places, like(r"1\d{9}(\.\d+|\d{3}|\d{6})?"))
    if status is None or time is None:
        return {}
    by_status = sorted(places, key=lambda at: -contents.status_share(fields[at].values) * len(given(fields[at].values)))
    take("cache_status", by_status, lambda values: contents.status_share(values) > 0.1)
    take("cache_control", fullest, contents.are_reply_headers)
    take("range", sorted(places, key=lambda at: not mostly(fields[at].values, ".*/.*")), like(contents.RANGE))
    take("ttl", keyed("ttl"), like(r"[\d.]+"))

    # The common format has the client, an ident that is always "-", and a login before the time.
    common = time >= 3 and not given(fields[time - 2].values)
    before = [time - 3] * common + list(places[:time])
    client = take("client", before, like(contents.ADDRESS))
    if client is None:
        client = take("client", [time - 3] if common else places, given if common else like(contents.ADDRESS))
    login = time - 1 if common and share(fields[time - 1].values, _SITE) < 0.9 else None
    others = [at for at in places if at != login and not re.search(_OTHER_MACHINE, fields[at].mark.key)]
    take("host", sorted(others, key=lambda at: -len(set(fields[at].values))), _are_hosts)
    take("bytes", [*keyed("size"), *_sizes(fields, roles, status)], like(r"\d+"))
    if client is None:
        take("client", places[:time], given)
    return roles


def _are_hosts(values: Sequence[str]) -> bool:
    """Among the hosts may be the server's own address, or nginx's catch-all name."""
    names = [value for value in values if re.fullmatch(_HOST, value) and not value.isupper()]
    if len(set(names)) > 1:
        names += [value for value in values if re.fullmatch(f"{contents.ADDRESS}|_", value)]
    return len(names) > len(values) / 2


def _sizes(fields: list[_Field], roles: dict[int, str], status: int) -> list[int]:
    """The whole numbers next to the status, the likeliest size first. A duration varies between like requests."""
    identity = [
        fields[at].values for at, role in roles.items() if role in ("request", "url", "host", "range", "status")
    ]

    def is_number(at: int) -> bool:
        return not fields[at].mark.key and (not given(fields[at].values) or mostly(fields[at].values, r"[\d.]+"))

    def doubt(at: int) -> tuple[bool, bool]:
        values, by_request = fields[at].values, defaultdict(list)
        for value, *request in zip(values, *identity, strict=True):
            by_request[tuple(request)].append(value)
        changes = [a != b for own in by_request.values() for a, b in pairwise(own)]
        repeats_status = all(value in ("-", code) for value, code in zip(values, fields[status].values, strict=True))
        return repeats_status, sum(changes) > 0.5 * len(changes) > 0

    after = takewhile(is_number, (at for at in range(status + 1, len(fields)) if at not in roles))
    numbers = [at for at in after if mostly(fields[at].values, r"\d+")]
    if not numbers:
        return [status - 1] if status and is_number(status - 1) else []
    # A number that never changes, such as a count of retries, is steady too.
    return sorted([numbers[0], *(at for at in numbers[1:] if len(set(fields[at].values)) > 1)], key=doubt)


def _layout(separator: str, fields: list[_Field], roles: dict[int, str], *, exact: bool) -> Layout:
    """If `exact`, a field that has said nothing so far may not: a line in which it does has more to teach."""
    parts, names = [], []
    for at, (mark, values) in enumerate(fields):
        value = {'"': QUOTED, "[": r"[^\]]*", "": _bare(separator)}[mark.opening]
        role = roles.get(at)
        if role == "request":
            value = QUOTED_REQUEST if mark.opening == '"' else BARE_REQUEST
            names += ["method", "url"]
        elif role:
            value = r"(\d{3}|-)" if role == "status" else f"({value})"
            names.append(role)
        elif exact and all(re.fullmatch(_SAYS_NOTHING, one) for one in set(values)):
            value = f"(?:{_SAYS_NOTHING})"
        else:
            value = f"(?:{value})"
        gap = re.escape(mark.gap).replace("\\ ", " +").replace("\\\t", "\t")
        parts.append(gap + re.escape(mark.key + mark.opening) + value + re.escape(mark.closing))
    last = max(at for at in roles if at < len(fields))
    head = f"^{SYSLOG}? *"
    start = head + "".join(parts[: last + 1]) + ("" if fields[last].mark.closing else r'(?:[\s,;|"/]|$)')
    return Layout(head + "".join(parts) + r"[\s,;|]*$", start, names)


# Apache's and varnishncsa's fields go by the names of nginx's variables.
_LETTERS = {
    "a": "remote_addr",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "D": "request_time",
    "h": "remote_addr",
    "H": "server_protocol",
    "I": "request_length",
    "l": "ident",
    "m": "request_method",
    "O": "bytes_sent",
    "p": "server_port",
    "q": "query_string",
    "r": "request",
    "s": "status",
    "t": "time_local",
    "T": "request_time",
    "u": "remote_user",
    "U": "uri",
    "v": "server_name",
    "V": "host",
}
_PREFIXES = {"i": "http_", "o": "sent_http_", "C": "cookie_", "e": "", "n": "", "x": ""}
# For the fields that hold spaces, or that may follow each other without a gap.
_SHAPES = {
    "host": r'[^/\s"]*?',
    "http_host": r'[^/\s"]*?',
    "server_name": r'[^/\s"]*?',
    "is_args": r"\??",
    "status": r"\d{3}|-",
    "time_local": r"\S+ [+-]\d{4}",
    "uri": r'[^?"]*?',
}
_TIME = r"%\{(?:[^{}]|\{\w+\})*\}t"
_FIELD = re.compile(
    rf"\$(?P<variable>\w+|\{{\w+\}})|(?P<time>{_TIME}(?:[ .]?{_TIME})*)"
    r"|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^..|[A-Za-z%])"
)


def layout_of(log_format: str) -> Layout:
    text = _unwrapped(log_format)
    pattern, names, done = "", [], 0
    for field in _FIELD.finditer(text):
        pattern += _literal(text[done : field.start()])
        done = field.end()
        if field["letter"] == "%":
            pattern += "%"
            continue
        name, quoted = _name(field), text[: field.start()].count('"') % 2 == 1
        if name == "request":
            pattern += QUOTED_REQUEST if quoted else BARE_REQUEST
            names += ["method", "url"]
            continue
        shape = _SHAPES.get(name, f"{QUOTED}?" if quoted else f"{WORD}|.*?")
        if field["time"]:
            shape = r"\S+" + r" +\S+" * field["time"].count(" ")
        elif field["letter"] == "q":
            shape = r'\?[^\s"]*|'
        elif name == "uri" and not quoted:
            shape = r'[^?\s"]*'
        pattern += rf"\[({shape})\]" if field["letter"] == "t" else f"({shape})"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    if not names:
        raise InputError(f"{log_format!r} has no field such as $request or %r; in a shell, put it in single quotes")
    whole = rf"^{SYSLOG}??{pattern}{_literal(text[done:])}\s*$"
    return Layout(whole, whole, names)


def _unwrapped(text: str) -> str:
    """The format alone, also if the whole directive was pasted."""
    if directive := re.fullmatch(r"(?s)\s*log_format\s+\S+\s+(?:escape=\w+\s+)?(.*?);?\s*", text):
        text = "".join(part[1:-1] for part in re.findall(rf"'[^']*'|\"{QUOTED}\"", directive[1]))
    elif directive := re.fullmatch(rf'(?is)\s*LogFormat\s+"({QUOTED})".*', text):
        text = directive[1]
    return text.replace('\\"', '"').replace("\\t", "\t").strip().removesuffix("\\n")


def _name(field: re.Match[str]) -> str:
    if field["variable"]:
        return field["variable"].strip("{}")
    if field["time"]:
        return "time"
    if field["argument"] and field["letter"] in _PREFIXES:
        return _PREFIXES[field["letter"]] + field["argument"].removeprefix("VCL_Log:").lower().replace("-", "_")
    return _LETTERS.get(field["letter"], "other")


def _literal(text: str) -> str:
    return re.sub(r"[^\w\s]", lambda mark: re.escape(mark[0]), text)
