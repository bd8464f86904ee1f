"""The separator and the header of delimited text, found from its first lines.

Also the repair of what DuckDB would misread, wherever in the file it stands: stray quotes, and a change of W3C fields.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple, TypeVar

import numpy as np

from ...errors import InputError

Row = TypeVar("Row")

BLANKS = "blanks"
ONE_COLUMN = "\x1f"
SEPARATORS = {
    "\t": "tab-separated",
    ";": "semicolon-separated",
    ",": "comma-separated",
    "|": "'|'-separated",
    "::": "'::'-separated",
    " ": "space-separated",
    BLANKS: "space-separated",
    ONE_COLUMN: "one column",
}
MOST_TITLE_LINES = 50
FIELDS_LINE = "#Fields:"

_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,:/TZeE +-]*")


class Dialect(NamedTuple):
    """`title` are the lines above the header that are not blank, and `skip` counts all lines above the data."""

    separator: str
    names: list[str] | None
    width: int
    skip: int
    title: list[str]
    is_w3c: bool = False


class _Evidence(NamedTuple):
    """What speaks for a separator, the weightiest first."""

    known_names: int
    is_regular: bool
    has_header: bool
    has_numbers: bool


def normalized(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_number(cell: str) -> bool:
    """Dates and times count as numbers here: they too tell data from a header."""
    return _NUMBER.fullmatch(cell) is not None


def find_dialect(lines: list[str], known_names: Collection[str], *, one_column: bool = False) -> Dialect:
    """Of the separators that split most lines, the one under which the header has the most known names."""
    if not any(line.strip() for line in lines):
        raise InputError("the file is empty")
    if not one_column and (w3c := _w3c(lines)):
        return w3c
    lines = _with_cells_rejoined(lines)
    spaces = _spaces(lines)
    found: list[tuple[_Evidence, Dialect]] = []
    for separator in () if one_column else ("\t", ";", ",", "|", "::", spaces):
        rows = [_cells(line, separator) for line in lines]
        body = _body([row for row in rows if any(row)])
        has_header = separator != spaces and sum(normalized(cell) in known_names for cell in rows[0]) > 1
        if not body or not (has_header or sum(len(row) > 1 for row in body) > len(body) / 2):
            continue
        dialect = _with_header(lines, rows, separator, known_names)
        regular = sum(len(_trimmed(row)) == dialect.width for row in body) >= 0.9 * len(body)
        known = sum(normalized(name) in known_names for name in dialect.names or ())
        # Spaces also split "name, capacity", and then find a number in "20 MiB".
        evidence = _Evidence(known, regular, known > 1 and separator != spaces, any(map(is_number, body[0])))
        found.append((evidence, dialect))
    alone = _with_header(lines, [_cells(line, ONE_COLUMN) for line in lines], ONE_COLUMN, known_names)
    if not found:
        return alone
    evidence, best = max(found, key=lambda entry: entry[0])
    # Under a header of one name, the separators are part of the ids.
    has_one_name = alone.names and normalized(alone.names[0]) in known_names
    return alone if has_one_name and not evidence.known_names and best.width > 1 else best


def _w3c(lines: list[str]) -> Dialect | None:
    """The format that CloudFront and IIS write."""
    at = next((at for at, line in enumerate(lines[:MOST_TITLE_LINES]) if line.startswith(FIELDS_LINE)), None)
    if at is None or not (names := lines[at].removeprefix(FIELDS_LINE).split()):
        return None
    separator = "\t" if any("\t" in line for line in lines[at + 1 :]) else _spaces(lines)
    return Dialect(separator, names, len(names), at + 1, list(filter(str.strip, lines[:at])), is_w3c=True)


def _spaces(lines: list[str]) -> str:
    return BLANKS if any(line.startswith(" ") or "  " in line.strip() for line in _body(lines)) else " "


def _with_cells_rejoined(lines: list[str]) -> list[str]:
    """A quoted cell that runs over a few lines moves into the first of them. The others become blank."""
    lines = lines.copy()
    unpaired = [at for at, line in enumerate(lines) if line.count('"') % 2]
    for first, last in zip(unpaired[::2], unpaired[1::2], strict=False):
        if last - first < 10:
            lines[first : last + 1] = [" ".join(lines[first : last + 1]), *[""] * (last - first)]
    return lines


def _body(rows: list[Row]) -> list[Row]:
    """The rows that are surely data, whatever stands above them."""
    return rows[min(len(rows) // 2, MOST_TITLE_LINES) :]


def _cells(line: str, separator: str) -> list[str]:
    if separator in ("::", BLANKS):
        cells = line.split(None if separator == BLANKS else separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


def _with_header(lines: list[str], rows: list[list[str]], separator: str, known_names: Collection[str]) -> Dialect:
    filled = [at for at, row in enumerate(rows) if any(row)]
    body = [_trimmed(rows[at]) for at in _body(filled)] or [[""]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    enough = len(body) if width == 1 else len(body) // 2 + 1
    numeric = [
        column for column in range(width) if sum(column < len(row) and is_number(row[column]) for row in body) >= enough
    ]

    def is_data(row: list[str]) -> bool:
        numbers = sum(column < len(row) and (is_number(row[column]) or row[column] == "-") for column in numeric)
        return numbers > len(numeric) / 2 and len(row) > width / 2

    def known(at: int) -> int:
        return sum(normalized(cell) in known_names for cell in rows[at])

    top = filled[:MOST_TITLE_LINES]
    first_data = next((at for at in top if is_data(rows[at])), None)
    if first_data is not None:
        above = [at for at in top if at < first_data]
    elif width > 1:  # Among rows of words, one known name is too little: an id may be "page".
        first_full = next((at for at in top if len(rows[at]) >= width), 0)
        recurs = any(
            a == b for row in body if row != rows[first_full] for a, b in zip(row, rows[first_full], strict=False)
        )
        above = [at for at in top if at == first_full and not recurs]
    else:  # In a list of ids, a header can only stand first, or after a blank line or a comment.
        above = [at for at in top[:5] if at == 0 or not any(rows[at - 1]) or lines[at - 1].startswith("#")]
    plain_headers = [at for at in top if known(at) > 1 and not any(map(is_number, rows[at]))]
    header = max((at for at in plain_headers or above if len(rows[at]) > width / 2), key=known, default=None)
    if header is not None and not known(header):
        nearest = above[-1]
        is_full = len(_trimmed(rows[nearest])) >= width and not lines[nearest].startswith("#")
        header = nearest if is_full and nearest + 1 == first_data else None  # A title stands apart.
    if header is None:
        spaced = any(" " in row[0] for row in body if row)
        prose = [at for at in top if lines[at].startswith("#") or (not spaced and " " in rows[at][0])]
        skip = next((at for at in top if at not in prose), 0) if first_data is None else first_data
        width = max(width, *(len(row) for row in body if len(row) <= 2 * width))
        return Dialect(separator, None, width, skip, [line for line in lines[:skip] if line.strip()])
    names = _trimmed(rows[header])
    if separator in (" ", BLANKS) and names[0] == "#":
        names = names[1:]
    return Dialect(separator, names, len(names), header + 1, [lines[at] for at in filled if at < header])


def with_stray_quotes_as_text(text: str, separator: str) -> str:
    """Quote the cells, such as: "Crocodile" Dundee, that begin with a quote but are not enclosed by it."""
    if _quotes_enclose(text, separator):
        return text
    mark = re.escape(separator)
    enclosed = rf'"(?:[^"]|"")*+" *(?={mark}|$)'
    # Among commas and semicolons, a quote that its line does not close is a fault, and is refused later.
    stray = rf'"(?:[^"\n]|"")*+"[^{mark}\n]*' + ("" if separator in ",;" else rf'|"[^{mark}\n]*')
    cell = re.compile(rf"(?<![^{mark}\n]) *(?:{enclosed}|({stray}))", re.MULTILINE)
    return cell.sub(lambda match: '"{}"'.format(match[1].replace('"', '""')) if match[1] else match[0], text)


def _quotes_enclose(text: str, separator: str) -> bool:
    """A quick proof for most text: every second quote ends a cell, or is doubled, and no cell has a line break."""
    if '"' not in text:
        return True
    data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    borders = list(f'{separator}\n"'.encode())
    breaks = np.searchsorted(quotes, np.flatnonzero(data == ord("\n")))
    beside = np.concatenate((data[quotes[::2] - 1], data[quotes[1::2] + 1]))
    return not (breaks % 2).any() and bool(np.isin(beside, borders).all())


class W3cFields:
    """A W3C log may name other fields at any line. Its rows are put in the order of `names`, which grows."""

    def __init__(self, names: list[str], separator: str) -> None:
        self.names, self._fields, self._separator = names.copy(), names, separator

    def aligned(self, text: str) -> str:
        if FIELDS_LINE not in text and self._fields == self.names[: len(self._fields)]:
            return text
        return "\n".join(map(self._aligned_line, text.split("\n")))

    def _aligned_line(self, line: str) -> str:
        line = line.removeprefix("\ufeff")
        if line.startswith(FIELDS_LINE):
            self._fields = line.removeprefix(FIELDS_LINE).split()
            self.names += [name for name in self._fields if name not in self.names]
        if line.startswith("#"):
            return line.split()[0]
        cells = line.split(self._separator) if self._separator == "\t" else line.split()
        if self._fields == self.names[: len(self._fields)] or not line.strip():
            return line
        by_name = dict(zip(self._fields, cells, strict=False))
        surplus = cells[len(self._fields) :]
        row = [by_name.get(name, "" if name in self._fields else "-") for name in self.names]
        return ("\t" if self._separator == "\t" else " ").join(row + surplus)
