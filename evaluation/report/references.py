"""What the optimum says of a metric. A bound holds for the objective, and for no metric but one that it fixes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...formulations import gaps
from ..results import KNOWN, Number, Result
from ..summary.metrics import Metric
from ..summary.standings import Group
from ..summary.statistics import Estimate, Range
from .parts import Linear, Parts

BEST_KNOWN = "best known solution"


class Reference(NamedTuple):
    """`value` is that on one instance, from all its runs. It `is_band` where the optimum is not proven."""

    label: str
    value: Callable[[list[Result]], Range]
    is_band: bool = False

    @property
    def is_optimum(self) -> bool:
        return self.label != BEST_KNOWN

    @property
    def legend(self) -> str:
        return f"{self.label} (band)" if self.is_band else self.label

    def at(self, point: Group) -> Estimate:
        return point.estimate((runs[0], self.value(runs)) for runs in _solvable(point))


def reference_of(group: Group, metric: Metric, parts: Parts) -> Reference | None:
    """The optimum's bracket where the objective fixes the metric, and else its value in the best known solution."""
    cases, read = _solvable(group), metric.read
    if not cases or any(runs[0].best_known is None for runs in cases):
        return None

    def linear(run: Result) -> Linear | None:
        if metric.name == "objective":
            return Linear(1)
        return None if group.is_variant or read is None else parts.linear(run, metric.name)

    def bracket(runs: list[Result]) -> Range:
        run, line = runs[0], linear(runs[0])
        assert line is not None and run.best_known is not None and run.bound is not None
        return Range.between(line.of(run.best_known), line.of(run.best_known if run.proven else run.bound))

    def best(runs: list[Result]) -> Range:
        value = read(_best_metrics(runs)) if read else runs[0].best_known
        return Range.between(value, value)

    if all(runs[0].bound is not None and linear(runs[0]) for runs in cases):
        claimed = any(runs[0].reference == KNOWN for runs in cases)
        return Reference("claimed optimum" if claimed else "optimum", bracket, is_band=not group.settled)
    if read is None:
        return Reference(BEST_KNOWN, best) if metric.name == "objective" else None
    # What only some solvers report, such as their steps, describes them and not their solutions.
    scored = [run.metrics for run in group.results if run.objective is not None] + list(map(_best_metrics, cases))
    return Reference(BEST_KNOWN, best) if all(read(metrics) is not None for metrics in scored) else None


def _solvable(group: Group) -> list[list[Result]]:
    return [runs for runs in group.cases.values() if not runs[0].unsolvable]


def _best_metrics(runs: list[Result]) -> Mapping[str, Number]:
    """Earlier releases did not store them, and then only a row that is as good has them."""
    best = runs[0].best_known or 0
    rows = (run for run in runs if run.objective is not None and not run.logged)
    return runs[0].best_metrics or next((run.metrics for run in rows if gaps.equal(run, best, run.objective or 0)), {})
