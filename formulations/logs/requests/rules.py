"""The account of a reading, so that no row is left out in silence.

Which rows of a table are left out, and why.

These are left out: an HTTP status other than 2xx or 304, a method other than GET, a row without its item, time, cache
or count, an item that never has a size, a broken last line, and a row of totals. A cut inside the last field shows only
if that is a time, or leaves it unreadable. Other unreadable rows are left out if they are at most 0.1% of the file, and
else the file is refused.

Rows without a user belong to one user, `-`. Writes in a storage trace count as requests.

Sampling by item. An id has the same fate in every file, format and release.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array, Bools
from ...data.units import counted
from ...errors import InputError
from ..files.kinds import Shape
from ..files.table import Sheet, shortened
from ..formats.columns import Columns, find_columns, joined
from ..formats.times import unknown_zone_sql
from ..options import LogOptions


@dataclass
class Tally:
    """`left_out` has, for each reason, the number of rows and the first of them. `doubts` counts rows that stay."""

    rows: int = 0
    readings: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    doubts: Counter[str] = field(default_factory=Counter)
    hosted: dict[bool, str] = field(default_factory=dict)

    def read(self, file: str, rows: int, how: str) -> None:
        self.rows += rows
        self.readings.setdefault(how, []).append(file)

    def leave_out(self, reason: str, rows: int, example: str) -> None:
        before, first = self.left_out.get(reason, (0, example))
        self.left_out[reason] = before + rows, first

    def reading_lines(self) -> list[str]:
        return [
            f"{files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}: {how}"
            for how, files in self.readings.items()
        ]

    def loss_lines(self) -> list[str]:
        return [
            f"Left out {counted(rows, 'row')} {reason}; first {example}"
            for reason, (rows, example) in self.left_out.items()
        ]

    def doubt_lines(self) -> list[str]:
        lines = [f"{counted(rows, 'row')} {doubt}" for doubt, rows in self.doubts.most_common() if rows]
        if len(self.hosted) > 1:
            lines.append(
                f"{self.hosted[True]} logs the host and {self.hosted[False]} does not, so they share no items; "
                "--columns host=none joins them"
            )
        return lines


BROKEN_SHARE = 0.001
ABSENT = r"('-', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\n')"
BLANK = 1
LARGEST_WHOLE, LATEST_TIME = 9e15, 1e15


class Rule(NamedTuple):
    """Rows for which the SQL `test` holds are left out. Many `broken` ones mean that the file is misread."""

    reason: str
    test: str
    broken: bool = False


def rules_for(sheet: Sheet, columns: Columns, text: dict[str, str], options: LogOptions) -> list[Rule]:
    """The first rule is for blank rows, which are no rows at all."""
    garbled = "in another format than " + ("--log-format" if options.log_format else "the rest")
    rules = [
        Rule("blank", f"shape = {Shape.BLANK:d}"),
        Rule("of comments or repeated headers", f"shape = {Shape.HEADING:d}"),
        Rule("with more fields than the file has columns", f"shape = {Shape.LONG:d}", broken=True),
        Rule(garbled, f"shape = {Shape.GARBLED:d}", broken=True),
    ]
    chosen_on = set()
    for condition in options.where:
        role = condition.column
        at = columns.get(role, [-1]) if role in text else find_columns(sheet, condition.column)
        cell = text.get(role) or joined(at)
        keep = condition.sql(
            cell, sheet.whole_number(cell), is_id=any(columns.get(kind) == at for kind in ("item", "user"))
        )
        rules.append(Rule(f"by --where {condition}", f"NOT ({keep})"))
        chosen_on.update(at)
    if "method" in text and chosen_on.isdisjoint(columns.get("method", [-1])):
        rules.append(Rule("with a method other than GET", f"upper({text['method']}) <> 'GET'"))
    if "status" in text and chosen_on.isdisjoint(columns["status"]):
        status = text["status"]
        failed = f"NOT ({status} ^@ '2' OR {status} ^@ '304' OR {status} = '-')"
        rules.append(Rule("with a status other than 2xx or 304", failed))
    if "op" in text:
        rules.append(Rule("with an unknown operation", "_operation IS NULL"))
    required = [role for role in ("item", "time", "cache", "count") if role in text]
    rules += [Rule(f"with no {role}", f"{text[role]} IS NULL") for role in required]
    if "time" in text:
        zone = f"CASE WHEN _time IS NULL THEN {unknown_zone_sql(text['time'])} END"
        rules.append(
            Rule("whose time zone is unknown or ambiguous (write its offset, as in +05:30)", zone, broken=True)
        )
    is_whole = f"{{0}} BETWEEN 0 AND {LARGEST_WHOLE} AND {{0}} = floor({{0}})"
    for role, valid, what in (
        ("time", f"abs({{0}}) < {LATEST_TIME}", "cannot be read like the others"),
        ("size", is_whole, "is not a whole number of bytes"),
        ("count", is_whole, "is not a whole number"),
        ("rating", "isfinite({0})", "is not a number"),
        ("ttl", "{0} IS NOT NULL", "is not a number of seconds"),
    ):
        if role in text:
            absent = "false" if role in required else f"{text[role]} IS NULL OR lower({text[role]}) IN {ABSENT}"
            test = f"CASE WHEN {valid.format(f'_{role}')} THEN false ELSE NOT ({absent}) END"
            rules.append(Rule(f"whose {role} {what}", test, broken=True))
    if "count" in text:
        rules.append(Rule("with a count of 0", "_count = 0"))
    return rules


def sift(sheet: Sheet, file: str, rules: list[Rule], timed: bool, tally: Tally) -> int:
    """Count the rows of the table `requests` whose `fate` is a rule, or refuse the file. Returns the number of rows."""
    fate, shape = sheet.array("SELECT fate FROM requests"), sheet.array("SELECT shape FROM requests")
    if (shape == Shape.OPEN_QUOTE).any():
        row = int(np.argmax(shape == Shape.OPEN_QUOTE))
        raise InputError(f"a quote is not closed, and takes in the rows below it, at {sheet.cite(row)}")
    if (shape == Shape.OTHER_HEADER).any():
        row = int(np.argmax(shape == Shape.OTHER_HEADER))
        raise InputError(f"another header begins, so split the file and name both parts, at {sheet.cite(row)}")
    filled = fate != BLANK
    rows, last = int(filled.sum()), len(fate) - 1 - int(np.argmax(filled[::-1]))
    alone_short = shape[last] == Shape.SHORT and (shape == Shape.SHORT).sum() == 1
    reason = ""
    if rows > 1 and (
        alone_short or (fate[last] and rules[fate[last] - 1].broken) or (timed and _lost_digits(sheet, last))
    ):
        reason = "at the end of the file that is cut short or broken"
    elif sheet.width > 1 and _is_a_total(sheet, last):
        reason = "at the end of the file that gives a total"
    if reason:
        rules = [*rules, Rule(reason, "")]
        fate[last] = len(rules)
        sheet.run(f"UPDATE requests SET fate = {len(rules)} WHERE rowid = {last}")
    counts = np.bincount(fate, minlength=len(rules) + 1)[1:].tolist()
    broken = sum(count for rule, count in zip(rules, counts, strict=True) if rule.broken)
    for number, (rule, count) in enumerate(zip(rules, counts, strict=True), 1):
        if count and number != BLANK:
            example = sheet.cite(int(np.argmax(fate == number)))
            if rule.broken and broken > BROKEN_SHARE * rows:
                raise InputError(f"{counted(count, 'row')} (of {rows:,}) {rule.reason}; first at {example}")
            tally.leave_out(rule.reason, count, f"{file}, {example}")
    if sheet.title:
        tally.leave_out("above the data", len(sheet.title), f"{file}: {shortened(sheet.title[0])}")
    return rows


def _lost_digits(sheet: Sheet, last: int) -> bool:
    """A time since 1970 that was cut short lies decades before all others."""
    earliest = f"(SELECT min(_time) FROM requests WHERE rowid < {last} AND fate = 0)"
    return _holds(sheet, last, f"{earliest} > greatest(5e8, 5 * _time) AND _time IS NOT NULL")


def _is_a_total(sheet: Sheet, last: int) -> bool:
    return _holds(sheet, last, "regexp_full_match(_item, '(grand )?totals?:?', 'i')")


def _holds(sheet: Sheet, row: int, test: str) -> bool:
    return bool(sheet.run(f"FROM requests WHERE rowid = {row} AND {test}").fetchall())


def sampled_numbers(ids: Array, share: Fraction) -> Bools:
    """SplitMix64, since ids such as block numbers are far from uniform."""
    mixed = ids + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed >> np.uint64(11) < int(share * 2**53)


def sampled_names(names: Sequence[str], share: Fraction) -> Bools:
    return sampled_numbers(np.fromiter(map(_number, names), np.uint64, len(names)), share)


def _number(name: str) -> int:
    if len(name) <= 20 and name.isdecimal() and str(int(name)) == name and int(name) < 2**64:
        return int(name)
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def reason(share: Fraction) -> str:
    return f"whose item is not in the {float(100 * share):g}% sample"
