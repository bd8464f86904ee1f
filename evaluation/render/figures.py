"""Charts as Matplotlib figures in the house style, with text that fits at any width and in any font."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.style import context as style_context
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from ...formulations.errors import unknown
from ..style import Style, font_family
from .blocks import WIDE, Block, Chart, named_charts, plain

POINTS_AN_INCH = 72
MOST_LINES = 3  # Of a wrapped label.
SLANT = 40  # Degrees.
HEIGHTS_ARE_FOR = 9  # The size of type, in points.
ROW_NAMES = 0.4  # Their share of the width, at most.
HANDLE, HANDLE_PAD, BETWEEN_COLUMNS = 2.4, 0.5, 1.2  # Of a legend, in ems.
STYLE: dict[str, Any] = {
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # A name with $ in it stays text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#767676",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.4,
    "legend.columnspacing": BETWEEN_COLUMNS,
    "legend.handlelength": HANDLE,
    "legend.handletextpad": HANDLE_PAD,
    "legend.labelspacing": 0.35,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "cachegap",
}


class PaperFigure(Figure):
    """Matplotlib reads some settings only when it draws or saves, so the figure carries its own."""

    settings: Mapping[str, Any] = {}

    @contextmanager
    def styled(self) -> Iterator[None]:
        with style_context(dict(self.settings)), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            yield

    def draw(self, renderer: RendererBase) -> None:
        with self.styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with self.styled():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        """For a notebook that has not imported pyplot."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=150)
        return image.getvalue()


def figure_of(chart: Chart, style: Style) -> PaperFigure:
    settings = STYLE | {"font.size": style.points}
    if style.font:
        # A browser may lack the font, so there the letters are outlines.
        settings |= {"font.family": [font_family(style.font), "DejaVu Sans"], "svg.fonttype": "path"}
    with style_context(["default", settings]):
        size = max(style.width, WIDE) if chart.wide else style.width, chart.height * style.points / HEIGHTS_ARE_FOR
        figure = PaperFigure(size, layout="constrained")
        figure.settings = settings
        FigureCanvasAgg(figure)
        with figure.styled():
            chart.draw(axes := figure.add_subplot())
            if chart.rows:
                _name_rows(figure, axes, chart.rows)
            if chart.legend:
                _add_legend(figure, axes)
            _fit(figure, axes)
    return figure


def render(chart: Chart, pdf: Path, style: Style) -> bytes:
    """Write the chart as a PDF, and return it as SVG. The same chart always gives the same bytes."""
    figure, svg = figure_of(chart, style), io.BytesIO()
    with style_context("default"):
        figure.set_layout_engine(None)
        figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return svg.getvalue()


class Figures(Mapping[str, Figure]):
    """Each is drawn when it is first asked for, and then kept with whatever the user changes in it."""

    def __init__(self, blocks: Iterable[Block], style: Style) -> None:
        self._style, self._charts = style, named_charts(blocks)
        self._drawn: dict[str, Figure] = {}

    def __getitem__(self, name: str) -> Figure:
        if name not in self._charts:
            raise KeyError(str(unknown("figure", str(name), self._charts)))
        if name not in self._drawn:
            self._drawn[name] = figure_of(self._charts[name], self._style)
        return self._drawn[name]

    def __contains__(self, name: object) -> bool:
        return name in self._charts

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"<figures: {', '.join(self)}>"


def _add_legend(figure: Figure, axes: Axes) -> None:
    """Under the axes, where it hides nothing. The figure grows to make room."""
    drawn: list[Any] = [one for one in axes.get_children() if isinstance(one, Line2D | Collection | Patch)]
    drawn += axes.containers
    labelled = {
        label: one for one in drawn if (label := str(one.get_label())) and not label.startswith(("_child", "_no"))
    }
    if not labelled:
        return
    em = rcParams["font.size"]
    room = POINTS_AN_INCH * figure.get_figwidth() - em
    handle, between = em * (HANDLE + HANDLE_PAD), em * BETWEEN_COLUMNS
    labels = [_wrapped(plain(label), room - handle) for label in labelled]
    widths = np.array(list(map(_text_width, labels))) + handle + between

    def fits(count: int) -> bool:
        """A legend fills its columns one after another, and each is as wide as its longest label."""
        return bool(sum(part.max() for part in np.array_split(widths, count)) <= room + between)

    # As few rows as fit, in as few columns as give these.
    counts = (math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1))
    columns = next((count for count in counts if fits(count)), 1)
    added = figure.legend(labelled.values(), labels, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + added.get_window_extent().height / figure.dpi)


def _name_rows(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    """Row k of the chart lies at y = k, the first at the top."""
    labels = [_wrapped(plain(name), ROW_NAMES * POINTS_AN_INCH * figure.get_figwidth()) for name in names]
    lines = max((label.count("\n") for label in labels), default=0)
    figure.set_figheight(figure.get_figheight() + lines * len(names) * rcParams["font.size"] / POINTS_AN_INCH)
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)


def _text_width(text: str) -> float:
    """In points, of the longest line."""
    font = FontProperties()
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n"))


def _wrapped(text: str, points: float) -> str:
    """Broken after spaces and separators, and inside a word only where that is wider than a line."""
    if _text_width(text) <= points:
        return text
    lines = [""]
    for word in re.findall(r"[^ :,/]*[ :,/]*", text):
        for piece in [word] if _text_width(word.rstrip()) <= points else word:
            if lines[-1] and _text_width((lines[-1] + piece).rstrip()) > points:
                lines.append("")
            lines[-1] += piece
    if len(lines) > MOST_LINES:
        lines[1 : 2 - MOST_LINES] = ["…"]
    return "\n".join(line.rstrip() for line in lines)


def _fit(figure: Figure, axes: Axes) -> None:
    """Lay the figure out, with no label cut off at an edge and none on top of another."""
    engine = figure.get_layout_engine()
    assert engine is not None
    engine.execute(figure)
    changes = [_wrap_label(figure, axes.xaxis, 0), _wrap_label(figure, axes.yaxis, 1), _part_ticks(figure, axes.xaxis)]
    if any(changes):
        engine.execute(figure)


def _wrap_label(figure: Figure, axis: Axis, along: int) -> bool:
    """A label is centred on the axes, so the nearer edge of the figure limits it."""
    middle = axis.axes.get_position().get_points()[:, along].mean()
    room = 2 * min(middle, 1 - middle) * figure.get_size_inches()[along] * POINTS_AN_INCH - rcParams["font.size"] / 2
    before = axis.label.get_text()
    axis.label.set_text(_wrapped(before, room))
    return axis.label.get_text() != before


def _part_ticks(figure: Figure, axis: Axis) -> bool:
    """Slant labels that touch, and drop those that still would."""
    low, high = sorted(axis.get_view_interval())
    labels = [one for one in axis.get_ticklabels() if one.get_text() and low <= one.get_position()[0] <= high]
    em = rcParams["font.size"] * figure.dpi / POINTS_AN_INCH
    boxes = [label.get_window_extent() for label in labels]
    if all(left.x1 + em / 3 <= right.x0 for left, right in pairwise(boxes)):
        return False
    kept: Text | None = None
    for label in labels:
        label.set(rotation=SLANT, horizontalalignment="right", rotation_mode="anchor")
        if kept is None or _place(label) - _place(kept) >= 1.6 * em:
            kept = label
        else:
            label.set_visible(False)
    figure.set_figheight(figure.get_figheight() + 0.6 * max(box.width for box in boxes) / figure.dpi)
    return True


def _place(label: Text) -> float:
    return float(label.get_transform().transform(label.get_position())[0])
