"""The names and metrics that a user chose, checked against the results."""

from collections.abc import Iterable, Sequence

from ...formulations.errors import InputError, unknown
from ..results import Comparison, Result
from ..style import spellings
from .metrics import metrics_of
from .renaming import clash
from .standings import Group, split


def check_style(comparison: Comparison, names: Iterable[str], metrics: Iterable[str]) -> None:
    """Refuse those of `names` and `metrics` that no result has, and names that would merge two rows."""
    known = _metric_names(comparison.results)
    for metric in metrics:
        if metric not in known:
            raise unknown("metric", metric, known)
    known = known_names(comparison.results)
    for name in names:
        if name not in known:
            raise unknown("name", name, known)
    if merged := clash(comparison):
        raise InputError(merged)


def known_names(results: Sequence[Result]) -> set[str]:
    names = {name for solver in {run.solver for run in results} for name, _ in spellings(solver)}
    names |= {name for run in results for name in (run.source, *run.sweep, *run.solver_sweep)}
    return names | _metric_names(results)


def _metric_names(results: Sequence[Result]) -> set[str]:
    return {name for runs in split(results, lambda run: run.problem).values() for name in metrics_of(Group(runs))}
