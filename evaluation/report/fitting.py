"""Making text fit a figure of any width, by measuring it in the figure's font."""

import re
from itertools import pairwise

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

POINTS_AN_INCH = 72
MOST_LINES = 3
SLANT = 40


def text_width(text: str) -> float:
    """In points, of the longest line."""
    font = FontProperties()
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n"))


def wrapped(text: str, points: float) -> str:
    """Broken after spaces and separators, and inside a word only where that is wider than a line."""
    if text_width(text) <= points:
        return text
    lines = [""]
    for word in re.findall(r"[^ :,/]*[ :,/]*", text):
        for piece in [word] if text_width(word.rstrip()) <= points else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip()) > points:
                lines.append("")
            lines[-1] += piece
    if len(lines) > MOST_LINES:
        lines[1 : 2 - MOST_LINES] = ["…"]
    return "\n".join(line.rstrip() for line in lines)


def fit(figure: Figure, axes: Axes) -> None:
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
    axis.label.set_text(wrapped(before, room))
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
