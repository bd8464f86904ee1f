"""The rows of a table as requests: which are kept, and what their cells mean."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import limits
from ...arrays import Array, Bools
from ...errors import InputError
from ..log import KINDS, Log
from .columns import CACHE_HIT, CACHE_MISS, LOG_NAMES, Columns, find_columns, known_names, log_columns
from .options import LogOptions
from .sheet import Sheet, open_sheet, shortened
from .tally import Tally
from .times import time_sql
from .views import Shape, literal

BROKEN_SHARE = 0.001
ABSENT = "('-', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\\n')"
CUT_SHORT = "cut short at the end of the file"


class Rule(NamedTuple):
    """Rows for which the SQL `test` holds are left out. Many `broken` ones mean that the file is misread."""

    reason: str
    test: str
    broken: bool = False


def read_table(path: Path, options: LogOptions, tally: Tally) -> Log:
    given = options.columns | ({} if options.key in ("url", "path") else {"item": options.key})
    with open_sheet(path, known_names(LOG_NAMES, list(given.values())), options.format) as sheet:
        if not any(sheet.sample) and not sheet.run("FROM sheet WHERE shape > 3 LIMIT 1").fetchall():
            tally.read(path.name, 0, "no rows")
            return Log(item=np.empty(0, np.int32), labels={"items": ()})
        columns = log_columns(sheet, given, options.format)
        text = {role: _joined(at) for role, at in columns.items()}
        values, time_reading = _values(sheet, columns, text, options)
        rules = _rules(sheet, columns, text, options)
        fate = " ".join(f"WHEN {rule.test} THEN {at}" for at, rule in enumerate(rules, 1))
        selected = ", ".join(f"{value} AS _{role}" for role, value in values.items())
        sheet.run(
            f"CREATE TABLE requests AS SELECT {', '.join(f'_{role}' for role in values)}, shape, "
            f"(CASE {fate} ELSE 0 END)::UTINYINT AS fate FROM (SELECT *, {selected} FROM sheet)"
        )
        rows = sheet.run("SELECT count(*) FROM requests").fetchall()[0][0]
        limits.check_limit("rows", rows, limits.REQUESTS, "cut the file into shorter periods")
        numbers = {
            role: _fetch(sheet, f"coalesce(_{role}, 'nan')") for role in ("time", "rating", "count") if role in values
        }
        kept, rows = _sift(sheet, path.name, rules, numbers.get("time"), tally)
        tally.read(path.name, rows, _described(sheet, columns, time_reading))
        if "size" in values:
            numbers["size"] = _fetch(sheet, "CASE WHEN fate = 0 AND _size > 0 THEN _size ELSE 0 END::BIGINT")
        if "hit" in values:
            numbers["hit"] = _fetch(sheet, "_hit")
        labels = {}
        for role in values.keys() & KINDS.keys():
            numbers[role], labels[KINDS[role]] = _numbered(sheet, role, rows=len(kept))
    log = Log(labels=labels, **numbers)  # type: ignore[arg-type]
    return (log if kept.all() else log.take(kept)).renumbered()


def _joined(columns: list[int]) -> str:
    cells = ", ".join(f"c{at}" for at in columns)
    return cells if len(columns) == 1 else f"nullif(concat_ws(' ', {cells}), '')"


def _values(sheet: Sheet, columns: Columns, text: dict[str, str], options: LogOptions) -> tuple[dict[str, str], str]:
    values = {role: sheet.number(text[role]) for role in ("size", "rating", "count") if role in text}
    values |= {role: text[role] for role in KINDS if role in text}
    if options.key == "path":
        values["item"] = f"split_part(c{columns['item'][0]}, '?', 1)"
    if "user" in text:
        values["user"] = f"coalesce({text['user']}, '-')"
    if "cache_status" in text:
        hit, miss = (f"regexp_matches({text['cache_status']}, {literal(words)})" for words in (CACHE_HIT, CACHE_MISS))
        values["hit"] = f"CASE WHEN {hit} THEN 1 WHEN {miss} THEN 0 ELSE -1 END::TINYINT"
    reading = ""
    if "time" in text:
        values["time"], reading = time_sql(sheet, text["time"], options.time_format)
    return values, reading


def _rules(sheet: Sheet, columns: Columns, text: dict[str, str], options: LogOptions) -> list[Rule]:
    """The first rule is for blank rows, which are no rows at all."""
    rules = [
        Rule("blank", f"shape = {Shape.BLANK:d}"),
        Rule("of comments or repeated headers", f"shape = {Shape.HEADING:d}"),
        Rule("with more fields than the file has columns", f"shape = {Shape.LONG:d}", broken=True),
        Rule("in another format than the rest", f"shape = {Shape.GARBLED:d}", broken=True),
    ]
    limits.check_limit("conditions", len(options.where), 100)
    chosen_on = set()
    for condition in options.where:
        at = columns.get(condition.column) or find_columns(sheet, condition.column)
        is_id = any(columns.get(role) == at for role in KINDS)
        keep = condition.sql(_joined(at), sheet.number(_joined(at)), is_id=is_id)
        rules.append(Rule(f"by --where {condition}", f"NOT ({keep})"))
        chosen_on.update(at)
    if "method" in text and chosen_on.isdisjoint(columns["method"]):
        rules.append(Rule("with a method other than GET", f"upper({text['method']}) <> 'GET'"))
    if "status" in text and chosen_on.isdisjoint(columns["status"]):
        status = text["status"]
        failed = f"NOT ({status} ^@ '2' OR {status} ^@ '304' OR {status} = '-')"
        rules.append(Rule("with a status other than 2xx or 304", failed))
    required = [role for role in ("item", "time", "cache", "count") if role in text]
    rules += [Rule(f"with no {role}", f"{text[role]} IS NULL") for role in required]
    is_whole = "{0} BETWEEN 0 AND 9e15 AND {0} = floor({0})"
    for role, valid, what in (
        ("time", "abs({0}) < 1e15", "cannot be read like the others"),
        ("size", is_whole, "is not a whole number of bytes in plain digits"),
        ("count", is_whole, "is not a whole number in plain digits"),
        ("rating", "isfinite({0})", "is not a number"),
    ):
        if role in text:
            absent = "false" if role in required else f"{text[role]} IS NULL OR lower({text[role]}) IN {ABSENT}"
            test = f"CASE WHEN {valid.format(f'_{role}')} THEN false ELSE NOT ({absent}) END"
            rules.append(Rule(f"whose {role} {what}", test, broken=True))
    return rules + [Rule("with a count of 0", "_count = 0")] * ("count" in text)


def _sift(sheet: Sheet, file: str, rules: list[Rule], time: Array | None, tally: Tally) -> tuple[Bools, int]:
    """Which rows are kept, and how many the file has. The others are counted, or the file is refused."""
    fate, shape = _fetch(sheet, "fate"), _fetch(sheet, "shape")
    for row in np.flatnonzero(shape == Shape.OPEN_QUOTE)[:1]:
        raise InputError(f"a quote is not closed, and takes in the rows below it, at {sheet.cite(row)}")
    rows = int((fate != 1).sum())
    last = len(fate) - 1 - int(np.argmax(fate[::-1] != 1))
    rules = [*rules, Rule(CUT_SHORT, "")]
    lacks_fields = np.flatnonzero((shape == Shape.SHORT) & (fate != 1)).tolist() == [last]
    earlier = np.inf if time is None else np.min(time[:last], where=fate[:last] == 0, initial=np.inf)
    lacks_digits = time is not None and 5e8 < earlier < np.inf and time[last] < earlier / 5
    if rows > 1 and (lacks_fields or lacks_digits or (fate[last] and rules[fate[last] - 1].broken)):
        fate[last] = len(rules)
    counts = np.bincount(fate, minlength=len(rules) + 1)
    broken = sum(count for rule, count in zip(rules, counts[1:], strict=True) if rule.broken)
    for at in np.flatnonzero(counts[2:]) + 2:
        rule, example = rules[at - 1], sheet.cite(int(np.argmax(fate == at)))
        if rule.broken and broken > BROKEN_SHARE * rows:
            raise InputError(f"{counts[at]:,} of {rows:,} rows {rule.reason}; first {example}")
        tally.leave_out(rule.reason, int(counts[at]), f"{file}, {example}")
    if sheet.title:
        tally.leave_out("above the data", len(sheet.title), f"{file}: {shortened(sheet.title[0])}")
    return fate == 0, rows


def _fetch(sheet: Sheet, expression: str) -> Array:
    return np.array(sheet.run(f"SELECT {expression} AS value FROM requests").fetchnumpy()["value"], copy=None)


def _numbered(sheet: Sheet, role: str, rows: int) -> tuple[Array, tuple[str, ...]]:
    """A number for each row's id, and the ids. Caches come in the order of their names."""
    order = "ORDER BY try_cast(name AS DOUBLE), name" if role == "cache" else ""
    sheet.run(f"CREATE OR REPLACE TABLE ids AS SELECT DISTINCT _{role} AS name FROM requests WHERE fate = 0 {order}")
    found = sheet.run(
        f"SELECT requests.rowid::INTEGER AS row, ids.rowid::INTEGER AS id FROM requests JOIN ids ON _{role} = name"
    ).fetchnumpy()
    number = np.zeros(rows, np.int32)
    number[found["row"]] = found["id"]
    return number, tuple(sheet.run("SELECT name FROM ids").fetchnumpy()["name"])


def _described(sheet: Sheet, columns: Columns, time_reading: str) -> str:
    roles = [
        f"{role}={'+'.join(map(sheet.title_of, at))}" + (f" ({time_reading})" if role == "time" else "")
        for role, at in columns.items()
    ]
    unused = [sheet.title_of(at) for at in range(sheet.width) if not any(at in used for used in columns.values())]
    more = f" and {len(unused) - 8} more" if unused[8:] else ""
    return f"{sheet.kind}; {', '.join(roles)}" + (f"; not used: {', '.join(unused[:8])}{more}" if unused else "")
