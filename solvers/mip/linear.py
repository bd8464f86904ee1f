"""The LP relaxation of a standard form. Its bound is computed from HiGHS's duals, not read from its objective.

For any duals y, the objective is y · Ax + (c − yA) · x, and each term is limited by its row's or its variable's bounds.
Inexact or unfinished duals therefore give a weaker bound, never a wrong one.
"""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Floats
from ...formulations.milp.highs import loaded, run
from ...formulations.milp.presolve import tightened_or_infeasible
from ...formulations.milp.scaling import tamed
from ...formulations.milp.standard_form import ROUNDING, StandardForm

# The interior point method needs a few dozen, but may circle for ever where numbers lie far apart.
MOST_ITERATIONS = 500


def relax(form: StandardForm, budget: Budget) -> tuple[Floats, float]:
    """HiGHS's point, and a bound from its duals that holds however inexact or unfinished they are."""
    if not len(form.cost):
        return np.empty(0), form.offset
    tame = tamed(tightened_or_infeasible(form))
    form = tame.form
    highs, scale = loaded(form, relaxed=True)
    # Crossover would take twice as long as the solve, and without it presolve cannot restore the duals.
    for option, value in (("solver", "ipm"), ("run_crossover", "off"), ("presolve", "off")):
        highs.setOptionValue(option, value)
    highs.setOptionValue("ipm_iteration_limit", MOST_ITERATIONS)
    run(highs, budget)
    solution = highs.getSolution()
    x = tame.original(solution.col_value if solution.value_valid else np.clip(0, form.lower, form.upper))
    without_duals = dual_bound(form, np.zeros(len(form.row_lower)))
    if not solution.dual_valid:
        return x, without_duals
    return x, max(without_duals, dual_bound(form, np.nan_to_num(solution.row_dual) / scale))


def dual_bound(form: StandardForm, dual: Floats) -> float:
    """For any duals y: cost · x ≥ y · (A x) + (cost − y A) · x, and each term is least at one of its limits."""
    limit = np.where(dual > 0, form.row_lower, form.row_upper)
    dual, limit = np.where(np.isfinite(limit), (dual, limit), 0.0)
    reduced = form.cost - form.matrix.T @ dual
    x = form.cheapest(reduced)
    if not np.isfinite(x).all():
        return -np.inf
    magnitude = (
        np.abs(dual) @ (np.abs(limit) + abs(form.matrix) @ np.maximum(form.reach, 1)) + np.abs(form.cost * x).sum()
    )
    return float(form.offset + dual @ limit + reduced @ x - ROUNDING * magnitude)
