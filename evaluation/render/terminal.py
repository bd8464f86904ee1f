"""Writing to the terminal. Users' text stays text: it is never read as markup, and its control codes are spelt out."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from .blocks import Block, Cell, Section, Table, Text, plain, shown

if TYPE_CHECKING:
    from rich.console import Console

WIDTH_OF_A_FILE = 200
BETWEEN_COLUMNS = 2
NAMES_SHARE = 1 / 3  # A column of names folds, rather than take more than this share of a screen that is too narrow.
RANGE = re.compile(r"^([\d,.]+) to (?=\d)")


def console(*, stderr: bool = False) -> "Console":
    """It prints strings as they are, so pass users' text through `plain` alone."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH_OF_A_FILE
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(line: str, *, stderr: bool = False) -> None:
    print(plain(line), file=sys.stderr if stderr else sys.stdout, flush=True)


def complain(message: str) -> None:
    say(f"cachegap: {message}", stderr=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)


def show(blocks: Iterable[Block], *, stderr: bool = False) -> None:
    """Sentences and tables. In a file or a pipe, each sentence stays on one line."""
    screen = console(stderr=stderr)

    def sentence(text: str, style: str = "") -> None:
        if screen.is_terminal:
            text = textwrap.fill(text, screen.width, subsequent_indent="  ", break_on_hyphens=False)
        screen.print(text, style=style, soft_wrap=True)

    for before, block in pairwise([None, *shown(blocks)]):
        goes_on = isinstance(before, Text) and isinstance(block, Text) and before.role == block.role
        if isinstance(block, Section) or (before and not goes_on):
            screen.print()
        match block:
            case Text(text, role):
                sentence(plain(text), "yellow" if role == "caveat" else "")
            case Table():
                left_out = _show_table(screen, block)
                if block.caption:
                    sentence(plain(block.caption))
                if left_out:
                    sentence(f"A wider terminal, or the report, also has: {', '.join(left_out)}.", "dim")
            case Section(title, inner):
                sentence(plain(title), "bold")
                show(inner, stderr=stderr)


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    words: bool

    def width(self, *, wrapped: bool) -> int:
        """With its heading on one line, or `wrapped`."""
        from rich.cells import cell_len

        lines = [line for cell in self.cells for line in cell.split("\n")]
        return max(map(cell_len, [*lines, *(self.heading.split() if wrapped else [self.heading]), " "]))


def _show_table(screen: "Console", table: Table) -> list[str]:
    """Returns the headings of the columns that were left out. No number is ever cut or broken.

    On a narrow screen the optional columns go first, then details move under their cells, and then the table is cut
    into several, which each repeat the columns that name the rows.
    """

    def fits(columns: list[_Column]) -> bool:
        most = int(NAMES_SHARE * screen.width)
        widths = [min(one.width(wrapped=True), most) if one.words else one.width(wrapped=True) for one in columns]
        return sum(widths) + BETWEEN_COLUMNS * (len(columns) - 1) <= screen.width

    left_out: list[str] = []
    for heading in table.optional:
        if heading in table.headings and not fits(_columns(table, " ", left_out)):
            left_out.append(heading)
    columns = _columns(table, " ", left_out)
    if not fits(columns):
        columns = _columns(table, "\n", left_out)
    count = next((at for at, column in enumerate(columns) if not column.words), len(columns))
    names, part = columns[:count], list[_Column]()
    for column in columns[count:]:
        if part and not fits([*names, *part, column]):
            _print(screen, names + part)
            screen.print()
            part = []
        part.append(column)
    _print(screen, names + part)
    return left_out


def _columns(table: Table, before_a_detail: str, left_out: list[str]) -> list[_Column]:
    def text(cell: Cell, *, words: bool) -> str:
        short = plain(cell.text) if words else RANGE.sub(r"\1–", plain(cell.text))
        return f"{short}{before_a_detail}{plain(cell.detail)}" if cell.detail else short

    rows = table.cells()
    return [
        _Column(plain(heading), [text(row[at], words=table.has_words(at)) for row in rows], table.has_words(at))
        for at, heading in enumerate(table.headings)
        if heading not in left_out
    ]


def _print(screen: "Console", columns: list[_Column]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table as Grid

    grid = Grid(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    is_roomy = sum(one.width(wrapped=False) + BETWEEN_COLUMNS for one in columns) - BETWEEN_COLUMNS <= screen.width
    for column in columns:
        heading = column.heading if is_roomy else textwrap.fill(column.heading, column.width(wrapped=True))
        grid.add_column(heading, justify="left" if column.words else "right", overflow="fold", no_wrap=not column.words)
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*row)
    screen.print(grid)
