"""The layouts of access lines: learnt from what their fields hold, or given by a server's format string.

A line needs a time, a request and a status, and the layout may change within a file.
docs/reference/logs.md has the rules.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from ...errors import InputError
from ..files.dialect import normalized
from ..files.kinds import CLOCK, DATE, SYSLOG, File, LineLayout, lines_unlike, split_lines
from ..files.streams import sample_lines
from ..files.table import TextTable
from . import vendors
from .vendors import LOG_NAMES, are_reply_headers, given, mostly, share, status_share

# The columns of a learnt layout, in the order in which `--columns` counts them.
FIELDS = ("client", "time", "method", "url", "status", "bytes", "cache_status", "host", "range", "cache_control", "ttl")
MOST_LAYOUTS = 24
LEARNING_ROUNDS = 6
LINES_A_ROUND = 500

# These patterns are read by both Python and RE2, and capture nothing.
_QUOTED = r'(?:[^"\\]|\\.)*'
_WORD = r'(?:[^\s"]*, )*[^\s"]+'
_PHRASE = rf"{vendors.REQUEST_LINE}|{DATE}|(?:conditional )?cache (?:hit|miss)(?::[a-z_ ]*[a-z])?|bytes \d+-\d+/\S+"
# This one captures the method and the URL, and also takes the junk that scanners send.
_QUOTED_REQUEST = rf'((?:[^ "\\]|\\.)*) ?({_QUOTED}?)(?: HTTP/[\d.]+)?'
_BARE_REQUEST = r"([A-Z]+) (\S+)(?: HTTP/[\d.]+)?"

_SQUID = r"\d{9,10}\.\d+ +-?\d+ \S+ [A-Z_]+/\d{3} "
_KEY = r'(?!bytes=\d*-|max-age=|s-maxage=)[A-Za-z][\w-]*(?:=|:(?=["\[]))'
_SITE = r"(?i).*\.(com|net|org|edu|gov|info|example|test|local|[a-z]{2})(:\d+)?"
_HOST = rf"{vendors.DOMAIN}|[a-z-]+:\d+"
_OTHER_MACHINE = r"(?i)upstream|backend|origin|proxy|refer|^(server|node|edge|hostname)\W"
_SAYS_NOTHING = f"-|{vendors.REQUEST_CACHE_CONTROL}|"


class _Mark(NamedTuple):
    """What surrounds a field: the gap before it, its `key=`, and its quotes or brackets."""

    gap: str
    key: str
    opening: str
    closing: str


class _Field(NamedTuple):
    mark: _Mark
    values: Sequence[str]


def read_access_log(file: File, *, is_certain: bool, by_position: bool) -> TextTable | None:
    """None if it is no access log. `is_certain` if `--format` says it is, and `by_position` if `--columns` counts."""
    is_access_line = partial(_is_access_line, strictly=by_position and not is_certain)
    if not (is_certain or file.has_many(is_access_line)):
        return None
    skip = file.lines_above(is_access_line)
    if not _learn_layouts(file.first_lines[skip : skip + 200]):
        if is_certain:
            raise InputError("found no lines with a time, a request and a status; give the server's --log-format")
        return None
    file.copy_below(skip)
    layouts = _layouts_in(file, file.first_lines[skip:] + sample_lines(file.copy, len(file.first_lines)))
    names = [name for name in FIELDS if any(name in layout.names for layout in layouts)]
    return split_lines(file, "access log", layouts, names, skip)


def _layouts_in(file: File, lines: list[str]) -> list[LineLayout]:
    """Learnt from `lines`, and then from the file's lines that fit no layout so far."""
    layouts = _learn_layouts(lines)
    for _ in range(LEARNING_ROUNDS):
        exact = layouts[:-1]
        if not (others := lines_unlike(file, exact, LINES_A_ROUND)):
            return exact
        lines = lines + others
        layouts = _learn_layouts(lines) or layouts
        if len(others) < LINES_A_ROUND:
            break
    return layouts


def _is_access_line(line: str, *, strictly: bool) -> bool:
    """`strictly`, only a line that cannot be read as columns: its time is in brackets, and its request in quotes."""
    if re.search(r'\[\d\d/\w{3}/\d{4}:[^\]]*\] .*"', line):
        return True
    return not strictly and re.search(f"^{_SQUID}|{vendors.REQUEST_LINE}", line) is not None


def _learn_layouts(lines: Iterable[str]) -> list[LineLayout]:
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
    return f"{_PHRASE}|{_WORD}" if separator == " " else f'[^{separator}"]+'


def _split(line: str) -> tuple[str, tuple[_Mark, ...], list[str]]:
    after_request = re.search(r'HTTP/[\d.]+"?([\t|;,])', line)
    separator = after_request[1] if after_request else " "
    token = (
        rf"((?<=[A-Z])/(?=\d{{3}} )|[\s,;|]*)({_KEY})?"
        rf'(?:(")({_QUOTED})("?)|(\[)([^\]]*)(\])(?!:\d)|([A-Z_]+(?=/\d{{3}} )|{_bare(separator)}))'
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
        return [at for name in LOG_NAMES[role] for at in places if normalized(fields[at].mark.key) == name]

    places = range(len(fields))
    fullest = sorted(places, key=lambda at: -len(given(fields[at].values)))
    unkeyed = [at for at in places if not fields[at].mark.key]
    request = take("request", places, lambda values: share(values, r"[A-Z]+ \S.*HTTP/[\d.]+|[A-Z]+ /\S*") > 0.2)
    if request is None and (method := take("method", places, like(vendors.METHOD))) is not None:
        request = take("url", places[method:], like(r"/.*|\w+://.*|\S+:443"))
    if request is None:
        return {}
    after_request_first = sorted(unkeyed, key=lambda at: at < request)
    status = take("status", [*keyed("status"), *after_request_first], like(vendors.STATUS))
    time = take("time", places, like(rf"{DATE}|.*\d{{4}}.*{CLOCK}.*|.*{CLOCK}.*\d{{4}}"))
    if time is None:
        time = take("time", places, like(r"1\d{9}(\.\d+|\d{3}|\d{6})?"))
    if status is None or time is None:
        return {}
    most_statuses = sorted(places, key=lambda at: -status_share(fields[at].values) * len(given(fields[at].values)))
    take("cache_status", most_statuses, lambda values: status_share(values) > 0.1)
    take("cache_control", fullest, are_reply_headers)
    # A Content-Range, as in "bytes 0-99/500", says what was sent, and a Range only what was asked for.
    content_ranges_first = sorted(places, key=lambda at: not mostly(fields[at].values, ".*/.*"))
    take("range", content_ranges_first, like(vendors.RANGE))
    take("ttl", keyed("ttl"), like(r"[\d.]+"))

    # The common format has the client, an ident that is always "-", and a login before the time.
    common_client, ident, common_login = time - 3, time - 2, time - 1
    is_common = common_client >= 0 and not given(fields[ident].values)
    if is_common:
        client = take("client", [common_client, *places[:time]], like(vendors.ADDRESS))
        if client is None:  # Its place tells it, also where it is a name or a hash.
            client = take("client", [common_client], given)
    else:
        client = take("client", places, like(vendors.ADDRESS))
    # A login may look like a host, but some servers log the site in its place.
    login = common_login if is_common and share(fields[common_login].values, _SITE) < 0.9 else None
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
        names += [value for value in values if re.fullmatch(f"{vendors.ADDRESS}|_", value)]
    return len(names) > len(values) / 2


def _sizes(fields: list[_Field], roles: dict[int, str], status: int) -> list[int]:
    """The whole numbers next to the status, the likeliest size first. A duration varies between like requests."""
    identity = [
        fields[at].values for at, role in roles.items() if role in ("request", "url", "host", "range", "status")
    ]

    def is_number(at: int) -> bool:
        return not fields[at].mark.key and (not given(fields[at].values) or mostly(fields[at].values, r"[\d.]+"))

    def unlike_a_size(at: int) -> tuple[bool, bool]:
        values, by_request = fields[at].values, defaultdict(list)
        for value, *request in zip(values, *identity, strict=True):
            by_request[tuple(request)].append(value)
        changes = [a != b for own in by_request.values() for a, b in pairwise(own)]
        repeats_status = all(value in ("-", code) for value, code in zip(values, fields[status].values, strict=True))
        mostly_changes = sum(changes) > len(changes) / 2
        return repeats_status, mostly_changes

    after = takewhile(is_number, (at for at in range(status + 1, len(fields)) if at not in roles))
    numbers = [at for at in after if mostly(fields[at].values, r"\d+")]
    if not numbers:
        return [status - 1] if status and is_number(status - 1) else []
    # A number that never changes, such as a count of retries, is steady too.
    return sorted([numbers[0], *(at for at in numbers[1:] if len(set(fields[at].values)) > 1)], key=unlike_a_size)


def _layout(separator: str, fields: list[_Field], roles: dict[int, str], *, exact: bool) -> LineLayout:
    """If `exact`, a field that has said nothing so far may not: a line in which it does has more to teach."""
    parts, names = [], []
    for at, (mark, values) in enumerate(fields):
        value = {'"': _QUOTED, "[": r"[^\]]*", "": _bare(separator)}[mark.opening]
        role = roles.get(at)
        if role == "request":
            value = _QUOTED_REQUEST if mark.opening == '"' else _BARE_REQUEST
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
    return LineLayout(head + "".join(parts) + r"[\s,;|]*$", start, names)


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


def layout_of(log_format: str) -> LineLayout:
    """`--log-format`: from the format string of nginx, Apache or varnishncsa."""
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
            pattern += _QUOTED_REQUEST if quoted else _BARE_REQUEST
            names += ["method", "url"]
            continue
        shape = _SHAPES.get(name, f"{_QUOTED}?" if quoted else f"{_WORD}|.*?")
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
    return LineLayout(whole, whole, names)


def _unwrapped(text: str) -> str:
    """The format alone, also if the whole directive was pasted."""
    if directive := re.fullmatch(r"(?s)\s*log_format\s+\S+\s+(?:escape=\w+\s+)?(.*?);?\s*", text):
        text = "".join(part[1:-1] for part in re.findall(rf"'[^']*'|\"{_QUOTED}\"", directive[1]))
    elif directive := re.fullmatch(rf'(?is)\s*LogFormat\s+"({_QUOTED})".*', text):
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
