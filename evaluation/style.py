"""How a comparison is shown: which metrics, under which names, at what width and in which font."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..formulations.data.units import PLAIN, Units, quantity
from ..formulations.errors import InputError, error_context, unknown

PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}  # TeX's point, as \the\columnwidth prints it.
LENGTH: Units = {**dict.fromkeys(PER_INCH, 1), **PLAIN}
WIDTHS, FONT_SIZES = (2.5, 20), (5, 24)
# Both come with Matplotlib. STIX is drawn to match Times.
GENERIC_FONTS = {"serif": "STIXGeneral", "sans-serif": "DejaVu Sans"}
OPTIONS = re.compile(r"[:,](?=[\w-]+=)")


@dataclass(frozen=True)
class Style:
    """`names` map solvers, sources, swept keys and metrics to what is shown for them. `width` is in inches."""

    metrics: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    width: float = 4.4  # Legible on a phone.
    font: str | None = None
    font_size: float | None = None

    @property
    def points(self) -> float:
        return self.font_size or (8 if self.width < 4 else 9)

    def changed(self, given: Mapping[str, Any]) -> "Style":
        """By keys as users write them. None changes nothing, and `names` add to those that there are."""
        readers = {"metrics": _metrics, "names": _names, "width": _width, "font": font_family, "font_size": _font_size}
        read: dict[str, Any] = {}
        for key, value in given.items():
            if key not in readers:
                raise unknown("key", key, (one.name for one in fields(self)))
            if value is not None:
                with error_context(key):
                    read[key] = readers[key](value)
        return replace(self, **read | {"names": self.names | read.get("names", {})})

    def shown(self, name: str) -> str:
        return self.names.get(name, name)

    def name_of(self, solver: str) -> str:
        """A name for `greedy` also serves `greedy:restarts=4`, whose options then follow it in brackets."""
        key, options = next(((key, rest) for key, rest in spellings(solver) if key in self.names), (None, ""))
        if key is None or not options:
            return self.shown(key or solver)
        pairs = (option.partition("=") for option in OPTIONS.split(options))
        return f"{self.names[key]} ({', '.join(f'{self.shown(option)}={value}' for option, _, value in pairs)})"


def spellings(solver: str) -> list[tuple[str, str]]:
    """The ways to name a row, the most exact first, each with the options that it leaves out."""
    cuts = [len(solver), *reversed([found.start() for found in OPTIONS.finditer(solver)])]
    return [(name, solver[cut + 1 :]) for cut in cuts for name in (solver[:cut], without_origin(solver[:cut]))]


def without_origin(solver: str) -> str:
    """Without the file or module in front."""
    _, colon, rest = solver.partition(":")
    return rest if colon and "=" not in rest.partition(":")[0] else solver


def font_family(name: Any) -> str:
    """The installed font's own spelling of its name."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    def installed() -> dict[str, str]:
        return {font.name.casefold(): font.name for font in fontManager.ttflist}

    wanted = GENERIC_FONTS.get(str(name), str(name)).casefold()
    if wanted not in installed():
        # Matplotlib keeps its list of fonts on disk, and so misses those that were installed later.
        for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
            with suppress(OSError, RuntimeError, ValueError):
                fontManager.addfont(path)
    if wanted not in installed():
        error = unknown("font", str(name), installed().values())
        raise InputError(f'{error}. A font must be installed; "serif" is like Times, and is always there')
    return installed()[wanted]


def _metrics(given: Any) -> list[str]:
    names = given.split(",") if isinstance(given, str) else list(given) if isinstance(given, Iterable) else [given]
    if isinstance(given, Mapping) or not all(isinstance(name, str) for name in names):
        raise InputError('expected a list of names, such as ["hit_ratio", "gap"]')
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _names(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise InputError("expected a table from each name to the one to show")
    for name, shown in given.items():
        if isinstance(shown, Mapping):
            raise InputError(f'{name}: put a name with a dot in quotes, as in "mine.py:policy" = "Ours"')
        if not isinstance(name, str) or not isinstance(shown, str) or not shown.strip():
            raise InputError(f"{name}: expected some text to show, not {shown!r}")
    return {name: " ".join(shown.split()) for name, shown in given.items()}


def _width(given: Any) -> float:
    length, unit = quantity(given, LENGTH, "3.5in, 88mm or 252pt")
    inches = float(length) / PER_INCH[unit or "in"]
    if not WIDTHS[0] <= inches <= WIDTHS[1]:
        raise InputError(f"must be from {WIDTHS[0]} to {WIDTHS[1]} inches, not {inches:.3g}")
    return inches


def _font_size(given: Any) -> float:
    points = float(quantity(given, {"pt": 1, **PLAIN}, "8 or 8pt")[0])
    if not FONT_SIZES[0] <= points <= FONT_SIZES[1]:
        raise InputError(f"must be from {FONT_SIZES[0]} to {FONT_SIZES[1]} points, not {points:g}")
    return points
