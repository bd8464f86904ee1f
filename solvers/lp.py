"""The solver that relaxes the MILP."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.problems import problem_for
from ..formulations.solution import Solution
from .bracket import Bracket
from .exact import milp_within
from .mip.linear import relax


def lp(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """The LP relaxation's bound, and its solution rounded to fit."""
    problem = problem_for(instance, problem)
    milp, bracket = milp_within(problem, instance, budget), Bracket(instance, budget, problem)
    x, bound = relax(milp.form, budget.share(0.9))
    bracket.prove(milp.form.sign * bound)
    if problem.own_bounds.loose:
        bracket.prove(problem.own_bounds.loose(instance))
    if problem.own_bounds.round:
        problem.own_bounds.round(bracket, rng, milp, x)
    return bracket.solution
