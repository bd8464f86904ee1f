"""The LP relaxation of the MILP. Its bound is computed from HiGHS's duals, as docs/reference/proofs.md explains."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.data.arrays import Floats
from ..formulations.instance import Instance
from ..formulations.milp.highs import loaded, run
from ..formulations.milp.presolve import presolved, tightened_or_infeasible
from ..formulations.milp.standard_form import StandardForm, dual_bound
from ..formulations.problem import Problem
from ..formulations.problems import problem_for
from ..formulations.solution import Solution
from .bracket import Bracket
from .exact import milp_within

# The interior point method needs a few dozen, but may circle for ever where numbers lie far apart.
MOST_ITERATIONS = 500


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


def relax(form: StandardForm, budget: Budget) -> tuple[Floats, float]:
    """HiGHS's point, and a bound from its duals that holds however inexact or unfinished they are."""
    if not len(form.cost):
        return np.empty(0), form.offset
    relaxation = presolved(tightened_or_infeasible(form))
    form = relaxation.form
    highs, scale = loaded(form, relaxed=True)
    # Crossover would take twice as long as the solve, and without it presolve cannot restore the duals.
    for option, value in (("solver", "ipm"), ("run_crossover", "off"), ("presolve", "off")):
        highs.setOptionValue(option, value)
    highs.setOptionValue("ipm_iteration_limit", MOST_ITERATIONS)
    run(highs, budget)
    solution = highs.getSolution()
    x = relaxation.original(solution.col_value if solution.value_valid else np.clip(0, form.lower, form.upper))
    without_duals = dual_bound(form, np.zeros(len(form.row_lower)))
    if not solution.dual_valid:
        return x, without_duals
    return x, max(without_duals, dual_bound(form, np.nan_to_num(solution.row_dual) / scale))
