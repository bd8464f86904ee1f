"""Users' names as text in CSV, LaTeX, Markdown and file names."""

import re
import unicodedata
from collections.abc import Container
from itertools import count
from typing import Any

from ..summary.text import plain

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
