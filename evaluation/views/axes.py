"""What several charts do to their axes. Views never import Matplotlib: only a chart that is drawn needs it."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from ..render.blocks import plain

if TYPE_CHECKING:
    from matplotlib.axis import Axis

Unit = Literal["share", "seconds", "number"]
# From which value on an axis counts in which unit.
SCALES: dict[Unit, list[tuple[float, float, str]]] = {
    "share": [],
    "seconds": [(1, 1, "s"), (0, 1e-3, "ms")],
    "number": [(1e12, 1e12, "trillions"), (1e9, 1e9, "billions"), (1e6, 1e6, "millions")],
}


def short(name: str, most: int) -> str:
    """Paths differ at their ends, so that is where most is kept."""
    name = plain(name)
    return name if len(name) <= most else f"{name[: most // 3]}…{name[most // 3 + 1 - most :]}"


def in_units(axis: "Axis", label: str, unit: Unit) -> None:
    """Label the axis of a metric, and keep its numbers short."""
    largest = np.abs(axis.get_data_interval()).max()
    scale, name = next(((scale, name) for least, scale, name in SCALES[unit] if largest >= least), (1, ""))
    if unit == "share":
        in_percent(axis)
    else:
        axis.set_major_formatter(lambda value, _: _plain_number(value / scale))
    axis.axes.locator_params(axis="x" if axis is axis.axes.xaxis else "y", nbins=7, steps=[1, 2, 5, 10])
    axis.set_label_text(plain(label) + (f" ({name})" if name else ""))


def in_percent(axis: "Axis") -> None:
    axis.set_major_formatter((lambda share, _: f"{round(100 * share, 8):,g}%".replace("-", "−")))


def in_plain_numbers(axis: "Axis") -> None:
    """For a logarithmic axis too, whose own labels would be set as maths."""
    axis.set_major_formatter((lambda value, _: _plain_number(value)))
    axis.set_ticks([], minor=True)


def _plain_number(value: float) -> str:
    return f"{round(value, 12) + 0:,.10g}".replace("-", "−")


def height_of_rows(count: int) -> float:
    return 0.7 + 0.24 * max(count, 3)
