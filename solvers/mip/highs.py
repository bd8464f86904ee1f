"""One call of HiGHS, with its objective scaled, its gaps closed and Ctrl-C honoured."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import inf
from typing import Any, NamedTuple

import highspy
import numpy as np

from ...formulations.arrays import Floats
from ...formulations.budget import Budget
from .program import Program

# HiGHS's tolerances are absolute, so the largest coefficient that can improve the objective is scaled to this.
LARGEST_COST = 1e6
# A larger penalty would count as infinite. Lowering it keeps every bound valid.
LARGEST_PENALTY = 1e15
RELATIVE_GAP = 1e-7

Status = highspy.HighsModelStatus


class Outcome(NamedTuple):
    """`bound` is a lower limit on the program's objective: infinite if it is infeasible, and -inf if unknown."""

    x: Floats | None
    bound: float
    finished: bool


def loaded(program: Program, *, relaxed: bool = False, scaled: bool = True) -> tuple[Any, float]:
    """HiGHS with the program's ordinary rows, and the factor by which its objective was multiplied."""
    cost = np.array(program.cost, float)
    scale = LARGEST_COST / (-cost.min(initial=0) or cost.max(initial=0) or LARGEST_COST) if scaled else 1.0
    matrix, lp = program.matrix(), highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.offset_ = np.minimum(cost * scale, LARGEST_PENALTY if scaled else inf), program.offset * scale
    lp.col_lower_, lp.col_upper_ = program.lower, program.upper
    lp.row_lower_, lp.row_upper_ = program.row_lower, program.row_upper
    lp.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    if not relaxed:
        lp.integrality_ = [highspy.HighsVarType(int(whole)) for whole in program.integer]
    highs = highspy.Highs()
    highs.silent()
    if highs.passModel(lp) == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model; a coefficient of 1e15 or more is the usual cause")
    return highs, scale


def run(highs: Any, budget: Budget, stop: Callable[[], bool] = lambda: False) -> None:
    """Solve on a new thread. Ctrl-C then reaches Python, and HiGHS's thread count is not tied to earlier solves."""
    cancelled = False

    def poll(event: Any) -> None:
        event.interrupt(cancelled or stop())

    def solve() -> None:
        highs.run()
        highs.resetThreadScheduler(False)

    for callback in (highs.cbMipInterrupt, highs.cbSimplexInterrupt, highs.cbIpmInterrupt):
        callback.subscribe(poll)
    highs.setOptionValue("time_limit", budget.remaining())
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(solve).result()
        finally:
            cancelled = True


def solve_mip(
    program: Program,
    budget: Budget,
    *,
    start: Floats | None = None,
    on_solution: Callable[[Floats], None] = lambda x: None,
    on_bound: Callable[[float], None] = lambda bound: None,
    stop: Callable[[], bool] = lambda: False,
    absolute_gap: float | None = None,
) -> Outcome:
    """`start` needs a value for every integer variable: HiGHS would report the bounds of its search for the rest."""
    if not program.cost:
        feasible = all(low <= 0 <= high for low, high in zip(program.row_lower, program.row_upper, strict=True))
        return Outcome(np.empty(0), program.offset, True) if feasible else Outcome(None, inf, True)
    highs, scale = loaded(program)
    highs.setOptionValue("mip_rel_gap", RELATIVE_GAP if absolute_gap is None else 0.0)
    highs.setOptionValue("mip_abs_gap", (absolute_gap or 0.0) * scale)
    if start is not None:
        whole = np.flatnonzero(program.integer).astype(np.int32)
        highs.setSolution(len(whole), whole, start[whole])
    errors: list[BaseException] = []

    def guarded(action: Callable[[Any], None]) -> Callable[[Any], None]:
        def callback(event: Any) -> None:
            try:
                action(event.data_out)
            except Exception as error:  # HiGHS would swallow it.
                errors.append(error)

        return callback

    highs.cbMipImprovingSolution.subscribe(guarded(lambda data: on_solution(np.array(data.mip_solution))))
    highs.cbMipInterrupt.subscribe(guarded(lambda data: on_bound(data.mip_dual_bound / scale)))
    run(highs, budget, lambda: bool(errors) or stop())
    if errors:
        raise errors[0]

    status, info = highs.getModelStatus(), highs.getInfo()
    if status == Status.kInfeasible:
        return Outcome(None, inf, True)
    if status not in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt):
        raise RuntimeError(f"HiGHS ended with the status {highs.modelStatusToString(status)!r}")
    found = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    x = np.array(highs.getSolution().col_value) if found else None
    # Before its search begins, HiGHS shows a bound of 0 that proves nothing.
    bound = info.mip_dual_bound / scale if info.valid and info.mip_node_count >= 0 else -inf
    return Outcome(x, bound, status == Status.kOptimal)
