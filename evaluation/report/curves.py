"""The curves that solvers record, such as those of their training."""

import numpy as np
from matplotlib.axes import Axes

from ..summary.standings import Group
from .blocks import Block, Chart
from .drawing import legend
from .palette import Palette

MOST_MARKERS = 12
AXES = {"learning": ("seconds of training", "validation score")}
CAPTIONS = {"learning": "Learning curves, on the validation data of each policy's own training; higher is better."}


def curve_blocks(group: Group, palette: Palette) -> list[Block]:
    # The rewards that learned solvers record lack the last slot; the adaptation chart scores every slot anew.
    names = {name for result in group.results for name, points in result.curves.items() if points} - {"reward"}
    return [_recorded(group, palette, name) for name in sorted(names)]


def _recorded(group: Group, palette: Palette, name: str) -> Chart:
    def draw(axes: Axes) -> None:
        for standing in palette.ordered(group.standings):
            if points := next(filter(None, (run.curves.get(name) for run in standing.runs)), None):
                x, y = np.array(points).T
                axes.plot(x, y, markevery=max(1, len(x) // MOST_MARKERS), **palette.line_of(standing))
        x_label, y_label = AXES.get(name, ("", name))
        axes.set(xlabel=x_label, ylabel=y_label)
        legend(axes)

    return Chart(
        f"{group.stem}: {name}", CAPTIONS.get(name, f"The curve {name!r} of each solver's first run."), draw, 2.6
    )
