"""The linear relaxation of a program."""

import numpy as np

from ...formulations.arrays import Floats
from ...formulations.budget import Budget
from .highs import loaded, run
from .program import Program


def relax(program: Program, budget: Budget) -> tuple[Floats, float]:
    """HiGHS's point, and a bound from its duals that holds however inexact or unfinished they are."""
    if not program.cost:
        return np.empty(0), program.offset
    program = program.copy()
    for row in program.knapsacks:
        largest = max(row.weights)
        program.add_row(row.columns, [weight / largest for weight in row.weights], row.capacity / largest)
    highs, scale = loaded(program, relaxed=True)
    # Crossover would take twice as long as the solve, and without it presolve cannot restore the duals.
    for option, value in (("solver", "ipm"), ("run_crossover", "off"), ("presolve", "off")):
        highs.setOptionValue(option, value)
    run(highs, budget)
    solution = highs.getSolution()
    x = np.array(solution.col_value if solution.value_valid else program.lower, float)
    unpriced = dual_bound(program, np.zeros(len(program.row_lower)))
    if not solution.dual_valid:
        return x, unpriced
    return x, max(unpriced, dual_bound(program, np.nan_to_num(solution.row_dual) / scale))


def dual_bound(program: Program, dual: Floats) -> float:
    """For any duals y: cost · x ≥ y · (A x) + (cost − y A) · x, and each term is least at one of its limits."""
    limit = np.where(dual > 0, program.row_lower, program.row_upper)
    dual, limit = np.where(np.isfinite(limit), (dual, limit), 0.0)
    matrix, cost = program.matrix(), np.array(program.cost, float)
    reduced = cost - matrix.T @ dual
    least = np.minimum(reduced * program.lower, reduced * program.upper)
    magnitude = np.abs(dual) @ (np.abs(limit) + abs(matrix).sum(axis=1)) + np.abs(cost[least != 0]).sum()
    return float(program.offset + dual @ limit + least.sum() - 1e-13 * magnitude)
