"""A simulator's file of hits and misses: one value a line, or a table with a column of them."""

from pathlib import Path

from ..data.arrays import Array, Bools
from ..errors import InputError
from .files.dialect import plain
from .files.kinds import Shape
from .files.table import Sheet, open_sheet

# Likeliest first.
HIT_NAMES = ("hit", "hits", "ishit", "cachehit", "hitmiss", "cachestatus", "result", "outcome", "status")
CACHE_NAMES = ("cache", "cacheid")
HITS, MISSES = ("hit", "h", "true", "yes"), ("miss", "m", "false", "no")


def read_hits(path: Path, *, with_caches: bool) -> tuple[Bools, Array | None]:
    """For each row, whether it is a hit, and the name of its cache if that is wanted and has a column."""
    with open_sheet(path, {*HIT_NAMES, *CACHE_NAMES}) as sheet:
        column = _column(sheet, HIT_NAMES)
        if column is None and (sheet.names or sheet.width > 1):
            found = f"the columns are {', '.join(sheet.names)}" if sheet.names else "there is no header"
            raise InputError(f"hits and misses need one value a line, or a column named hit; {found}")
        cell, is_data = f"lower(trim(c{column or 0}))", f"shape NOT IN ({Shape.BLANK:d}, {Shape.HEADING:d})"
        rows = f"FROM sheet WHERE {is_data}"
        value = (
            f"CASE WHEN shape > {Shape.SHORT:d} THEN -1 WHEN {cell} IN {HITS} THEN 1 WHEN {cell} IN {MISSES} THEN 0 "
            f"WHEN {sheet.number(cell)} IN (0, 1) THEN {sheet.number(cell)} ELSE -1 END::TINYINT"
        )
        hits = sheet.array(f"SELECT {value} {rows}")
        if (hits < 0).any():
            bad = sheet.array(f"SELECT {value} < 0 AND {is_data} FROM sheet")
            raise InputError(f"{sheet.cite(int(bad.argmax()))}: expected 1 or hit, or else 0 or miss")
        cache = _column(sheet, CACHE_NAMES) if with_caches else None
        return hits == 1, None if cache is None else sheet.array(f"SELECT coalesce(trim(c{cache}), '') {rows}")


def _column(sheet: Sheet, wanted: tuple[str, ...]) -> int | None:
    names = [plain(name) for name in sheet.names or ()]
    name = next((name for name in wanted if name in names), None)
    if name is not None and names.count(name) > 1:
        raise InputError(f"the column {name} stands twice")
    return None if name is None else names.index(name)
