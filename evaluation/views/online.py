"""Regret and the online gap in figures and words.

Tables of regret and the online gap, and of the paired differences from a chosen solver.
"""

from typing import TYPE_CHECKING

import numpy as np

from ...formulations.data.arrays import Floats
from .. import registry
from ..registry import BEST_FIXED
from ..render.blocks import Block, Cell, Chart, Section, Table, Text
from ..results import Result
from . import ranking as pairs
from .base import ProblemViews
from .palette import MUTED, Palette
from .problems import views_of
from .ranking import MOST_ROWS
from .renaming import stored
from .standings import Group, Standing, split
from .statistics import Estimate, Range
from .wording import Figure, amount, examined_note, field, intervals_note, mean_note, share

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def measured(group: Group) -> list[Standing]:
    """The solvers that have a regret or an expected objective, the best first."""
    found = [one for one in group.solved if any((run.regret, run.expected) != (None, None) for run in one.solved)]
    if all(run.expected is not None for one in found for run in one.solved):
        found.sort(key=lambda one: one.mean_of(lambda run: run.expected) * (-1 if group.maximise else 1))
    return found


def figures(group: Group) -> list[Figure]:
    return list(named_figures(group).values())


def named_figures(group: Group) -> dict[str, Figure]:
    """Those that some result has."""
    unproven = " (not proven)" if any(run.online_found is not None for run in group.results) else ""
    each = {
        "expected": Figure("expected", field("expected"), amount),
        "online_gap": Figure(f"online gap{unproven}", field("online_gap"), share),
        "regret": Figure("regret", field("regret", "regret_at_most"), amount),
        "average_regret": Figure(f"regret a {views_of(group.base).round}", _average_regret, amount),
        "preloaded_regret": Figure("preloaded regret", field("preloaded_regret", "preloaded_regret_at_most"), amount),
    }
    return {name: one for name, one in each.items() if any(getattr(run, name) is not None for run in group.results)}


def notes(group: Group) -> list[str]:
    """What the figures are measured against, and what of that is proven."""
    return [line for line in (_online_note(group), _regret_note(group)) if line]


def online_sentence(standing: Standing) -> str:
    if any(run.online_gap is None for run in standing.solved):
        return ""
    gap = standing.mean_of(lambda run: run.online_gap)
    if any(run.online_bound is None for run in standing.solved):
        solver = standing.group.style.shown(views_of(standing.group.base).online_reference)
        return "" if gap == 0 else f"Its online gap, against {solver} and not proven, is {share(gap)}."
    if gap == 0:
        return "It is proven that no online policy can expect to do better."
    return f"Its online gap is {share(gap)}, so it is provably no further than that from the best online policy."


def _average_regret(run: Result) -> Range:
    return Range.between(run.average_regret, run.average_regret if run.regret == run.regret_at_most else None)


def _online_note(group: Group) -> str:
    firsts = list({run.case: run for run in group.results if run.expected is not None}.values())
    if not firsts:
        return ""
    lead = "Online gap: by the objective that a solver's contents can expect under the request law, against"
    proven = sum(run.online_bound is not None for run in firsts)
    value = f" ({amount(firsts[0].online_bound or firsts[0].online_found or 0)})" if len(firsts) == 1 else ""
    solver = group.style.shown(views_of(group.base).online_reference)
    unproven = f"that of {solver}{value}. This is not proven: an online policy may do better."
    if proven == len(firsts):
        return f"{lead} a bound that is proven for every online policy, even one that knows the law{value}."
    return (
        f"{lead} a proven bound on {proven:,} of the instances, and else {unproven}" if proven else f"{lead} {unproven}"
    )


def _regret_note(group: Group) -> str:
    runs = [run for run in group.results if run.regret is not None]
    if not runs:
        return ""
    closed = all(run.regret == run.regret_at_most for run in runs)
    which = "which is proven to have the best" if closed else "which may not have found the best"
    line = (
        f"Regret: what a solver loses over all {views_of(group.base).round}s against {group.style.shown(BEST_FIXED)}, "
        f"{which} unchanging contents in hindsight. It can be negative."
    )
    if any(run.preloaded_regret is not None for run in runs):
        line += " Preloaded: against the best contents that are in place for free from the start."
    return line


POINTS = 96


def online_section(group: Group, palette: Palette, views: ProblemViews) -> Section:
    """Regret is in the units of an objective, so it is never averaged across sources or the points of a sweep."""
    points = split(group.results, lambda run: (run.source, *(f"{key}={run.sweep[key]}" for key in group.sweep)))
    columns, rows = figures(group), list[list[str | Cell]]()
    for label, results in points.items():
        part = group if len(points) == 1 else Group(results)
        where = [", ".join(label if len(group.sources) > 1 else label[1:])] if len(points) > 1 else []
        for one in measured(part):
            rows.append([_name(one, palette), *where, *(_cell(figure, figure.mean(one)) for figure in columns)])
    if not rows:
        return Section("", [])
    headings = ["solver", *(["on"] if len(points) > 1 else []), *(figure.heading for figure in columns)]
    caption = " ".join(notes(group)) + (mean_note(group) if len(points) == 1 else "") + intervals_note(group)
    if len(rows) > MOST_ROWS:
        caption += f" The first {MOST_ROWS} rows of {len(rows):,}; results.csv has all."
    table = Table(
        headings, rows[:MOST_ROWS], caption, words=[1] if len(points) > 1 else [], name=f"{group.stem} online"
    )
    return Section("Among online solvers", [table, *(_regret_chart(group, palette, views) if len(points) == 1 else [])])


def regret_curves(group: Group, views: ProblemViews) -> dict[str, Floats]:
    """Two rows for each online solver: numbers of rounds, and the regret a round by then. Means over instances."""
    curves: dict[str, list[Floats]] = {}
    for runs in group.examined:
        online = [run for run in runs if run.regret is not None]
        fixed = next((run for run in runs if registry.builtin_in(stored(run).solver) == BEST_FIXED), None)
        if not online or fixed is None:
            continue
        instance = fixed.load_instance()
        least = views.losses(instance, fixed)
        rounds = np.ceil(np.linspace(0, len(least), POINTS + 1)[1:]).astype(int)
        for run in online:
            regret = np.cumsum(views.losses(instance, run) - least)[rounds - 1]
            curves.setdefault(run.solver, []).append(np.array([rounds, regret / rounds]))
    return {solver: np.mean(each, axis=0) for solver, each in curves.items()}


def _regret_chart(group: Group, palette: Palette, views: ProblemViews) -> list[Block]:
    curves, unit = regret_curves(group, views), views.round

    def draw(axes: "Axes") -> None:
        axes.axhline(0, color=MUTED, linestyle=":", label=group.style.shown(BEST_FIXED))
        for standing in palette.ordered(group.solved):
            if standing.solver in curves:
                axes.plot(
                    *curves[standing.solver], markevery=(POINTS // 8 - 1, POINTS // 8), **palette.line_of(standing)
                )
        axes.set(xlabel=f"scored {unit}s", ylabel=f"regret a {unit}")
        axes.locator_params(axis="x", nbins=5, steps=None, integer=True)

    caption = f"The regret so far, against the contents that are best for all {unit}s.{examined_note(group)}"
    has_a_course = any(rounds[-1] > 1 for rounds, _ in curves.values())
    return [Chart(f"{group.stem}: regret", caption, draw)] if has_a_course else []


def pairs_section(group: Group, palette: Palette) -> Section:
    columns, blocks = pairs.differences(group), list[Block]()
    rows = [
        [_name(one, palette), *(_cell(figure, pairs.difference(one, figure)) for figure in columns)]
        for one in pairs.others(group)
    ]
    if rows:
        blocks.append(
            Table(
                ["solver", *(figure.heading for figure in columns)],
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
