"""The files of one report.

Users' names as text in CSV, LaTeX, Markdown and file names.
"""

import csv
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from ...formulations.data.atomic import replacing
from ...formulations.errors import error_context
from .blocks import plain

LIST = ".cachegap.files"
GENERATED = ("figures/*.pdf", "tables/*.tex", "plans/*.csv")


class Output:
    """Writes each file whole or not at all. `finish` removes what only an earlier report had, and nothing else."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[str] = set()
        self._stems: dict[str, set[str]] = {}

    def free_name(self, subfolder: str, title: str, suffix: str) -> str:
        taken = self._stems.setdefault(subfolder, set())
        taken.add(stem := free_slug(title, taken))
        return f"{subfolder}/{stem}{suffix}"

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        self._written.add(name)
        with error_context(self.folder / name), replacing(self.folder / name) as draft:
            yield draft

    def text(self, name: str, text: str) -> None:
        with self.file(name) as draft:
            draft.write_text(text, encoding="utf-8")

    def csv(self, name: str, headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
        with self.file(name) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows(map(guarded, row) for row in chain([headings], rows))

    def finish(self) -> None:
        with error_context(self.folder):
            listed = self.folder / LIST
            stale = set(listed.read_text(errors="replace").split() if listed.exists() else ()) - self._written
            for path in [path for pattern in GENERATED for path in self.folder.glob(pattern)]:
                if path.relative_to(self.folder).as_posix() in stale:
                    path.unlink()
        self.text(LIST, "\n".join(sorted(self._written)))


# What a spreadsheet would run as a formula. Leading apostrophes count, so that the guard can be taken off again.
FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)'*(\s*[-=+@]|[\t\r])")
# pdfLaTeX stops at these characters. The Greek letters that are left out look like Latin ones.
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
MATHS = {"×": r"\times", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty", "−": "-"} | {
    char: "\\" + (str.lower if char.islower() else str.title)(unicodedata.name(char).split()[-1]).replace("md", "mbd")
    for char in GREEK
}
LATEX = str.maketrans(
    {char: rf"\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {char: f"${command}$" for char, command in MATHS.items()}
)
LONGEST_NAME = 80


def guarded(cell: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def latex(text: str) -> str:
    signed = re.sub(r"(?<![^\s\[])-(?=\d)", "−", plain(text))
    return "-{}".join(part.translate(LATEX) for part in re.split("-(?=-)", signed))


def markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#~&$@]|:(?=//)|(?<=www)\.|^[-+]", r"\\\g<0>", plain(text))


def slug(text: str) -> str:
    """Safe as the name of a file on any system, in a link, and in LaTeX."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower().replace("%", "pct"))[-LONGEST_NAME:].strip("-") or "x"


def free_slug(text: str, taken: Container[str]) -> str:
    names = (f"{slug(text)}{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)
