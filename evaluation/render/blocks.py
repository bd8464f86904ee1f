"""Users' text, safe to show. It imports nothing, since `--help` loads it.

What a page is made of. Every string here is plain text: each output format escapes it in its own way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple


def plain(text: object) -> str:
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
    """`draw` gets empty axes in the house style. `name` becomes that of the PDF, and `height` is in inches."""

    name: str
    caption: str
    draw: Callable[["Axes"], None]
    height: float = 3.0
    wide: bool = False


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
