"""The LP relaxation of a standard form. Its bound is computed from HiGHS's duals, not read from its objective.

For any duals y, the objective is y · Ax + (c − yA) · x, and each term is limited by its row's or its variable's bounds.
Inexact or unfinished duals therefore give a weaker bound, never a wrong one.
"""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Floats
from ...formulations.errors import NO_SOLUTION, Infeasible
from ...formulations.milp.highs import loaded, run
from ...formulations.milp.presolve import tightened
from ...formulations.milp.scaling import tamed
from ...formulations.milp.standard_form import ROUNDING, StandardForm


def relax(form: StandardForm, budget: Budget) -> tuple[Floats, float]:
    """HiGHS's point, and a bound from its duals that holds however inexact or unfinished they are."""
    if not len(form.cost):
        return np.empty(0), form.offset
    narrow = tightened(form)
    if (narrow.lower > narrow.upper).any():
        raise Infeasible(NO_SOLUTION)
    tame = tamed(narrow)
    form = tame.form
    highs, scale = loaded(form, relaxed=True)
    # Crossover would take twice as long as the solve, and without it presolve cannot restore the duals.
    for option, value in (("solver", "ipm"), ("run_crossover", "off"), ("presolve", "off")):
        highs.setOptionValue(option, value)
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
    x = np.select([reduced > 0, reduced < 0], [form.lower, form.upper])
    if not np.isfinite(x).all():
        return -np.inf
    reach = np.abs(np.nan_to_num((form.lower, form.upper), posinf=0, neginf=0)).max(axis=0)
    magnitude = np.abs(dual) @ (np.abs(limit) + abs(form.matrix) @ np.maximum(reach, 1)) + np.abs(form.cost * x).sum()
    return float(form.offset + dual @ limit + reduced @ x - ROUNDING * magnitude)
