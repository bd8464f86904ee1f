"""The rows of a table as requests."""

import itertools
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from ...data.arrays import Array, numbered, positions
from ...data.units import BYTES, DURATION, quantity
from ...errors import error_context
from ..files.streams import check_rows
from ..files.table import Hints, Sheet, open_sheet, shortened
from ..formats import vendors as contents
from ..formats.columns import Columns, joined, log_columns, unit_in
from ..formats.times import PER_SECOND, time_sql
from ..formats.vendors import LOG_NAMES, Outcome, known_names, lifetime_of, outcome_of
from ..log import KINDS
from ..options import LogOptions
from . import cache_keys as keys
from .freshness import OPERATIONS, Operation, RawLog
from .rules import LARGEST_WHOLE, LATEST_TIME, Tally, rules_for, sift

FETCHED = {
    "time": "_time",
    "size": "CASE WHEN isfinite(_size) THEN _size ELSE 0 END::BIGINT",
    "rating": "coalesce(_rating, 'nan')",
    "count": "_count",
    "operation": "_operation",
    "not_modified": "_not_modified",
}
UNKNOWN_STATUSES_SHOWN = 5
DIGIT_ROLES, DIGIT_BYTES = {"time", "item", "size", "user"}, 2**23


def read_table(path: Path, options: LogOptions, tally: Tally) -> RawLog:
    wanted = options.columns
    if options.key not in ("url", "path"):
        wanted = wanted | {"item": options.key, "host": "none", "query": "none", "range": "none"}
    hints = Hints(options.format, options.log_format, any(name.isdecimal() for name in wanted.values()))
    with open_sheet(path, known_names(LOG_NAMES, list(wanted.values())) - {"none"}, hints) as sheet:
        if not any(sheet.sample) and not sheet.run("FROM sheet WHERE shape > 3 LIMIT 1").fetchall():
            tally.read(path.name, 0, "no rows")
            return RawLog.empty()
        columns = log_columns(sheet, wanted, options.format)
        text = _texts(sheet, columns, options)
        values, time_reading = _values(sheet, columns, text, options)
        if log := _of_digits(sheet, columns, text, time_reading, options):
            tally.read(path.name, len(log), _described(sheet, columns, time_reading))
            tally.hosted.setdefault(False, path.name)
            return log
        rules = rules_for(sheet, columns, text, options)
        fate = " ".join(f"WHEN {rule.test} THEN {at}" for at, rule in enumerate(rules, 1))
        selected = ", ".join(f"{value} AS _{role}" for role, value in values.items())
        cells = [f"c{at}" for at in columns.get("range", ())]
        span = keys.range_sql(cells, text.get("status")) if cells else "NULL::VARCHAR"
        sheet.run(
            f"CREATE TABLE requests AS SELECT {', '.join(f'_{role}' for role in values)}, shape, "
            f"(CASE {fate} ELSE 0 END)::SMALLINT AS fate "
            f"FROM (SELECT *, {selected} FROM (SELECT *, {span} AS part FROM sheet))"
        )
        rows = sift(sheet, path.name, rules, "time" in values, tally)
        tally.read(path.name, rows, _described(sheet, columns, time_reading))
        tally.hosted.setdefault("host" in columns, path.name)
        if "partial" in values:
            doubt = (
                "with a partial reply (206) but no range: each counts as a request for the whole item. Log the range"
            )
            tally.doubts[doubt] += int(_fetch(sheet, "count(*) FILTER (_partial)")[0])
        arrays = {role: _fetch(sheet, sql) for role, sql in FETCHED.items() if role in values}
        arrays |= _freshness(sheet, values.keys(), arrays.get("operation"), tally)
        labels = {}
        for role in values.keys() & KINDS.keys():
            arrays[role], labels[KINDS[role]] = _numbered(sheet, role)
    log = RawLog(labels=labels, **arrays)  # type: ignore[arg-type]
    return log if log.operation is None else _repeated(log)


def _of_digits(sheet: Sheet, columns: Columns, text: dict[str, str], unit: str, options: LogOptions) -> RawLog | None:
    """The log, if it is a long table of whole numbers in which no row would be left out."""
    as_they_stand = text.keys() <= DIGIT_ROLES and all(text[role] == joined(at[:1]) for role, at in columns.items())
    if not as_they_stand or options.where or sheet.title or unit not in ("", *PER_SECOND) or len(sheet.separator) != 1:
        return None
    if (
        sheet.lines is None
        or sheet.lines.stat().st_size < DIGIT_BYTES
        or not all(map(str.isdecimal, itertools.chain(*sheet.sample)))
    ):
        return None
    from ..files.digits import read_digits  # It loads Numba.

    if (read := read_digits(sheet.lines, sheet.skipped_lines, sheet.separator, sheet.width)) is None:
        return None
    arrays, labels = {role: read[at] for role, (at,) in columns.items()}, {}
    del read
    if "size" in arrays:
        factor = _bytes_in_unit(sheet.title_of(columns["size"][0]))
        if factor > 1 or arrays["size"].max() > LARGEST_WHOLE:
            return None
        arrays["size"] = arrays["size"].view(np.int64)
    if "time" in arrays:
        time = arrays["time"] = arrays["time"] / PER_SECOND[unit]
        if time.max() >= LATEST_TIME or time[-1] < time[:-1].min(initial=np.inf):  # The last one may be cut short.
            return None
    for role in arrays.keys() & KINDS.keys():
        arrays[role], ids = numbered(arrays[role])
        labels[KINDS[role]] = tuple(map(str, ids.tolist()))
    return RawLog(labels=labels, **arrays)  # type: ignore[arg-type]


def _texts(sheet: Sheet, columns: Columns, options: LogOptions) -> dict[str, str]:
    """For each role, the SQL of its text."""
    text = {role: joined(at) for role, at in columns.items()}
    url = f"c{columns['item'][0]}"
    if len(columns["item"]) == 1 and contents.mostly(sheet.values(columns["item"][0]), contents.REQUEST_LINE):
        text.setdefault("method", f"split_part({url}, ' ', 1)")
        text["item"] = url = f"nullif(split_part({url}, ' ', 2), '')"
    if options.key == "path":
        text["item"] = f"split_part({url}, '?', 1)"
    elif "query" in text:
        text["item"] = keys.with_query_sql(text["item"], text["query"])
    if "host" in text:
        text["host"] = keys.host_sql(text["host"])
    return text


def _values(sheet: Sheet, columns: Columns, text: dict[str, str], options: LogOptions) -> tuple[dict[str, str], str]:
    """The SQL of each column of `requests`, which may read the byte range as `part`, and a word on the times."""
    readers = {"size": sheet.whole_number, "count": sheet.whole_number, "rating": sheet.number}
    values = {role: read(text[role]) for role, read in readers.items() if role in text}
    if "size" in text and (factor := _bytes_in_unit(sheet.title_of(columns["size"][0]))) > 1:
        values["size"] = f"ceil(round({sheet.number(text['size'])} * {factor}, 3))"
    values |= {role: text[role] for role in KINDS if role in text}
    values |= {
        role: f"coalesce({text[role]}, '-')" for role in ("user", "cache_status", "cache_control") if role in text
    }
    if "host" in text:
        values["item"] = keys.with_host_sql(values["item"], text["host"])
    if "range" in text:
        values["item"] = keys.with_range_sql(values["item"], "part")
    if "range" in text and "size" in text:
        values["size"] = keys.capped_size_sql(values["size"], "part")
    if "status" in text and options.key in ("url", "path"):
        values["partial"] = f"{text['status']} ^@ '206' AND part IS NULL"
    if "status" in text and text.keys() & {"ttl", "cache_control"}:
        values["not_modified"] = f"coalesce({text['status']} ^@ '304', false)"
    if "ttl" in text:
        values["ttl"] = _seconds(sheet, text["ttl"])
    if "cacheable" in text:
        values["uncacheable"] = f"coalesce(lower({text['cacheable']}) IN ('0', 'false', 'no'), false)"
    if "op" in text:
        cases = " ".join(f"WHEN lower({text['op']}) IN {verbs} THEN {kind:d}" for kind, verbs in OPERATIONS.items())
        values["operation"] = f"CASE {cases} END::TINYINT"
    reading = ""
    if "time" in text:
        is_date = "date" in sheet.title_of(columns["time"][0]).lower()
        values["time"], reading = time_sql(sheet, text["time"], options.time_format, is_date=is_date)
    return values, reading


def _seconds(sheet: Sheet, text: str) -> str:
    """A number of them, or a length such as 5m or 1h."""
    units = {unit: float(seconds) for unit, seconds in DURATION.items()} | {"m": 60.0}
    amount, unit = (rf"regexp_extract({text}, '^([\d.]+) ?([a-z]+)$', {group})" for group in (1, 2))
    return f"coalesce({sheet.whole_number(text)}, try_cast({amount} AS DOUBLE) * (MAP {units})[{unit}])"


def _freshness(sheet: Sheet, roles: Collection[str], operation: Array | None, tally: Tally) -> dict[str, Array]:
    """Each row's own `outcome` and `lifetime`, as far as they are logged."""
    arrays = {}
    if "cache_status" in roles:
        status, words = _numbered(sheet, "cache_status")
        outcomes = np.array(list(map(outcome_of, words)), np.int8)
        arrays["outcome"] = outcomes[status]
        rows = np.bincount(status, minlength=len(words)) * (outcomes == Outcome.UNKNOWN)
        for place, at in enumerate(np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]):
            what = (
                f"the unknown cache status {shortened(words[at])}"
                if place < UNKNOWN_STATUSES_SHOWN
                else "another unknown cache status"
            )
            tally.doubts[f"with {what}: neither hits nor misses"] += int(rows[at])
    said = []
    if "uncacheable" in roles:
        said.append(np.where(_fetch(sheet, "_uncacheable"), 0.0, np.nan))
    if "ttl" in roles:
        ttl = _fetch(sheet, "CASE WHEN _ttl >= 0 THEN _ttl ELSE 'nan' END")
        if operation is not None:  # In a key-value store, 0 means none.
            ttl = np.where(ttl == 0, np.where(operation == Operation.WRITE, np.inf, np.nan), ttl)
        said.append(ttl)
    if "cache_control" in roles:
        header, headers = _numbered(sheet, "cache_control")
        said.append(np.array(list(map(lifetime_of, headers)), float)[header])
    if said:
        arrays["lifetime"] = reduce(lambda first, then: np.where(np.isnan(first), then, first), said)
    return arrays


def _repeated(log: RawLog) -> RawLog:
    """In a key-value trace a count stands for reads that follow each other, so their order is known."""
    if log.count is None:
        return log
    repeats = np.where(log.operation == Operation.READ, log.count, 1)
    check_rows(int(repeats.sum()))
    return replace(log, count=None).take(np.repeat(np.arange(len(log)), repeats.astype(np.int64)))


def _bytes_in_unit(title: str) -> int:
    if not re.fullmatch("(?i)[kmgt]i?b", unit := unit_in(title)):
        return 1
    with error_context(f"the header {title!r}"):
        return int(quantity(f"1 {unit}", BYTES, "size_kB")[0])


def _fetch(sheet: Sheet, expression: str) -> Array:
    return sheet.array(f"SELECT {expression} FROM requests WHERE fate = 0")


def _numbered(sheet: Sheet, role: str) -> tuple[Array, tuple[str, ...]]:
    """A number for the id of each kept row, as they first appear, and the ids. Caches go by name instead.

    Hashes spare us a Python string for each row. They are salted until no two ids share one.
    """
    order = f"ORDER BY try_cast(_{role} AS DOUBLE), _{role}" if role == "cache" else ""
    for salt in itertools.count():
        hashed = f"hash('{salt}' || _{role})" if salt else f"hash(_{role})"
        with ThreadPoolExecutor(1) as beside:
            numbering = beside.submit(numbered, _fetch(sheet, hashed))
            distinct = f"SELECT DISTINCT _{role} FROM requests WHERE fate = 0"
            ids = sheet.run(f"SELECT _{role} AS name, {hashed} AS hash FROM ({distinct}) {order}").fetchnumpy()
            number, hashes = numbering.result()
        if len(hashes) == len(ids["hash"]):
            break
    place = positions(np.asarray(ids["hash"]), hashes)
    if role == "cache":
        return place.astype(np.int32)[number], tuple(ids["name"])
    return number, tuple(np.asarray(ids["name"])[place])


def _described(sheet: Sheet, columns: Columns, time_reading: str) -> str:
    roles = [
        f"{role}={'+'.join(map(sheet.title_of, at))}" + (f" ({time_reading})" if role == "time" else "")
        for role, at in columns.items()
    ]
    unused = [sheet.title_of(at) for at in range(sheet.width) if not any(at in used for used in columns.values())]
    more = f" and {len(unused) - 8} more" if unused[8:] else ""
    return f"{sheet.kind}; {', '.join(roles)}" + (f"; not used: {', '.join(unused[:8])}{more}" if unused else "")
