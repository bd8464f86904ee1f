"""What a document is made of. Every string here is plain text: each format escapes it in its own way.

This imports nothing heavy, since `--help` loads it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

WIDE = 5.2  # Inches.


def plain(text: object) -> str:
    """Users' text, with its control codes spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Cell(NamedTuple):
    """`detail` stands in small type under the text, and `colour` as a dot before it."""

    text: str
    detail: str = ""
    colour: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph. `lead` sets it as the answer that the reader came for."""

    text: str
    lead: bool = False


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. `words` are the positions of further columns that are not numbers.

    The rows of `foot` stand apart, under the others. With a `name`, a table of the summary gets a LaTeX file too.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    words: Sequence[int] = ()
    name: str = ""
    foot: Sequence[Sequence[str | Cell]] = ()

    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in (*self.rows, *self.foot)]


@dataclass(frozen=True)
class Chart:
    """`draw` gets empty axes in the house style. `name` becomes that of its files, and `height` is in inches.

    `rows` name what is drawn at y = 0, 1, ..., from the top. A `legend` lists all that was drawn with a label.
    """

    name: str
    caption: str
    draw: Callable[["Axes"], None]
    height: float = 3.0
    wide: bool = False
    rows: Sequence[str] = ()
    legend: bool = True


@dataclass(frozen=True)
class Links:
    """Files beside the page, as their labels and relative paths."""

    files: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Section:
    """One without blocks is left out. A `folded` one opens on a click."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False


Block = Text | Table | Chart | Links | Section


def charts_in(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Section):
            yield from charts_in(block.blocks)
        elif isinstance(block, Chart):
            yield block
