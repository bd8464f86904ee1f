"""The table of what each site stores now."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...formulations.data.tables import Contents
from ...formulations.errors import InputError, error_context, unknown
from ...formulations.logs.files.table import RowKind, TextTable
from ...formulations.logs.formats.columns import named_columns, open_table
from ...formulations.logs.formats.vendors import LOG_NAMES
from ..render.output import unguarded
from .past import Past

NAMES = {role: LOG_NAMES[role] for role in ("item", "cache", "size")}


class Copy(NamedTuple):
    """A stored item, by its name. Its size is None where nothing gives it."""

    cache: int
    name: str
    size: int | None


class Current(NamedTuple):
    """`unrequested` are the stored items that the log never names."""

    contents: Contents
    unrequested: list[Copy]


def read_current(path: Path, past: Past) -> Current:
    """Columns cache and item, as in plan.csv, and optionally size. A row that repeats counts once."""
    instance = past.network.instance
    caches, items = (
        {past.label(kind, at): at for at in range(count)}
        for kind, count in (("caches", instance.caches), ("items", instance.items))
    )
    pairs, unrequested = set(), {}
    with error_context(path), open_table(path, NAMES) as table:
        for at, (item, cache, size_text, size, row_kind) in enumerate(_rows(table, len(caches))):
            if RowKind.SHORT < row_kind <= RowKind.HEADING:
                continue
            if row_kind > RowKind.HEADING or item is None or (cache is None and len(caches) > 1):
                raise InputError(f"a row needs one cache and one item, at {table.cite(at)}")
            if size_text is not None and (size is None or not 0 <= size < 2**62 or size % 1):
                raise InputError(f"a size must be a whole number of bytes, at {table.cite(at)}")
            site = 0 if cache is None else _site(cache, caches, named="caches" in past.labels)
            if (index := items.get(unguarded(item), items.get(item))) is not None:
                pairs.add((site, index))
            else:
                known = (int(size or 0) or None) if past.sized else 1
                unrequested[site, item] = Copy(site, unguarded(item), known)
    if unrequested:
        with error_context(path):
            _refuse_lost_zeros({one.name for one in unrequested.values()}, items)
    cache, item = np.array(list(pairs), np.int64).reshape(-1, 2).T
    return Current(Contents.from_pairs(instance.caches, cache, item), list(unrequested.values()))


def _rows(table: TextTable, caches: int) -> list[tuple]:
    columns = {role: f"c{at}" for role, (at,) in named_columns(table, NAMES, {}).items()}
    if "item" not in columns or ("cache" not in columns and caches > 1):
        raise InputError("needs a header with the columns cache and item")
    if other := named_columns(table, {"slot": ["slot"], "action": ["action"]}, {}):
        raise InputError(f"has a column {next(iter(other))}, so it is no list of what is stored now, as plan.csv is")
    item, cache, size = (columns.get(role, "NULL::VARCHAR") for role in NAMES)
    return table.run(f"SELECT {item}, {cache}, {size}, {table.whole_number(size)}, row_kind FROM file_rows").fetchall()


def _refuse_lost_zeros(unknown_names: set[str], items: Iterable[str]) -> None:
    for name in items:
        if name.isdecimal() and name.lstrip("0") in unknown_names:
            raise InputError(
                f"the log has no item {name.lstrip('0')!r}, but it has {name!r}; "
                "a spreadsheet drops leading zeros unless the column is imported as text"
            )


def _site(name: str, caches: dict[str, int], *, named: bool) -> int:
    site = caches.get(unguarded(name), caches.get(name))
    if site is None and named:
        raise unknown("cache", name, list(caches)[:1000])
    if site is None:
        raise InputError(f"unknown cache {name!r}; these caches have no names, and count from 0 to {len(caches) - 1}")
    return site
