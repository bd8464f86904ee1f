"""Charts of where a gap comes from, which each problem fills in its own terms.

An online solver's gap is split in two: the gap of `rolling` or `static`, which estimates the price of not knowing the
future, and the rest. Neither of those is the best possible online policy.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from ..render.blocks import Block, Chart, Text
from ..render.figures import height_of_rows, in_percent, legend, stacked_bars
from ..results import Result
from .ranking import Column
from .standings import Group, Standing, gap_of
from .statistics import Range, means_by
from .wording import duration, examined_note, mean_note, span

DELAY: dict[str, Column] = {"mean delay": lambda standing: duration(standing.mean_metric("mean_delay"))}
Widths = Mapping[str, Sequence[float]]


def bars(name: str, caption: str, axis: str, rows: Sequence[Standing], parts: Widths, *, shares: bool = True) -> Chart:
    def draw(axes: Axes) -> None:
        stacked_bars(axes, [row.label for row in rows], parts)
        if shares:
            in_percent(axes.xaxis)
        axes.set_xlabel(axis)
        legend(axes)

    return Chart(f"{rows[0].group.stem}: {name}", caption, draw, height_of_rows(len(rows)))


def left_out(group: Group, rows: Sequence[Standing], reason: str) -> str:
    """For a caption, the solvers that have no row."""
    shown = {row.solver for row in rows}
    missing = [standing.solver for standing in group.standings if standing.solver not in shown]
    return f" Left out, with {reason}: {', '.join(missing)}." if missing else ""


def loss_chart(group: Group, terms: Sequence[str], losses: Sequence[tuple[Result, np.ndarray]]) -> list[Block]:
    by_name: dict[str, list[np.ndarray]] = {}
    for run, loss in losses:
        by_name.setdefault(run.solver, []).append(loss)
    rows = [standing for standing in group.solved if standing.solver in by_name]
    if not any(loss.any() for _, loss in losses):
        return []
    means = np.array([np.mean(by_name[row.solver], axis=0) for row in rows]).T
    parts = {term: values for term, values in zip(terms, means, strict=True) if values.any()}
    caption = "What each solver loses against the best run, by weighted term. Left of 0, it does better on a term."
    if level := [row.solver for row in rows if not np.any(by_name[row.solver])]:
        caption += f" No loss: {', '.join(level)}."
    caption += left_out(group, rows, "no solution")
    return [bars("loss by term", caption + examined_note(group), "objective lost", rows, parts, shares=False)]


def foresight(group: Group, name: str, method: str, *, suggest: bool = False) -> list[Block]:
    """The price of not knowing the future, as the gap of the online solver `name`, which does what `method` says."""
    online = [standing for standing in group.solved if standing.online and not math.isnan(standing.gap.mean.low)]
    if not online:
        return []
    yardstick = next((standing for standing in online if standing.builtin == name), None)
    if yardstick is None:
        absent = suggest and all(name != one.builtin for one in group.standings)
        return [Text(f"To see what not knowing the future costs, add {name} to --solvers.")] if absent else []
    price = means_by((run.case, gap_of(run)) for run in yardstick.solved)
    rows = [standing for standing in online if all(run.case in price for run in standing.solved)]
    paid = [standing.mean(lambda run: Range(*[price[run.case].low] * 2)).mean.low for standing in rows]
    rest = [max(0.0, standing.gap.mean.low - part) for standing, part in zip(rows, paid, strict=True)]
    parts = {
        "not knowing the future": [standing.gap.mean.low - own for standing, own in zip(rows, rest, strict=True)],
        "the policy's own": rest,
    }
    caption = f"Each online solver's gap, split at that of {yardstick.solver}.{mean_note(group)}"
    chart = bars("price of the future", caption, "gap to the best known solution", rows, parts)
    return [chart, Text(_sentence(yardstick, method, rows[0]))]


def _sentence(yardstick: Standing, method: str, best: Standing) -> str:
    does_better = best.gap.mean.high < yardstick.gap.mean.high
    lower = f", and {best.solver} shows that it is lower here" if does_better else ""
    return (
        f"{yardstick.solver} {method}, and still has a gap of {span(yardstick.gap.mean)}. That estimates the price of "
        f"not knowing the future. It is no bound: a better online policy may pay less{lower}."
    )
