"""The solvers `greedy` and `local-search`, which run a problem's own search."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.data.arrays import whole_number
from ..formulations.hooks import Search
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.problems import owner_of, problem_for
from ..formulations.solution import Solution
from .incumbent import Incumbent

FIRST_EFFORT = 16
LEAST_GAIN = 1e-4  # of the gain so far, for a round to count as a success


def greedy(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, restarts: int = 0, problem: Problem | None = None
) -> Solution:
    """Takes what gains most for its space, until nothing more fits.

    In delivery, space is bytes × time. Each of the `restarts` tries again with a random change to that order.
    """
    whole_number("restarts", restarts, 0)
    incumbent = Incumbent(instance, budget, owner_of("search", problem or problem_for(instance)))
    search = started_search(incumbent, rng)
    for _ in range(restarts):
        if budget.expired():
            break
        search.greedy(perturbed=True)
    return incumbent.solution


def local_search(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, patience: int = 3, problem: Problem | None = None
) -> Solution:
    """Improves the greedy solution by annealing and repacking.

    Each round is twice as long as the last. It stops after `patience` rounds in a row that gain under 0.01%.
    """
    whole_number("patience", patience, 1)
    incumbent = Incumbent(instance, budget, owner_of("search", problem or problem_for(instance)))
    search, effort, idle = started_search(incumbent, rng), FIRST_EFFORT, 0
    while idle < patience and not budget.expired():
        before = incumbent.objective
        search.improve(effort)
        gained = abs(incumbent.objective - before) > LEAST_GAIN * abs(before - incumbent.empty)
        effort, idle = 2 * effort, 0 if gained else idle + 1
    return incumbent.solution


def is_searched(problem: Problem) -> bool:
    """Whether it has a search that knows its rules, as one that it has inherited or copied need not."""
    return problem.search is not None and problem.rules is None and owner_of("search", problem) is problem.origin


def started_search(incumbent: Incumbent, rng: np.random.Generator) -> Search:
    """The search of the incumbent's problem, once it has offered its greedy solution."""
    assert incumbent.problem.search
    search = incumbent.problem.search(incumbent, rng)
    search.greedy()
    return search
