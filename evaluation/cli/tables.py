"""Results as the terminal shows them."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from rich.box import SIMPLE_HEAD
from rich.table import Table

from ..reference import KNOWN
from ..results import Comparison, Number, Result
from ..shares import UNDEFINED, between, percent
from .terminal import FAILED, INTERRUPTED, console, plain, say

KNEW_THE_FUTURE = {True: "no", False: "yes", None: "?"}


def show_comparison(comparison: Comparison) -> None:
    """A table for each source and point of the sweep. Seeds and windows are averaged."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in comparison.results:
        groups.setdefault((result.source, *(f"{k}={v}" for k, v in result.sweep.items())), []).append(result)
    for title, results in groups.items():
        instances = len({result.case for result in results})
        aim = "lower" if results[0].problem == "delivery" else "higher"
        scope = f", mean of {instances} instances" if instances > 1 else ""
        say("")
        say(f"{', '.join(title)} ({results[0].problem}, {aim} is better{scope})")
        _show_ranking(results)
        say(reference_line(results[0]) if instances == 1 else _references_line(results))
        for (solver, status, message), count in Counter((r.solver, r.status, r.message) for r in results).items():
            if message:
                cause = "" if status in ("optimal", "feasible") else f" {status}"
                say(f"{solver}{cause}{f' ({count} runs)' if count > 1 else ''}: {message}")


def show_result(result: Result) -> None:
    say(f"{result.solver} on {result.label} ({result.problem}): {result.status}")
    lines: dict[str, str | None] = {"objective": None if result.objective is None else number(result.objective)}
    if result.bound is not None:
        lines |= {"bound": number(result.bound), "gap": _share(result.gap), "captured": _share(result.captured)}
    lines |= {"nothing cached": number(result.empty)}
    lines |= {name.replace("_", " "): number(value) for name, value in result.metrics.items()}
    lines |= {"seconds": None if result.seconds is None else f"{result.seconds:.2f}", "message": result.message}
    width = max(map(len, lines))
    for name, text in lines.items():
        if text is not None:
            say(f"  {name:<{width}}  {text}")


def exit_status(comparison: Comparison) -> int:
    if comparison.interrupted:
        return INTERRUPTED
    return FAILED if any(result.status in ("infeasible", "failed") for result in comparison.results) else 0


def reference_line(result: Result) -> str:
    empty = f"With nothing cached: {number(result.empty)}."
    if result.bound is None:
        return f"Reference: none, since no bound was proven. {empty}"
    if result.reference == KNOWN:
        return f"Reference: the optimum {number(result.bound)}, as the file claims under 'known'. {empty}"
    if result.proven:
        return f"Reference: the optimum {number(result.bound)}, proven by {result.reference}. {empty}"
    low, high = map(number, sorted((result.bound, result.best_known)))
    return (
        f"Reference: a bound, proven by {result.reference}. The optimum is between {low} and {high}, "
        f"so gap and captured are ranges. {empty}"
    )


def number(value: Number) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}" if abs(value) >= 1e5 else f"{value:,.6g}"


def _references_line(results: list[Result]) -> str:
    def kind(result: Result) -> str:
        if result.bound is None:
            return "none"
        return "the file's known" if result.reference == KNOWN else "a proven optimum" if result.proven else "a bound"

    kinds = Counter(map(kind, {result.case: result for result in results}.values()))
    return f"Reference: {', '.join(f'{name} on {count}' for name, count in kinds.items())} of the instances."


def _show_ranking(results: list[Result]) -> None:
    by_solver: dict[str, list[Result]] = {}
    for result in results:
        by_solver.setdefault(result.solver, []).append(result)
    sign = 1 if results[0].problem == "delivery" else -1
    ranked = list(by_solver.values())
    if len(ranked) < len(results):
        ranked.sort(key=lambda runs: (sum(r.objective is None for r in runs) / len(runs), sign * (_mean(runs) or 0)))
    rows, figures = list(map(_row, ranked)), _delivery_figures(results)
    details = []
    for runs in ranked:
        solved = [run for run in runs if run.objective is not None]
        details.append({name: show(solved) if solved else "" for name, show in figures.items()})
    screen, whole = console(), _table([row | more for row, more in zip(rows, details, strict=True)])
    if not figures or screen.measure(whole, options=screen.options.update_width(10_000)).maximum <= screen.width:
        screen.print(whole)
    else:
        named = [{"solver": row["solver"]} | more for row, more in zip(rows, details, strict=True)]
        screen.print(_table(rows), "", _table(named))


def _row(runs: list[Result]) -> dict[str, str]:
    solved = [run for run in runs if run.objective is not None]
    statuses = Counter(run.status for run in runs)
    objective, seconds = _mean(runs), [run.seconds for run in runs if run.seconds is not None]
    return {
        "solver": plain(runs[0].solver),
        "status": runs[0].status if len(statuses) == 1 else ", ".join(f"{n} {name}" for name, n in statuses.items()),
        "objective": "" if objective is None else number(objective),
        "gap": _range([run.gap_to_best for run in solved], [run.gap for run in solved]),
        "captured": _range([run.captured for run in solved], [run.captured_of_best for run in solved]),
        "time": f"{fmean(seconds):.2f} s" if seconds and "skipped" not in statuses else "",
        "knew\nfuture": KNEW_THE_FUTURE[runs[0].online] if solved else "",
    }


def _delivery_figures(results: list[Result]) -> dict[str, Callable[[list[Result]], str]]:
    """More columns, where they have something to say."""

    def saved(run: Result) -> Number:
        missed = sum(run.metrics[f"{mode}_requests"] for mode in ("unicast", "multicast", "xor"))
        return missed - run.metrics["transmissions"]

    solved = [result for result in results if result.problem == "delivery" and result.objective is not None]
    figures: dict[str, Callable[[list[Result]], str]] = {}
    if any(run.metrics["miss_ratio"] != run.metrics["byte_miss_ratio"] for run in solved):
        figures["request\nmisses"] = lambda runs: percent(fmean(run.metrics["miss_ratio"] for run in runs))
        figures["byte\nmisses"] = lambda runs: percent(fmean(run.metrics["byte_miss_ratio"] for run in runs))
    if any(map(saved, solved)):
        figures["saved by\nsharing"] = lambda runs: f"{fmean(map(saved, runs)):,.1f}".removesuffix(".0")
    return figures


def _table(rows: list[dict[str, str]]) -> Table:
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in rows[0]:
        if heading in ("solver", "status"):
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row.values())
    return table


def _mean(runs: list[Result]) -> Number | None:
    values = [run.objective for run in runs if run.objective is not None]
    return None if not values else values[0] if len(set(values)) == 1 else fmean(values)


def _range(*ends: Sequence[float | None]) -> str:
    """The means at both ends. One that is undefined on any run has no mean."""
    if not ends[0]:
        return ""
    means = [None if None in end else fmean(value or 0.0 for value in end) for end in ends]
    if None not in means:
        means.sort()
    low, high = map(_share, means)
    return between(low, high, "–" if low[0].isdigit() and high[0].isdigit() else " to ")


def _share(value: float | None) -> str:
    return UNDEFINED if value is None else percent(value)
