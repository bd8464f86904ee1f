"""The exact solver: the MILP on HiGHS."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..formulations.budget import Budget
from ..formulations.data.limits import MODEL_TERMS
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.milp.terms import terms_limited_to
from ..formulations.problem import Problem
from ..formulations.problems import problem_for
from ..formulations.solution import Solution
from ..heuristics.local_search import FIRST_SWEEPS, started_search
from .bracket import Bracket
from .mip.branching import BranchAndBound
from .mip.milp import Milp, milp_of
from .problems import methods_of

if TYPE_CHECKING:
    from pyomo.environ import ConcreteModel

# Past this size, HiGHS does not get through its first LP in the time limit.
TERMS_A_SECOND = 40_000
ALWAYS_BUILT = 200_000


def exact(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """The MILP on HiGHS, started from a short local search and rechecked in exact bytes."""
    problem = problem_for(instance, problem)
    milp, bracket = milp_within(problem, instance, budget), Bracket(instance, budget, problem)
    if methods_of(problem):
        started_search(bracket, rng).anneal(4 * FIRST_SWEEPS)
    BranchAndBound(milp, bracket).run()
    return bracket.solution


def solve_model(instance: Instance, model: "ConcreteModel", budget: Budget) -> Solution:
    """Solve a model from `build_model` that has further linear constraints. `budget.bound` is then that model's.

    Capacities hold to the byte. The objective must stay as it is, since the scorer checks every solution. A nonlinear
    term, an `SOSConstraint` or a disjunction is refused.
    """
    # The scorer does not know the added rules, so only what HiGHS finds may count.
    problem, budget.start = replace(problem_for(instance), empty=None), None
    milp, bracket = milp_of(problem, instance, model), Bracket(instance, budget, problem)
    BranchAndBound(milp, bracket).run()
    if bracket.solution is None:
        raise Skipped("HiGHS found no solution within the time limit")
    return bracket.solution


def milp_within(problem: Problem, instance: Instance, budget: Budget) -> Milp:
    """Raises `Skipped` if it is too large for the time limit."""
    most_terms = min(MODEL_TERMS, max(ALWAYS_BUILT, int(TERMS_A_SECOND * budget.seconds)))
    if methods := methods_of(problem):
        return methods.milp(instance, most_terms)
    with terms_limited_to(most_terms):
        return milp_of(problem, instance)
