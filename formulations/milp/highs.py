"""Calling HiGHS, with its objective scaled, its gaps closed and Ctrl-C honoured.

`rising_bounds` branches around it where a model's numbers lie too far apart, as docs/reference/proofs.md explains.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any, NamedTuple

import highspy
import numpy as np

from ..budget import Budget
from ..data.arrays import Floats
from ..data.limits import cores
from ..errors import UNBOUNDED, InputError
from .presolve import cost_factor, presolved, tightened
from .standard_form import StandardForm

RELATIVE_GAP = 1e-7
# HiGHS's own: for a better objective, and for each variable's reduced cost. Its sums lose the share `SUMMING`.
OBJECTIVE_TOLERANCE, DUAL_TOLERANCE, SUMMING = 1e-6, 1e-7, 1e-14
# A cost so many times both the objective and the usual cost is right only to the share `PRIMAL_TOLERANCE`.
DOMINANT, PRIMAL_TOLERANCE = 1e3, 1e-6

Status = highspy.HighsModelStatus
MOST_NODES = 200


class Outcome(NamedTuple):
    """`bound` is a lower limit on the form's objective: infinite if it is infeasible, and -inf if unknown."""

    x: Floats | None
    bound: float
    finished: bool


def loaded(form: StandardForm, *, relaxed: bool = False, scaled: bool = True) -> tuple[Any, float]:
    """HiGHS with the form, and the factor by which its objective was multiplied."""
    scale = cost_factor(form) if scaled else 1.0
    matrix, lp = form.matrix, highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.offset_ = form.cost * scale, form.offset * scale
    lp.col_lower_, lp.col_upper_ = form.lower, form.upper
    lp.row_lower_, lp.row_upper_ = form.row_lower, form.row_upper
    lp.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    if not relaxed:
        lp.integrality_ = list(map(highspy.HighsVarType, form.integer.astype(int).tolist()))
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", (cores() + 1) // 2)  # Its own rule, but it would count all cores of the host.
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
    form: StandardForm,
    budget: Budget,
    *,
    start: Floats | None = None,
    on_solution: Callable[[Floats], None] = lambda x: None,
    on_bound: Callable[[float], None] = lambda bound: None,
    stop: Callable[[], bool] = lambda: False,
    absolute_gap: float | None = None,
    nodes: int | None = None,
) -> Outcome:
    """`start` needs a value for every integer variable: HiGHS would report the bounds of its search for the rest."""
    if not len(form.cost):
        feasible = not len(form.broken_rows(np.empty(0)))
        return Outcome(np.empty(0), form.offset, True) if feasible else Outcome(None, inf, True)
    relaxation = presolved(form)
    form = relaxation.form
    highs, scale = loaded(form)
    safe = _safe_bound(form, scale)
    highs.setOptionValue("mip_rel_gap", RELATIVE_GAP if absolute_gap is None else 0.0)
    highs.setOptionValue("mip_abs_gap", (absolute_gap or 0.0) * scale)
    if nodes is not None:
        highs.setOptionValue("mip_max_nodes", nodes)
        highs.setOptionValue("threads", 1)  # Where it stops must not depend on the process's cores.
    if start is not None:
        whole = np.flatnonzero(form.integer).astype(np.int32)
        shifted = (start - relaxation.origin).clip(form.lower, form.upper)
        highs.setSolution(len(whole), whole, shifted[whole])
    errors: list[BaseException] = []

    def guarded(action: Callable[[Any], None]) -> Callable[[Any], None]:
        def callback(event: Any) -> None:
            try:
                action(event.data_out)
            except BaseException as error:  # HiGHS would swallow it.
                errors.append(error)

        return callback

    highs.cbMipImprovingSolution.subscribe(guarded(lambda data: on_solution(relaxation.original(data.mip_solution))))
    highs.cbMipInterrupt.subscribe(guarded(lambda data: on_bound(safe(data.mip_dual_bound))))
    run(highs, budget, lambda: bool(errors) or stop())
    if errors:
        raise errors[0]

    status, info = highs.getModelStatus(), highs.getInfo()
    if status == Status.kUnboundedOrInfeasible and form.cost.any():
        feasibility = solve_mip(replace(form, cost=0 * form.cost), budget)
        if feasibility.bound == inf:
            status = Status.kInfeasible
        else:
            status = Status.kUnbounded if feasibility.finished else Status.kTimeLimit
    if status == Status.kInfeasible:
        return Outcome(None, inf, True)
    if status == Status.kUnbounded and relaxation.keeps_limits:
        raise InputError(UNBOUNDED)
    if status not in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt, Status.kSolutionLimit):
        return Outcome(None, -inf, True)  # The numbers were too much for it.
    found = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    x, optimal = relaxation.original(highs.getSolution().col_value) if found else None, status == Status.kOptimal
    if form.integer.any():
        # Before its search begins, HiGHS shows a bound of 0 that proves nothing.
        bound = info.mip_dual_bound if info.valid and info.mip_node_count >= 0 else -inf
    else:
        bound = info.objective_function_value if optimal else -inf
    return Outcome(x, safe(bound), optimal)


def _safe_bound(form: StandardForm, scale: float) -> Callable[[float], float]:
    """From HiGHS's bound to that less what its tolerances may hide, which matters only beside large costs."""
    costs = np.abs(form.cost[form.cost != 0]) * scale
    if len(costs) + (form.offset != 0) < 2:
        return lambda bound: bound / scale
    largest, usual = costs.max(), np.median(costs)
    in_sums = DUAL_TOLERANCE * len(costs) + SUMMING * (costs.sum() + abs(form.offset) * scale)

    def safe(bound: float) -> float:
        error = OBJECTIVE_TOLERANCE
        if largest > DOMINANT * max(abs(bound), usual):
            error += PRIMAL_TOLERANCE * largest
        if bound:  # No gap to an optimum of 0 could close otherwise.
            error += in_sums
        return (bound - error if error > RELATIVE_GAP / 100 * abs(bound) else bound) / scale

    return safe


def rising_bounds(
    form: StandardForm, solve: Callable[[StandardForm, float], Outcome], cutoff: Callable[[], float]
) -> Iterator[float]:
    """A lower bound after each solve, which is infinite if there is no solution. Stop asking once it is tight enough.

    `solve(node, elsewhere)` gets the form within narrower limits, and the bound that holds outside them. `cutoff()` is
    the cost of the best solution so far.
    """
    order = count()
    nodes, leaves = [(-inf, next(order), form.lower, form.upper)], inf

    def lowest() -> float:
        return min(leaves, nodes[0][0] if nodes else inf)

    for _ in range(MOST_NODES):
        if not nodes:
            return
        (bound, _, lower, upper), best = heappop(nodes), cutoff()
        node = tightened(replace(form, lower=lower, upper=upper), best)
        outcome = Outcome(None, inf, True) if node.is_empty else solve(node, lowest())
        bound = max(bound, outcome.bound)
        if bound == inf:
            parts = []
        elif cutoff() < best:  # The better solution may rule out more, so the node is tried again as it is.
            parts = [(node.lower, node.upper)]
        else:
            parts = _split(node, outcome.x)
        for part in parts:
            heappush(nodes, (bound, next(order), *part))
        leaves = leaves if parts else min(leaves, bound)
        yield lowest()
        if not outcome.finished:
            return


def _split(form: StandardForm, x: Floats | None) -> list[tuple[Floats, Floats]]:
    """The limits with one integer at, below and above its value: the heaviest in a broken row, or else in the cost."""
    free = np.flatnonzero(form.integer & (form.lower < form.upper))
    if not len(free):
        return []
    x = form.rounded(np.zeros(len(form.cost)) if x is None else x)
    weights = (abs(rows).sum(axis=0) for rows in (form.matrix, form.cost[None], form.matrix[form.broken_rows(x)]))
    column = free[np.lexsort([weight[free] for weight in weights])[-1]]
    parts, value = [], x[column]
    for least, most in ((value, value), (form.lower[column], value - 1), (value + 1, form.upper[column])):
        if least <= most:
            parts.append((form.lower.copy(), form.upper.copy()))
            parts[-1][0][column], parts[-1][1][column] = least, most
    return parts
