"""Tables of regret and the online gap, and of the paired differences from a chosen solver."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...formulations.data.arrays import Floats
from .. import registry
from ..problems import BEST_FIXED, ONLINE
from ..summary import online, pairs
from ..summary.figures import Figure
from ..summary.renaming import stored
from ..summary.standings import Group, Standing, split
from ..summary.statistics import Estimate
from ..summary.wording import examined_note, intervals_note, mean_note
from .blocks import Block, Cell, Chart, Section, Table, Text
from .drawing import legend
from .palette import MUTED, Palette
from .parts import Parts
from .ranking import MOST_ROWS

POINTS = 96


def online_section(group: Group, palette: Palette, parts: Parts) -> Section:
    """Regret is in the units of an objective, so it is never averaged across sources or the points of a sweep."""
    points = split(group.results, lambda run: (run.source, *(f"{key}={run.sweep[key]}" for key in group.sweep)))
    figures, rows = online.figures(group), list[list[str | Cell]]()
    for label, results in points.items():
        part = group if len(points) == 1 else Group(results)
        where = [", ".join(label if len(group.sources) > 1 else label[1:])] if len(points) > 1 else []
        for one in online.measured(part):
            rows.append([_name(one, palette), *where, *(_cell(figure, figure.mean(one)) for figure in figures)])
    if not rows:
        return Section("", [])
    headings = ["solver", *(["on"] if len(points) > 1 else []), *(figure.heading for figure in figures)]
    caption = " ".join(online.notes(group)) + (mean_note(group) if len(points) == 1 else "") + intervals_note(group)
    if len(rows) > MOST_ROWS:
        caption += f" The first {MOST_ROWS} rows of {len(rows):,}; results.csv has all."
    table = Table(
        headings, rows[:MOST_ROWS], caption, words=[1] if len(points) > 1 else [], name=f"{group.stem} online"
    )
    return Section("Among online solvers", [table, *(_regret_chart(group, palette, parts) if len(points) == 1 else [])])


def regret_curves(group: Group, parts: Parts) -> dict[str, Floats]:
    """Two rows for each online solver: numbers of rounds, and the regret a round by then. Means over instances."""
    curves: dict[str, list[Floats]] = {}
    for runs in group.examined:
        online = [run for run in runs if run.regret is not None]
        fixed = next((run for run in runs if registry.builtin_in(stored(run).solver) == BEST_FIXED), None)
        if not online or fixed is None:
            continue
        instance = fixed.load_instance()
        least = parts.losses(instance, fixed)
        rounds = np.ceil(np.linspace(0, len(least), POINTS + 1)[1:]).astype(int)
        for run in online:
            regret = np.cumsum(parts.losses(instance, run) - least)[rounds - 1]
            curves.setdefault(run.solver, []).append(np.array([rounds, regret / rounds]))
    return {solver: np.mean(each, axis=0) for solver, each in curves.items()}


def _regret_chart(group: Group, palette: Palette, parts: Parts) -> list[Block]:
    curves, unit = regret_curves(group, parts), ONLINE[group.problem].round

    def draw(axes: Axes) -> None:
        axes.axhline(0, color=MUTED, linestyle=":", label=group.style.shown(BEST_FIXED))
        for standing in palette.ordered(group.solved):
            if standing.solver in curves:
                axes.plot(
                    *curves[standing.solver], markevery=(POINTS // 8 - 1, POINTS // 8), **palette.line_of(standing)
                )
        axes.set(xlabel=f"scored {unit}s", ylabel=f"regret a {unit}")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        legend(axes)

    caption = f"The regret so far, against the contents that are best for all {unit}s.{examined_note(group)}"
    has_a_course = any(rounds[-1] > 1 for rounds, _ in curves.values())
    return [Chart(f"{group.stem}: regret", caption, draw)] if has_a_course else []


def pairs_section(group: Group, palette: Palette) -> Section:
    figures, blocks = pairs.differences(group), list[Block]()
    rows = [
        [_name(one, palette), *(_cell(figure, pairs.difference(one, figure)) for figure in figures)]
        for one in pairs.others(group)
    ]
    if rows:
        blocks.append(
            Table(
                ["solver", *(figure.heading for figure in figures)],
                rows,
                pairs.pairs_note(group),
                name=f"{group.stem} differences",
            )
        )
    elif group.against and not group.rival:
        blocks.append(Text(pairs.pairs_note(group)))
    return Section(f"Against {group.against}", blocks)


def _name(standing: Standing, palette: Palette) -> Cell:
    return Cell(standing.solver, colour=palette.colour(standing.solver))


def _cell(figure: Figure, estimate: Estimate) -> Cell:
    return Cell(figure.text(estimate), figure.interval(estimate))
