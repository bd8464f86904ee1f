"""Results as the terminal shows them."""

import math
from collections import Counter

from rich.table import Table

from .. import registry
from ..render.terminal import FAILED, INTERRUPTED, console, say, table_of
from ..results import KNOWN, Comparison, Result
from ..shares import between
from ..views.palette import Palette
from ..views.problems import VIEWS, views_of
from ..views.standings import Group, Standing, split
from ..views.statistics import Range
from ..views.wording import KNEW_THE_FUTURE, grouping_line, number, reference_line, share
from .yardsticks import show_online, show_pairs


def show_comparison(comparison: Comparison) -> None:
    """A table for each source and point of the sweep. Seeds and windows are averaged."""
    groups = split(comparison.results, lambda r: (r.problem, r.maximise, r.source, *r.sweep.items()))
    for results in groups.values():
        title = [results[0].source, *(f"{key}={value}" for key, value in results[0].sweep.items())]
        instances = len({result.case for result in results})
        aim = "higher" if results[0].maximise else "lower"
        scope = f", mean of {instances} instances" if instances > 1 else ""
        say("")
        say(f"{', '.join(title)} ({results[0].problem}, {aim} is better{scope})")
        group = Group(results, comparison.against)
        _show_ranking(group)
        say(reference_line(results[0]) if instances == 1 else _references_line(results))
        if grouping := grouping_line(results):
            say(grouping)
        # What is said of a log that contradicts the replays has led the output.
        said = Counter((r.solver, r.status, r.message) for r in results if not r.logged or r.calibrated is not False)
        for (solver, status, message), count in said.items():
            if message and not (status == "infeasible" and all(result.unsolvable for result in results)):
                cause = "" if status in ("optimal", "feasible", "logged") else f" {status}"
                say(f"{solver}{cause}{f' ({count} runs)' if count > 1 else ''}: {message}")
        show_pairs(group)
        show_online(group)
    for results in split(comparison.results, lambda r: (r.problem, r.source)).values():
        base = results[0].base
        if conclusion := views_of(base)(Palette()).conclusion(results):
            say("")
            say(f"{results[0].source}: {conclusion}")


def show_result(result: Result) -> None:
    say(f"{result.solver} on {result.label} ({result.problem}): {result.status}")
    lines: dict[str, str | None] = {"objective": None if result.objective is None else number(result.objective)}
    if result.bound is not None:
        lines |= {"bound": number(result.bound), "gap": share(result.gap), "captured": share(result.captured)}
    lines |= {"nothing cached": None if result.empty is None else number(result.empty)}
    lines |= {"grouping": result.grouping}
    lines |= {name.replace("_", " "): number(value) for name, value in result.metrics.items()}
    lines |= {"seconds": None if result.seconds is None else f"{result.seconds:.2f}", "message": result.message}
    width = max(map(len, lines))
    for name, text in lines.items():
        if text is not None:
            say(f"  {name:<{width}}  {text}")
    if result.unsolvable:
        say(reference_line(result))


def exit_status(comparison: Comparison) -> int:
    if comparison.interrupted:
        return INTERRUPTED
    results = comparison.results
    if any(result.status == "failed" for result in results):
        return FAILED
    infeasible = [result for result in results if result.status == "infeasible"]
    if infeasible and all(result.objective is None for result in results):
        return FAILED
    # The built-in heuristics do not know a user's rules, so that they break it is a finding and no fault.
    excused = (r.unsolvable or (r.problem not in VIEWS and registry.builtin_in(r.solver)) for r in infeasible)
    return 0 if all(excused) else FAILED


def _references_line(results: list[Result]) -> str:
    def kind(result: Result) -> str:
        if result.bound is None:
            return "a proof that there is no solution" if result.unsolvable else "none"
        return "the file's known" if result.reference == KNOWN else "a proven optimum" if result.proven else "a bound"

    kinds = Counter(map(kind, {result.case: result for result in results}.values()))
    return f"Reference: {', '.join(f'{name} on {count}' for name, count in kinds.items())} of the instances."


def _show_ranking(group: Group) -> None:
    results, ranked = list(group.results), group.standings
    rows, base = list(map(_row, ranked)), results[0].base
    figures = views_of(base)(Palette()).columns(group)
    details = [{name: str(show(one)) if one.solved else "" for name, show in figures.items()} for one in ranked]
    screen, whole = console(), _table([row | more for row, more in zip(rows, details, strict=True)])
    if not figures or screen.measure(whole, options=screen.options.update_width(10_000)).maximum <= screen.width:
        screen.print(whole)
    else:
        named = [{"solver": row["solver"]} | more for row, more in zip(rows, details, strict=True)]
        screen.print(_table(rows), "", _table(named))


def _row(standing: Standing) -> dict[str, str]:
    statuses = Counter(run.status for run in standing.runs)
    status = standing.runs[0].status if len(statuses) == 1 else ", ".join(f"{n} {name}" for name, n in statuses.items())
    figures = {
        "objective": number(standing.objective or 0),
        "gap": _range(standing.gap.mean),
        "captured": _range(standing.captured.mean),
        "time": "" if math.isnan(standing.seconds) else f"{standing.seconds:.2f} s",
        "knew\nfuture": KNEW_THE_FUTURE[standing.online],
    }
    names = {"solver": standing.solver, "status": status}
    return names | (figures if standing.solved else dict.fromkeys(figures, ""))


def _table(rows: list[dict[str, str]]) -> Table:
    words = len(rows[0].keys() & {"solver", "status"})
    return table_of(list(rows[0]), [list(row.values()) for row in rows], words=words, fold=False)


def _range(value: Range) -> str:
    low, high = map(share, value)
    return between(low, high, "–" if low[0].isdigit() and high[0].isdigit() else " to ")
