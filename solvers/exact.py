"""The exact solver: the MILP on HiGHS."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..formulations.budget import Budget
from ..formulations.data.arrays import Floats
from ..formulations.errors import Infeasible, Skipped
from ..formulations.instance import Instance
from ..formulations.milp.completion import completed
from ..formulations.milp.terms import terms_limited_to, terms_within
from ..formulations.problem import Problem
from ..formulations.problems import problem_for
from ..formulations.solution import Solution
from ..heuristics.local_search import FIRST_EFFORT, is_searched, started_search
from .bracket import Bracket
from .mip.branching import BranchAndBound
from .mip.milp import Milp, milp_of

if TYPE_CHECKING:
    from pyomo.environ import ConcreteModel


def exact(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """The MILP on HiGHS, started from a short local search and rechecked in exact bytes."""
    problem = problem_for(instance, problem)
    milp, bracket = milp_within(problem, instance, budget), Bracket(instance, budget, problem)
    if is_searched(problem):
        with suppress(Infeasible):  # A user's search may break a rule.
            started_search(bracket, rng).improve(4 * FIRST_EFFORT)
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
    form = milp.form

    def checked(x: Floats) -> Solution:
        if len(form.broken_rows(x)) and completed(form, ~form.integer, x) is None:
            raise Infeasible("it breaks a constraint of the model")
        return milp.solution(x)

    BranchAndBound(milp._replace(solution=checked), bracket).run()
    if bracket.solution is None:
        raise Skipped("HiGHS found no solution within the time limit")
    return bracket.solution


def milp_within(problem: Problem, instance: Instance, budget: Budget) -> Milp:
    """Raises `Skipped` if it is too large for the time limit."""
    most_terms = terms_within(budget.seconds)
    if problem.own_bounds.milp:
        return problem.own_bounds.milp(instance, most_terms)
    with terms_limited_to(most_terms):
        return milp_of(problem, instance)
