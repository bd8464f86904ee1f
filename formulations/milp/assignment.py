"""The best choice of at most one option for each demand, under further rows: a generalised assignment problem.

It is NP-hard, so a large one is rounded from its LP relaxation. Effort is counted in nodes, and the answer repeats.
"""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..budget import NO_LIMIT, Budget
from ..data.arrays import Bools, Floats, Ints
from .completion import CONTINUOUS, completed, parts_of
from .highs import RELATIVE_GAP, Outcome, Status, loaded, run, solve_mip
from .presolve import presolved, tightened
from .standard_form import StandardForm, dual_bound

# These settle what a solution scores, so unlike a solver's tuning they are not parameters.
EXACT_OPTIONS = 30  # Up to so many are searched to the end.
CORE = 500  # HiGHS decides so many demands, at its root. If they are all, it takes up to
PARTS, WORK = 16, 400_000  # so many independent parts in turn, each for so many nodes times variables.
ATTEMPTS, CLEARANCE = 3, 1e-5  # A row that HiGHS's tolerances broke is narrowed by this share of its largest entry.


class Assigned(NamedTuple):
    """No assignment costs over `gap` less than the point `x`."""

    x: Floats
    gap: float


def assigned(form: StandardForm, own: Bools, x: Floats, options: Ints, demand: Ints) -> Assigned | None:
    """`x` with the best values found for the columns `options` and `own`, or None if none were found.

    `demand` is that of each option, in rising order. `x` takes one option of each, and stays unless it is beaten.
    """
    undecided = np.isin(demand, demand[_could_gain(form, x, options, demand)])
    options, demand = options[undecided], np.unique(demand[undecided], return_inverse=True)[1]
    once = scipy.sparse.csr_array((np.ones(len(options)), (demand, options)), (demand.max(initial=-1) + 1, len(x)))
    form, free = replace(form, offset=0, sign=1).with_matrix(once, 1), own.copy()
    free[options] = True
    points = [completed(form, own, x)] if np.array_equal(form.rounded(x)[options], x[options]) else []
    part = form.with_fixed(free, x)
    roundings, bound = _roundings(part, np.flatnonzero(~own[free]), demand) if len(options) else ([], inf)
    for values in roundings:
        point = x.copy()
        point[free] = values
        points.append(completed(form, own, point))  # This checks the rows without HiGHS's tolerances.
    best = _cheapest(form, points, bound)
    if 0 < len(options) <= EXACT_OPTIONS and (best is None or best.gap):
        return _cheapest(form, [*points, completed(form, free, x)], inf)
    return best


def _cheapest(form: StandardForm, points: list[Floats | None], bound: float) -> Assigned | None:
    if (best := min((x for x in points if x is not None), key=form.value, default=None)) is None:
        return None
    gap = form.value(best) - bound
    return Assigned(best, gap if gap > 2 * RELATIVE_GAP * abs(bound) or bound == -inf else 0.0)


def _could_gain(form: StandardForm, x: Floats, options: Ints, demand: Ints) -> Bools:
    """Whether to change each option's value in `x` may lower the cost, or help to keep a row or a limit."""
    cost, taken = scipy.sparse.csr_array(form.cost[None]), x[options] > 0
    sides = scipy.sparse.vstack((cost, form.matrix[form.row_upper < inf], -form.matrix[form.row_lower > -inf]), "csc")
    # Each option takes the place of the one that its demand has, and that one gives way to none.
    change = sides[:, options].multiply(~taken) - sides[:, options[taken][np.searchsorted(demand[taken], demand)]]
    return ((change < 0).sum(axis=0) > 0) | (form.lower[options] > 0) | (form.upper[options] < 1)


def _roundings(form: StandardForm, options: Ints, demand: Ints) -> tuple[list[Floats], float]:
    """Points that may keep the rows, and a lower bound. The last rows are the demands' own."""
    form, points, core = tightened(form), [], CORE
    bound = dual_bound(form, np.zeros(len(form.row_lower)))
    for attempt in range(ATTEMPTS):
        if form.is_empty or not (relaxed := _relaxed(form, options, demand)):
            break
        x, regret = relaxed
        points.append(form.rounded(np.where(form.integer, np.floor(x + CLEARANCE), x)))
        free = np.ones(len(x), bool)
        free[options] = (regret < 0)[demand] | np.isin(demand, np.argsort(regret, kind="stable")[:core])
        outcome = (
            _by_parts(form) if free.all() else solve_mip(form.with_fixed(free, points[-1]), Budget(NO_LIMIT), nodes=1)
        )
        if not attempt:  # The later ones may have narrower rows.
            bound = outcome.bound if free.all() and outcome.x is not None else form.value(x)
        if outcome.x is None:
            core *= 4
            continue
        x[free] = outcome.x
        points.append(form.rounded(x))
        if not len(broken := form.broken_rows(points[-1], CONTINUOUS)):
            break
        margin = np.zeros(len(form.row_lower))
        margin[broken] = CLEARANCE * abs(form.matrix[broken]).max(axis=1).toarray().ravel()
        form = replace(form, row_lower=form.row_lower + margin, row_upper=form.row_upper - margin)
    return points, bound


def _by_parts(form: StandardForm) -> Outcome:
    """In one search, the nodes that each slot needs would multiply."""
    x, bound, part = np.zeros(len(form.cost)), form.offset, parts_of(form)[: len(form.cost)] % PARTS
    for free in part == np.unique(part)[:, None]:
        outcome = solve_mip(
            replace(form.with_fixed(free, 0 * x), offset=0), Budget(NO_LIMIT), nodes=1 + WORK // int(free.sum())
        )
        if outcome.x is None:
            return outcome
        x[free], bound = outcome.x, bound + outcome.bound
    return Outcome(x, bound, True)


def _relaxed(form: StandardForm, options: Ints, demand: Ints) -> tuple[Floats, Floats] | None:
    """A best vertex of the LP, and what each demand loses there by its next best choice, or -1 if it is split."""
    relaxation = presolved(form)
    highs, _ = loaded(relaxation.form, relaxed=True)
    highs.setOptionValue("presolve", "off")  # It takes several times as long as the solve.
    run(highs, Budget(NO_LIMIT))
    if highs.getModelStatus() != Status.kOptimal:
        return None
    solution, first = highs.getSolution(), np.flatnonzero(np.diff(demand, prepend=-1))
    x = relaxation.original(solution.col_value)
    # What each option costs at the duals of all rows but its demand's.
    net = np.array(solution.col_dual)[options] + np.array(solution.row_dual)[-len(first) :][demand]
    loss = np.where(x[options] > 0.5, -net, net - np.add.reduceat(net * x[options], first)[demand]).clip(0)
    loss[(form.lower == form.upper)[options]] = inf
    loss[np.abs(x - x.round())[options] > CLEARANCE] = -1
    return x, np.minimum.reduceat(loss, first)
