"""Text that DuckDB would misread, wherever in a file it stands, as text that it reads right."""

import re

import numpy as np

from .dialect import FIELDS_LINE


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


class Sections:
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
