"""The SQL that shows each kind of file as the view `sheet`."""

import glob
import json
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from ...data import limits
from ...errors import InputError
from ..formats import access
from .dialect import BLANKS, ONE_COLUMN, Dialect

FILE = "getvariable('file')"
SPARE_COLUMNS = 3
MOST_STRUCTURES = 2000
LEARNING_ROUNDS = 6
LINES_A_ROUND = 500


class Shape(IntEnum):
    WHOLE = 0
    SHORT = 1
    BLANK = 2
    HEADING = 3
    LONG = 4
    GARBLED = 5
    OPEN_QUOTE = 6
    OTHER_HEADER = 7


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def read_from(database: DuckDBPyConnection, path: Path) -> None:
    database.execute(f"SET VARIABLE file = {literal(glob.escape(str(path)))}")


def parquet(database: DuckDBPyConnection) -> list[str]:
    source = f"read_parquet({FILE}, hive_partitioning = false)"
    names = [row[0] for row in database.execute(f"DESCRIBE FROM {source}").fetchall()]
    _create(database, source, [f"CAST(#{column + 1} AS VARCHAR)" for column in range(len(names))], {})
    return names


def json_objects(database: DuckDBPyConnection, *, is_array: bool = False) -> list[str]:
    """The columns are the keys of all objects. Those of nested objects are joined by dots."""
    # Whatever stands before an object was put there by syslog or the like.
    source = f"(SELECT CASE WHEN line ^@ '{{' THEN line ELSE line[instr(line, '{{'):] END AS line FROM {_lines()})"
    if is_array:
        source = f"(SELECT json::VARCHAR AS line FROM read_json_objects({FILE}, format = 'array'))"
    structures = f"SELECT try(json_structure(line)) AS keys FROM {source} GROUP BY keys ORDER BY count(*) DESC, keys"
    paths: dict[tuple[str, ...], bool] = {}
    for (structure,) in database.execute(f"{structures} LIMIT {MOST_STRUCTURES}").fetchall():
        with suppress(RecursionError):
            for path, is_list in _key_paths(json.loads(structure or "{}"), ()):
                paths[path] = is_list or paths.get(path, False)
    if not paths:
        raise InputError("no line is a whole JSON object; a log has one object on each line")
    limits.check_limit("keys", len(paths), limits.COLUMNS)
    pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in paths]
    found = f"try(json_extract_string(line, [{', '.join(map(literal, pointers))}]))"
    # Headers are logged as lists, of one value mostly.
    as_list = """CASE WHEN {0} ^@ '["' THEN replace({0}[3:-3], '","', ', ') ELSE nullif({0}, '[]') END"""
    cells = [
        as_list.format(cell) if is_list else cell
        for cell, is_list in zip(_elements(len(paths)), paths.values(), strict=True)
    ]
    shapes = {Shape.BLANK: "trim(line) = ''", Shape.GARBLED: "cells IS NULL"}
    _create(database, f"(SELECT line, {found} AS cells FROM {source})", cells, shapes)
    return [".".join(path) for path in paths]


def learnt_layouts(database: DuckDBPyConnection, lines: list[str]) -> list[access.Layout]:
    """From `lines`, and then from the file's lines that fit no layout so far."""
    layouts = access.learn_layouts(lines)
    for _ in range(LEARNING_ROUNDS):
        fitting = " OR ".join(f"regexp_matches(line, {literal(layout.whole)})" for layout in layouts[:-1])
        others = database.execute(f"FROM {_lines()} WHERE NOT ({fitting}) LIMIT {LINES_A_ROUND}").fetchall()
        if not others:
            return layouts[:-1]
        lines = lines + [line for (line,) in others]
        layouts = access.learn_layouts(lines) or layouts
        if len(others) < LINES_A_ROUND:
            break
    return layouts


def access_lines(database: DuckDBPyConnection, layouts: list[access.Layout], names: list[str]) -> None:
    """A line is read by the first layout that it fits, or else by the last."""

    def cells(layout: access.Layout) -> str:
        fields = [f"f{names.index(name)}" for name in layout.names]
        return f"regexp_extract(line, {literal(layout.start)}, {fields})::STRUCT({kinds})"

    kinds = ", ".join(f"f{at} VARCHAR" for at in range(len(names)))
    cases = [f"WHEN regexp_matches(line, {literal(layout.whole)}) THEN {cells(layout)}" for layout in layouts[:-1]]
    found = f"CASE {' '.join(cases)} ELSE {cells(layouts[-1])} END" if cases else cells(layouts[0])
    fields = [f"f.f{at}" for at in range(len(names))]
    shapes = {
        Shape.BLANK: "trim(line) = ''",
        Shape.HEADING: "line ^@ '#'",
        Shape.GARBLED: " AND ".join(f"coalesce({field}, '') = ''" for field in fields),
    }
    _create(database, f"(SELECT line, {found} AS f FROM {_lines()})", fields, shapes)


def delimited(database: DuckDBPyConnection, dialect: Dialect, *, quoted: bool) -> None:
    width, separator = dialect.width, dialect.separator
    limits.check_limit("columns", width, limits.COLUMNS)
    if separator == BLANKS:
        source = rf"(SELECT regexp_extract_all(line, '\S+') AS cells FROM {_lines()})"
        raw = _elements(width + SPARE_COLUMNS)
    else:
        raw = [f"raw{column}" for column in range(width + SPARE_COLUMNS)]
        source = _csv(raw, separator, quoted)
    cells, spare = raw[:width], raw[width:]
    shapes = {}
    if quoted:
        # A cell may hold a line break, but one that holds whole rows comes from a quote that was never closed.
        rows_inside = "contains({0}, chr(10)) AND len(split({0}, {1})) >= {2}"
        shapes[Shape.OPEN_QUOTE] = " OR ".join(rows_inside.format(cell, literal(separator), width) for cell in raw)
    shapes[Shape.BLANK] = " AND ".join(f"{_cell(cell)} IS NULL" for cell in raw)
    heading = f"{cells[0]} ^@ '#'" + ("" if dialect.is_w3c else f" AND {cells[-1]} IS NULL")
    if dialect.names:
        same = [f"{cell} = {literal(name)}" for cell, name in zip(cells, dialect.names, strict=True)]
        heading += f" OR {' AND '.join(same[1:] or same)}"  # The first name may follow a byte-order mark.
    shapes[Shape.HEADING] = heading
    if dialect.names and width > 1:
        names = ", ".join(map(literal, filter(None, dialect.names)))
        shapes[Shape.OTHER_HEADER] = f"{cells[0]} IN ({names}) AND {cells[1]} IN ({names}) AND {cells[0]} <> {cells[1]}"
    shapes[Shape.LONG] = f"{spare[0]} IS NOT NULL AND trim(concat({', '.join(spare)})) <> ''"
    shapes[Shape.SHORT] = f"{cells[-1]} IS NULL"
    _create(database, source, cells, shapes)


def _create(database: DuckDBPyConnection, source: str, cells: list[str], shapes: dict[Shape, str]) -> None:
    columns = ", ".join(f"{_cell(cell)} AS c{column}" for column, cell in enumerate(cells))
    cases = " ".join(f"WHEN {test} THEN {shape:d}" for shape, test in shapes.items())
    shape = f"CASE {cases} ELSE 0 END" if cases else "0"
    database.execute(f"CREATE VIEW sheet AS SELECT {columns}, ({shape})::TINYINT AS shape FROM {source}")


def _cell(text: str) -> str:
    """Without the spaces around it. `trim` is slow, so it runs only where it is needed."""
    bare = f"{text} >= '!' AND NOT ends_with({text}, ' ') AND NOT ends_with({text}, chr(160))"
    return f"CASE WHEN {bare} THEN {text} WHEN {text} <> '' THEN nullif(trim({text}), '') END"


def _csv(names: list[str], separator: str, quoted: bool) -> str:
    """An empty cell is '', and only one that the row lacks is NULL."""
    quote = literal('"' if quoted else "")
    return (
        f"read_csv({FILE}, auto_detect = false, header = false, columns = {dict.fromkeys(names, 'VARCHAR')}, "
        f"delim = {literal(separator)}, quote = {quote}, escape = {quote}, nullstr = chr(1), null_padding = true, "
        "strict_mode = false, hive_partitioning = false, "
        "parallel = getvariable('parallel'), skip = getvariable('skip'))"
    )


def _lines() -> str:
    return _csv(["line"], ONE_COLUMN, quoted=False)


def _elements(count: int) -> list[str]:
    return [f"cells[{column + 1}]" for column in range(count)]


def _key_paths(value: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The keys that lead to each value, and whether it is a list."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _key_paths(inner, (*above, key))
    elif above:
        yield above, isinstance(value, list)
