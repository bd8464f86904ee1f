"""The ranking of a group, and the tables behind it.

Each solver's paired differences from the one that the user chose.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ...formulations.data.units import counted
from ..render.blocks import Block, Cell, Section, Table
from ..results import Result
from .palette import Palette
from .standings import Group, Standing, captured_of, gap_of, split
from .statistics import Estimate, Range
from .wording import (
    KNEW_THE_FUTURE,
    Figure,
    amount,
    duration,
    field,
    grouping_line,
    intervals_note,
    mean_note,
    number,
    reference_line,
    scope,
    share,
    span,
)

MOST_ROWS = 200
Column = Callable[[Standing], str | Cell]


def by_solver(group: Group, palette: Palette, columns: Mapping[str, Column], caption: str) -> Table:
    """A row for each solver that has a solution. Columns that are empty throughout are left out."""
    filled = {heading: list(map(column, group.solved)) for heading, column in columns.items()}
    filled = {heading: cells for heading, cells in filled.items() if any(cells)}
    names = [Cell(standing.solver, colour=palette.colour(standing.solver)) for standing in group.solved]
    return Table(["solver", *filled], list(zip(names, *filled.values(), strict=True)), caption)


def ranking(group: Group, palette: Palette) -> Table:
    several = len(group.results) > len(group.standings)
    columns: dict[str, Column] = {"gap": lambda s: _estimated(s.gap), "captured": lambda s: _estimated(s.captured)}
    if len(group.sources) == 1 and not group.sweep:
        columns["objective"] = lambda s: number(s.objective or 0)
    if several:
        columns["worst gap"] = _worst_gap
    columns["wins–ties–losses"] = _record
    if several:
        columns["failed"] = failures
    columns["time"] = lambda s: _duration(s.seconds)
    columns["training"] = lambda s: _duration(s.mean_of(lambda run: run.training_seconds))
    columns["knew the future"] = lambda s: KNEW_THE_FUTURE[s.online]
    caption = f"{ranking_caption(group)}{_rivals(group)} {grouping_line(group.results)}".rstrip()
    table = by_solver(group, palette, columns, caption)
    return with_unsolved(replace(table, name=f"{group.stem} ranking"), group, palette)


def with_unsolved(table: Table, group: Group, palette: Palette) -> Table:
    """With a row for each solver that has no solution."""
    table = table if group.solved else replace(table, headings=["solver", "status"])
    unsolved = [_unsolved_row(one, table, palette) for one in group.standings if not one.solved]
    return replace(table, rows=[*table.rows, *unsolved])


def messages(group: Group) -> Section:
    counts = Counter((result.solver, result.status, result.message) for result in group.results if result.message)
    rows = [[solver, status, f"{count:,}", text] for (solver, status, text), count in counts.items()]
    table = Table(["solver", "status", "runs", "message"], rows[:MOST_ROWS], _cut(len(rows)), words=[3])
    failed = any(status in ("failed", "infeasible") for _, status, _ in counts)
    return Section("Failures and other messages", [table] if rows else [], folded=not failed)


def gaps_by(group: Group, what: str, key: Callable[[Result], str]) -> Block:
    """The gap of each solver on each part of the group."""
    parts, solvers = split(group.results, key), [standing.solver for standing in group.solved]
    rows = []
    for name, results in list(parts.items())[:MOST_ROWS]:
        cells = {
            one.solver: _estimated(one.gap) if one.solved else one.runs[0].status for one in Group(results).standings
        }
        rows.append([name, *(cells.get(solver, "") for solver in solvers)])
    table = Table([what, *solvers], rows, _cut(len(parts)))
    return Section(f"The gap at each {what}", [table] if len(parts) > 1 else [], folded=True)


def _estimated(value: Estimate) -> Cell:
    if value.interval is None:
        return Cell(span(value.mean))
    return Cell(span(value.mean), f"[{share(value.interval.low).removesuffix('%')}, {share(value.interval.high)}]")


def _worst_gap(standing: Standing) -> str:
    ends = zip(*map(gap_of, standing.solved), strict=True)
    return span(Range(*(math.nan if any(map(math.isnan, end)) else max(end) for end in ends)))


def _record(standing: Standing) -> str:
    baseline = standing.group.baseline_for(standing)
    if baseline is None or baseline is standing:
        return "baseline" if baseline else ""
    return "–".join(map(str, standing.record_against(baseline)))


def _rivals(group: Group) -> str:
    rivals = {one.online: baseline.solver for one in group.solved if (baseline := group.baseline_for(one))}
    if len(set(rivals.values())) < 2:
        return "".join(f" Wins, ties and losses are against {name}." for name in set(rivals.values()))
    blind = rivals.pop(True)
    return f" Solvers that knew the future are paired with {next(iter(rivals.values()))}, and the others with {blind}."


def failures(standing: Standing) -> Cell:
    tried = len(standing.tried)
    left_out = sum(not runs[0].unsolvable for runs in standing.group.cases.values()) - len(standing.objectives)
    return Cell(f"{tried - len(standing.solved):,} of {tried:,}", f"not run on {left_out:,}" if left_out else "")


def _duration(seconds: float) -> str:
    return "" if math.isnan(seconds) else duration(seconds)


def _unsolved_row(standing: Standing, table: Table, palette: Palette) -> list[str | Cell]:
    status = ", ".join(dict.fromkeys(run.status for run in standing.runs))
    rest = [failures(standing) if heading == "failed" and standing.objectives else "" for heading in table.headings[2:]]
    return [Cell(standing.solver, colour=palette.colour(standing.solver)), status, *rest]


def ranking_caption(group: Group) -> str:
    firsts = [runs[0] for runs in group.cases.values()]
    if len(firsts) == 1:
        seeds = " Means over each solver's seeds." if len(group.results) > len(group.standings) else ""
        return f"{reference_line(firsts[0])}{seeds}"
    if not group.has_intervals:
        intervals = f"Means over {scope(group)}, with no interval: these are not independent samples."
    else:
        intervals = mean_note(group).strip() + intervals_note(group)
    proven = sum(result.proven for result in firsts)
    ranges = "" if group.settled else "; a range runs from the best known solution to the bound"
    return f"{intervals} The optimum is known on {proven:,} of {counted(len(firsts), 'instance')}{ranges}."


def _cut(count: int) -> str:
    return f"The first {MOST_ROWS} of {count:,}; results.csv has all." if count > MOST_ROWS else ""


def metric_shares(**headings: str) -> dict[str, Column]:
    """Columns of the metrics that are shares."""
    return {
        heading: lambda standing, name=name: share(standing.mean_metric(name))  # type: ignore[misc]
        for name, heading in headings.items()
    }


def differences(group: Group) -> list[Figure]:
    """Objectives compare only within one source and one point of a sweep. Elsewhere the share captured does."""
    if group.rival is None:
        return []
    if len(group.sources) > 1 or group.sweep:
        return [Figure("points captured", captured_of, lambda value: f"{100 * value + 0:+,.2f}")]
    names = ["objective", "expected"] if all(run.expected is not None for run in group.rival.solved) else ["objective"]
    return [Figure(name, field(name), partial(amount, signed=True)) for name in names]


def others(group: Group) -> list[Standing]:
    return [one for one in group.solved if one is not group.rival] if group.rival else []


def difference(standing: Standing, figure: Figure) -> Estimate:
    assert standing.group.rival is not None
    return standing.lead_over(standing.group.rival, figure.value)


def pairs_note(group: Group) -> str:
    if group.rival is None:
        return f"{group.against} has no solution here, so there are no differences from it."
    note = f"Each solver less {group.against}, on the instances that both solved."
    return note + intervals_note(group)
