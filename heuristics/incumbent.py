"""The best solution so far."""

from contextlib import suppress
from math import inf
from typing import Any

from ..formulations import gaps
from ..formulations.budget import Budget
from ..formulations.errors import Infeasible
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.problems import is_built_in, problem_for
from ..formulations.solution import Solution


class Incumbent:
    """Reports each better solution to the budget. It starts from caching nothing, where that is a solution.

    Until it has one, `solution` is None and `objective` is infinitely bad. `empty` is 0 where it is no solution.
    """

    def __init__(self, instance: Instance, budget: Budget, problem: Problem | None = None) -> None:
        self.instance, self.budget, self.problem = instance, budget, problem_for(instance, problem)
        self.solution: Any = None
        self.objective, self.empty = -inf if self.problem.maximise else inf, 0.0
        if self.problem.empty:
            nothing = self.problem.empty(instance)
            with suppress(Infeasible):
                self.objective = self.empty = self.score(nothing)
                self.solution = nothing

    def score(self, solution: Solution) -> float:
        extension = self.problem.extension
        return (
            extension.quick_score(solution) if extension else self.problem.scored(self.instance, solution)
        ).objective

    def offer(self, solution: Solution, objective: float | None = None) -> float:
        """Keep the solution if it is better, and return its objective. Raises `Infeasible` if it has none.

        A search that knows the `objective` exactly spares a long trace the scorer here. The harness still runs it.
        That objective is a built-in problem's, so it counts for no other.
        """
        if objective is None or not is_built_in(self.problem):
            objective = self.score(solution)
        if gaps.better(self.problem, objective, self.objective):
            self.solution, self.objective = solution, objective
            self.budget.report(solution)
        return objective

    def done(self) -> bool:
        return self.budget.expired()
