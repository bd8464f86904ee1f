"""The best solution so far, as the scorer judges it."""

from ..formulations import gaps
from ..formulations.budget import Budget
from ..formulations.instance import Instance
from ..formulations.problems import empty_solution, score
from ..formulations.solution import Solution


class Incumbent:
    """Starts from the solution that caches nothing, and reports each better one to the budget."""

    def __init__(self, instance: Instance, budget: Budget) -> None:
        self.instance, self.budget = instance, budget
        self.solution = empty_solution(instance)
        self.objective = self.empty = score(instance, self.solution).objective

    def offer(self, solution: Solution) -> float:
        """Keep the solution if it is better, and return its objective."""
        objective = score(self.instance, solution).objective
        if gaps.better(self.instance.problem, objective, self.objective):
            self.solution, self.objective = solution, objective
            self.budget.report(solution)
        return objective

    def done(self) -> bool:
        return self.budget.expired()
