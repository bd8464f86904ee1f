"""Writing to the terminal. Users' text stays text: it is never read as markup, and its control codes are spelt out."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .blocks import plain

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
WIDTH_OF_A_FILE = 200


def console(*, stderr: bool = False) -> "Console":
    """It prints strings as they are, so pass users' text through `plain` alone."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH_OF_A_FILE
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(line: str, *, stderr: bool = False) -> None:
    print(plain(line), file=sys.stderr if stderr else sys.stdout, flush=True)


def complain(message: str) -> None:
    say(f"cachegap: {message}", stderr=True)


def show_rows(headings: Sequence[str], rows: Iterable[Sequence[object]], *, stderr: bool = False) -> None:
    say("", stderr=stderr)
    console(stderr=stderr).print(table_of(headings, rows))


def table_of(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1, fold: bool = True
) -> "Table":
    """The first columns hold `words`, and the others figures, which may `fold` where the screen is narrow."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if at < words else "right", overflow="fold", no_wrap=at >= words and not fold
        )
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)
