"""Which column plays which role: as the user says, else by its name and content, else by a layout without header.

Headers match in any case and punctuation. A name with two meanings goes by a sample of its values from all over the
file. `host` is the site if it holds domain names that are few, or that stand beside the clients' addresses. A serial
number is no `count`, a server's software is no `cache`, and a request's own `Cache-Control` is no lifetime. The last
part of a nested key never makes a `count`, `cache` or `ttl`.

Ids are text, so `007` is not `7`. Names of caches that differ only in letter case or Unicode form are one cache.

The well-known traces that have no header. A file whose columns could be read in two ways is refused.

- `webcachesim`: time, id and size.
- `movielens`: user, item, rating and time, separated by `::` or tabs.
- `twitter`: time, key, key size, value size, client, operation and TTL. The size is the value's.
- `msr`: time, server, disk, type, offset, size and latency. An item is a server's disk and an offset.
- `ids`: one id a line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from ...errors import InputError, unknown
from ..files.dialect import BLANKS, plain
from ..files.table import Sheet
from ..requests.freshness import KEY_VALUE_VERB
from . import vendors as contents
from .vendors import LOG_NAMES, Names, Outcome, given, mostly, outcome_of, share

Columns = dict[str, list[int]]

IGNORED = ("", "none")
# These multiply or divide the requests, so the last part of a nested key is too little to go by.
WHOLE_NAME_ONLY = ("count", "cache", "op", "query", "ttl", "cacheable")
SERVER_SOFTWARE = r"(?i)(nginx|openresty|apache|caddy|varnish|squid|cloudflare|envoy|AmazonS3|Microsoft-IIS)([/ ].*)?"


def find_column(sheet: Sheet, name: str) -> int:
    """By name, or by position from 1."""
    names = sheet.names or []
    matches = [at for at, own in enumerate(names) if own == name]
    matches = matches or [at for at, own in enumerate(names) if plain(own) == plain(name)]
    if len(matches) > 1:
        raise InputError(f"columns {matches[0] + 1} and {matches[1] + 1} are both named {name!r}; choose by position")
    if matches:
        return matches[0]
    if name.isdecimal():
        if not 1 <= int(name[:9]) <= sheet.width:
            raise InputError(f"there is no column {name}: positions run from 1 to {sheet.width}")
        return int(name) - 1
    if not names:
        raise InputError(f"no header names a column {name!r}; give its position, from 1 to {sheet.width}")
    raise unknown("column", name, names)


def find_columns(sheet: Sheet, name: str) -> list[int]:
    """One column, or several joined by +."""
    return [find_column(sheet, part.strip()) for part in ([name] if name in (sheet.names or ()) else name.split("+"))]


def joined(columns: list[int]) -> str:
    """The SQL for the text of one or several columns."""
    cells = ", ".join(f"c{at}" for at in columns)
    return cells if len(columns) == 1 else f"nullif(concat_ws(' ', {cells}), '')"


def unit_in(title: str) -> str:
    """The last word of a header such as "capacity (GB)" or "x_km", which may be a unit."""
    return re.sub(r"^.*?([A-Za-z/]*)[)\]]?$", r"\1", title) if re.search(r"[\W_]", title) else ""


def named_columns(
    sheet: Sheet, usual: Names, taken: Columns, fits: Callable[[str, int, Columns], bool] = lambda *_: True
) -> Columns:
    """The columns, other than those taken, that have one of the usual names of a role that is still open.

    `fits` is asked about a role, a column, and the roles so far.
    """
    titles = {at: sheet.title_of(at) for at in _free(sheet, taken)}
    found: Columns = {}
    for role in [role for role in usual if role not in taken]:
        whole = {at: plain(title) for at, title in titles.items()}
        nested = {at: plain(title.rpartition(".")[2]) for at, title in titles.items() if _may_be_nested(role, title)}
        for name, names in [(name, names) for names in (whole, nested) for name in usual[role]]:
            matches = [at for at, own in names.items() if own == name and fits(role, at, taken | found)]
            if len(matches) > 1:
                both = " and ".join(f"{at + 1} ({titles[at]!r})" for at in matches[:2])
                raise InputError(f"columns {both} could both be the {role}; rename one, or choose with --columns")
            if matches:
                found[role] = matches
                del titles[matches[0]]
                break
    return found


def log_columns(sheet: Sheet, wanted: Mapping[str, str], layout: str | None) -> Columns:
    chosen = {role: [] if name.lower() in IGNORED else find_columns(sheet, name) for role, name in wanted.items()}
    if layout in LAYOUTS or sheet.names is None:
        found = _by_layout(sheet, chosen, layout if layout in LAYOUTS else layout_in(sheet))
    else:
        found = named_columns(sheet, LOG_NAMES, chosen, partial(_fits, sheet))
        found |= _by_content(sheet, found | chosen)
        _complete(sheet, found, chosen)
    columns = {role: at for role, at in (found | chosen).items() if at}
    if "item" not in columns and sheet.width == 1:
        return {"item": [0]}
    if "item" not in columns:
        raise InputError(_question(sheet))
    return {role: columns[role] for role in LOG_NAMES if role in columns}


def _free(sheet: Sheet, taken: Columns) -> list[int]:
    return [at for at in range(len(sheet.names or ())) if not any(at in columns for columns in taken.values())]


def _may_be_nested(role: str, title: str) -> bool:
    """Whether the last part of a JSON key such as `client.ip` may name the role."""
    above, _, last = title.lower().rpartition(".")
    if not above or last == "id" or role in WHOLE_NAME_ONLY:
        return False
    if role in ("host", "range"):
        return re.search("req|http|resp", above) is not None and "upstream" not in above
    if role == "cache_control":
        return "req" not in above
    return role == "user" or not re.search("req.*(header|body)", above)


def _by_layout(sheet: Sheet, chosen: Columns, layout: str | None) -> Columns:
    usual = LAYOUTS.get(layout or "", {})
    if (width := 1 + max((at for columns in usual.values() for at in columns), default=0)) > sheet.width:
        raise InputError(f"--format {layout} has {width} columns, but the file has {sheet.width}")
    if any(
        usual.get(role, at) != at or (role not in usual and at in usual.values()) for role, at in chosen.items() if at
    ):
        return {}  # The user reads the file in another way.
    return dict(usual)


def _fits(sheet: Sheet, role: str, at: int, others: Columns) -> bool:
    """Whether a column holds what its name suggests. Many of the names have other meanings too."""
    name = plain(sheet.title_of(at).rpartition(".")[2])
    if sheet.roles_known and role != "cache":
        return role not in ("op", "count") and (role, name) != ("user", "host")
    if role == "user":
        return name != "host" or not _names_sites(sheet, at, others)
    if role == "host":
        return name not in ("host", "domain", "servername") or _names_sites(sheet, at, others)
    if role == "query":
        return name not in ("query", "args") or _has_paths(sheet, others)
    if role == "range":
        return name != "range" or _has_paths(sheet, others) or mostly(sheet.values(at), contents.RANGE)
    if role == "count":
        return not _is_a_counter(sheet, at)
    if role == "cache":
        return contents.status_share(sheet.values(at)) <= 0.5 and share(sheet.values(at), SERVER_SOFTWARE) < 0.9
    if role == "status":
        return mostly(sheet.values(at), rf"{contents.STATUS}\b.*")
    if role == "op":
        is_http = others.get("status") or (name == "method" and not share(sheet.values(at), "(?i)set|gets|add"))
        return not is_http and mostly(sheet.values(at), KEY_VALUE_VERB)
    return role != "method" or mostly(sheet.values(at), contents.METHOD)


def _has_paths(sheet: Sheet, columns: Columns) -> bool:
    return any(share(sheet.values(at), ".*/.*") > 0.2 for at in columns.get("item", ()))


def _names_sites(sheet: Sheet, at: int, others: Columns) -> bool:
    """A "host" may also be the client, or the machine that wrote the log."""
    if not _has_paths(sheet, others):
        return False
    hosts = given(sheet.values(at))
    if any(mostly(sheet.sample[user], contents.ADDRESS) for user in others.get("user", ())):
        return mostly(hosts, contents.DOMAIN)
    few = len(set(hosts)) <= max(3, len(hosts) / 20)
    return share(hosts, contents.DOMAIN) > 0.9 and (few or share(hosts, r"(www|cdn|static|img|api)\..*") > 0.05)


def _is_a_counter(sheet: Sheet, at: int) -> bool:
    """A log of single requests may number them, or count the hits of each cached copy."""
    name, names = plain(sheet.title_of(at)), set(map(plain, sheet.names or ()))

    def has(*roles: str) -> bool:
        return any(names.intersection(LOG_NAMES[role]) for role in roles)

    if name in ("count", "opcount") or not has("time") or not has("method", "status", "cache_status"):
        return False
    numbers = [int(value[:30]) for value in sheet.values(at) if value.isdecimal()]
    half = len(numbers) // 2
    rises = sum(numbers[:half]) <= sum(numbers[len(numbers) - half :])
    return (name == "hits" and 0 in numbers) or (rises and len(set(numbers)) > 0.9 * len(numbers))


def _by_content(sheet: Sheet, taken: Columns) -> Columns:
    """The roles whose values leave no doubt, under any name."""
    found: Columns = {}
    for at in _free(sheet, taken):
        title = sheet.title_of(at).lower()
        values = sheet.values(at) if plain(title) in ("cache", "status") else sheet.overview[at]
        of_request = re.search("req|^http_|^cs", title)
        if contents.status_share(values) > 0.5:
            if re.search("cache|^status$", title) or {Outcome.HIT, Outcome.MISS} <= set(map(outcome_of, values)):
                found.setdefault("cache_status", [at])
        elif mostly(values, contents.RANGE):
            found.setdefault("range", [at])
        elif mostly(values, contents.CACHE_CONTROL) and share(values, r".*max-?age=[1-9].*") and not of_request:
            found.setdefault("cache_control", [at])
    return {role: at for role, at in found.items() if role not in taken}


def _complete(sheet: Sheet, found: Columns, chosen: Columns) -> None:
    """Add the other halves of roles that take two columns, and correct the item."""

    def named(*names: str) -> list[int]:
        return named_columns(sheet, {"other": names}, found | chosen).get("other", [])

    def name_of(role: str) -> str:
        return plain(sheet.title_of(found[role][0])) if role in found else ""

    if name_of("item") == "id" and len(found | chosen) < sheet.width:
        ids = sheet.sample[found["item"][0]]
        if len(ids) > 2 and all(a.isdecimal() and b == str(int(a[:30]) + 1) for a, b in pairwise(ids)):
            raise InputError("the column 'id' seems to number the rows; name the item, as in --columns item=NAME")
    # nginx's $uri has no query, and is rewritten.
    request = named("request") if name_of("item") in ("uri", "path") else []
    if request and mostly(sheet.values(request[0]), contents.REQUEST_LINE):
        found["item"] = request
    if "time" in found and mostly(sheet.values(found["time"][0]), r"\d\d?:\d\d.*"):
        found["time"] = named("date", "day") + found["time"]
    if name_of("range").endswith("rangestart"):
        found["range"] += named(name_of("range").replace("start", "end"))


def _question(sheet: Sheet) -> str:
    if sheet.names:
        shown = ", ".join(map(repr, sheet.names[:20]))
        return f"none of the columns {shown} is known as the item; name it, as in --columns item=NAME,time=NAME"
    return (
        f"its {sheet.width} columns have no header and could be read in several ways ({sheet.cite(0)}); give their "
        "positions from 1, as in --columns time=1,item=2,size=3, a server's --log-format, or --format ids if each "
        "line is one id"
    )


LAYOUTS = {
    "ids": {"item": [0]},
    "webcachesim": {"time": [0], "item": [1], "size": [2]},
    "movielens": {"user": [0], "item": [1], "rating": [2], "time": [3]},
    "twitter": {"time": [0], "item": [1], "size": [3], "user": [4], "op": [5], "ttl": [6]},
    "msr": {"time": [0], "item": [1, 2, 4], "size": [5]},  # A block is a server's disk and an offset on it.
}


def layout_in(sheet: Sheet) -> str:
    """A well-known layout, if the values allow no other reading."""
    if sheet.width == 1:
        return "ids"
    if sheet.width == 4 and sheet.separator == "::":
        return "movielens"
    if sheet.width == 7 and mostly(sheet.sample[5], KEY_VALUE_VERB) and mostly(sheet.sample[6], r"\d+"):
        return "twitter"
    if sheet.width == 7 and mostly(sheet.sample[3], "Read|Write") and mostly(sheet.sample[0], r"\d{18}"):
        return "msr"
    try:
        numbers = {at: list(map(float, sheet.sample[at])) for at in (0, *range(2, sheet.width))}
    except ValueError:
        return ""
    if not all(numbers.values()):
        return ""
    if sheet.width == 4 and sheet.separator == "\t":
        is_u_data = max(numbers[2]) <= 5 and _are_epochs(numbers[3][:-1]) and not _are_epochs(numbers[0])
        return "movielens" if is_u_data else ""
    if sheet.width == 3 and sheet.separator in (" ", BLANKS):
        sizes = defaultdict(list)
        for item, size in zip(sheet.sample[1], numbers[2], strict=False):
            sizes[item].append(size)
        steady = [a == b for own in sizes.values() for a, b in pairwise(own)]
        rising = [a <= b for a, b in pairwise(numbers[0])]
        is_size = (max(numbers[2]) > 10 or any(steady)) and not _are_epochs(numbers[2])
        is_time = all(rising) or _are_epochs(numbers[0])
        if is_size and is_time and (sum(steady) >= 0.8 * len(steady) or _are_epochs(numbers[0])):
            return "webcachesim"
    return ""


def _are_epochs(numbers: list[float]) -> bool:
    return bool(numbers) and min(numbers) > 5e8 and max(numbers) < 2.5 * min(numbers)
