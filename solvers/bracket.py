"""The best solution and the best bound so far."""

from contextlib import suppress
from math import ceil, inf, isfinite

from ..formulations import gaps
from ..formulations.budget import Budget
from ..formulations.errors import Infeasible
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.solution import Solution
from ..heuristics.incumbent import Incumbent

# Well inside what counts as equal, and at any scale of the objective.
CLOSED = 1e-9
# How far a bound in floats is trusted where it is rounded to a whole number: as a share of itself, and in units.
RELATIVE_ERROR, ABSOLUTE_ERROR = 1e-8, 1e-4


class Bracket(Incumbent):
    def __init__(self, instance: Instance, budget: Budget, problem: Problem | None = None) -> None:
        super().__init__(instance, budget, problem)
        self.bound: float | None = None
        budget.report(self.solution)
        self.consider(budget.start)

    def offer(self, solution: Solution, objective: float | None = None) -> float:
        objective = super().offer(solution, objective)
        self._check()
        return objective

    def consider(self, solution: Solution | None) -> None:
        """Offer a solution that may break a rule."""
        if solution is not None:
            with suppress(Infeasible):
                self.offer(solution)

    def prove(self, bound: float) -> None:
        """An `int` is taken as exact."""
        if not isfinite(bound):
            return
        if self.problem.integral and not isinstance(bound, int):
            sign = -1 if self.problem.maximise else 1
            bound = sign * ceil(sign * bound - RELATIVE_ERROR * abs(bound) - ABSOLUTE_ERROR)
        if self.bound is None or gaps.better(self.problem, self.bound, bound):
            self.bound = bound
            self._check()
            self.budget.report(bound=bound)

    def closed(self) -> bool:
        """Whether optimality, or the budget's target gap, is proven."""
        least = 0 if self.problem.integral else CLOSED
        return self.width() <= max(least, self.budget.target_gap) * abs(self.bound or 0)

    def done(self) -> bool:
        return self.closed() or self.budget.expired()

    def width(self) -> float:
        return inf if self.bound is None else abs(self.bound - self.objective)

    def _check(self) -> None:
        if self.bound is not None and gaps.beats(self.problem, self.bound, self.objective):
            raise gaps.BoundBeaten(f"a solution with objective {self.objective!r} beats the bound {self.bound!r}")
