"""Writing to the terminal. Users' text stays text: it is never read as markup, and its control codes are spelt out."""

import json
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
WIDTH_OF_A_FILE = 200


def console(*, stderr: bool = False) -> "Console":
    """It prints strings as they are, so pass users' text through `plain` alone."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH_OF_A_FILE
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def plain(text: object) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(line: str, *, stderr: bool = False) -> None:
    print(plain(line), file=sys.stderr if stderr else sys.stdout, flush=True)


def complain(message: str) -> None:
    say(f"cachegap: {message}", stderr=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)
