"""A standard form in numbers that suit a solver's absolute tolerances: narrower limits, no big M, and scaled.

No solution is lost. Each step is rounded outwards, and what stays too small is relaxed.
"""

from dataclasses import replace
from math import fsum, inf
from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..data.arrays import Bools, Floats
from ..errors import NO_SOLUTION, Infeasible
from .standard_form import (
    EPSILON,
    ROUNDING,
    StandardForm,
    is_inexact,
    remainder,
    rounding_of_a_sum,
    row_maxima,
    row_of_each_entry,
    row_sums,
    rows_with,
)

ROUNDS = 10
# A bound allows for so many times the rounding that the scorer allows for.
SAFETY = 4
# A coefficient counts as a big M from so many times what its row needs.
BIG = 16
# A row that floats would blur is scaled to this largest entry. Any solver takes one below `READ_ENTRY` for 0, and
# HiGHS's search goes wrong below `TRUSTED_ENTRY`.
LARGEST_ENTRY, READ_ENTRY, TRUSTED_ENTRY = 2.0**10, 2e-9, 1e-4
# The largest gain is scaled to `LARGEST_GAIN`, unless that would take a penalty past `LARGEST_COST`.
LARGEST_GAIN, LARGEST_COST, TRUSTED_COST = 1e6, 1e12, 1e-5
# An integer that takes more steps than this to matter in any row is taken as continuous.
MOST_STEPS = 1e4
LARGEST_LIMIT, FINEST = 1e12, 2.0**-20


def tightened(form: StandardForm, cutoff: float = inf) -> StandardForm:
    """With the limits that the rows imply for each solution which costs at most `cutoff`.

    If there is no such solution, the form may end empty.
    """
    rows, limit = _sides(form)
    if cutoff < inf:
        most = cutoff - form.offset + ROUNDING * abs(cutoff) + 4 * EPSILON * abs(form.offset)
        cost = scipy.sparse.csr_array(form.cost[None].astype(float))
        rows, limit = scipy.sparse.vstack((rows, cost), "csr"), np.append(limit, most)
    rows = rows[limit < inf]
    rows.eliminate_zeros()
    limit, row, column, rising = limit[limit < inf], row_of_each_entry(rows), rows.indices, rows.data > 0
    share = SAFETY * rounding_of_a_sum(np.diff(rows.indptr))[row]
    for _ in range(ROUNDS):
        start, unbounded = _ends(form, rows, highest=False)
        room, error = remainder(rows, limit, start)
        # Each variable may take all the room that is left where the others are at their best for the row.
        step = (room + SAFETY * error)[row] / rows.data
        margin = share * (np.abs(step) + np.abs(start) * ~form.integer[column])
        margin[(error[row] == 0) & (np.floor(step) == step)] = 0
        known = row_sums(rows, unbounded)[row] == unbounded
        lower, upper = form.lower.copy(), form.upper.copy()
        for ends, tighter, side, sign in ((upper, np.minimum, rising, 1), (lower, np.maximum, ~rising, -1)):
            move = sign * step + margin
            move = np.where(form.integer[column], np.floor(move), move)
            tighter.at(ends, column[known & side], (start + sign * move)[known & side])
        width = form.upper - form.lower
        narrowed = (upper - lower < 0.9 * width) | (np.isinf(width) & ((lower > form.lower) | (upper < form.upper)))
        form = replace(form, lower=lower, upper=upper)
        if not narrowed.any() or form.is_empty:
            break
    return form


def tightened_or_infeasible(form: StandardForm) -> StandardForm:
    if (form := tightened(form)).is_empty:
        raise Infeasible(NO_SOLUTION)
    return form


def without_big_ms(form: StandardForm) -> StandardForm:
    """Each integer's coefficient is cut to the most by which its row can be broken, and idle limits are dropped.

    With x at most 4, `x ≤ 10¹⁰ · on` becomes `x ≤ 4 · on`. A solver takes an `on` of 10⁻⁶ for 0.
    """
    rows, limit = _sides(form)
    end, unbounded = _ends(form, rows, highest=True)
    room, error = remainder(rows, limit, end)
    excess = np.where(rows_with(rows, unbounded), inf, -room - SAFETY * error)
    above, below = np.split(np.where(limit < inf, excess, 0), 2)
    upper, lower = np.where(above > 0, form.row_upper, inf), np.where(below > 0, form.row_lower, -inf)

    matrix, row = form.matrix.copy(), row_of_each_entry(form.matrix)
    needed = np.where((above > 0) == (below > 0), inf, np.maximum(above, below))[row]
    big = form.integer[matrix.indices] & (np.abs(matrix.data) > BIG * needed)
    matrix.data[big] = np.copysign(needed, matrix.data)[big]
    changed = rows_with(matrix, big)
    terms = np.append(matrix.data, -matrix.data) * end
    (most, least), size = np.split(row_sums(rows, terms), 2), np.split(row_sums(rows, np.abs(terms)), 2)
    upper = np.where(changed & (above > 0), most - above + ROUNDING * size[0], upper)
    lower = np.where(changed & (below > 0), below - least - ROUNDING * size[1], lower)
    return replace(form, matrix=matrix, row_lower=lower, row_upper=upper)


def _sides(form: StandardForm) -> tuple["scipy.sparse.csr_array", Floats]:
    """Each row twice, so that every limit is an upper one."""
    return scipy.sparse.vstack((form.matrix, -form.matrix), "csr"), np.append(form.row_upper, -form.row_lower)


def _ends(form: StandardForm, rows: "scipy.sparse.csr_array", *, highest: bool) -> tuple[Floats, Bools]:
    """For each entry: the limit of its variable at which it is highest or lowest, or 0; and whether there is none."""
    end = np.where((rows.data > 0) == highest, form.upper[rows.indices], form.lower[rows.indices])
    return np.where(np.isinf(end), 0.0, end), np.isinf(end)


class Presolved(NamedTuple):
    """A relaxation whose variables are (x − origin) / unit. With `keeps_limits`, it is unbounded only if x is."""

    form: StandardForm
    origin: Floats
    unit: Floats
    keeps_limits: bool

    def original(self, x: Any) -> Floats:
        return self.origin + self.unit * x


def presolved(form: StandardForm) -> Presolved:
    """Every solution of the form is one of this relaxation, and costs no less than it does there."""
    origin = np.clip(0.0, form.lower, form.upper)
    form = without_big_ms(_shifted_to(origin, form))
    size, weight = np.abs(form.matrix.data), np.zeros(len(origin))
    np.maximum.at(weight, form.matrix.indices, size / row_maxima(form.matrix, size)[row_of_each_entry(form.matrix)])
    fine = (weight * MOST_STEPS < 1) & (form.upper - form.lower > MOST_STEPS) & (weight > 0)
    result, unit = scaled(replace(form, integer=form.integer & ~fine), TRUSTED_ENTRY)
    lower = np.where(result.row_lower < -LARGEST_LIMIT, -inf, np.minimum(result.row_lower, LARGEST_LIMIT))
    upper = np.where(result.row_upper > LARGEST_LIMIT, inf, np.maximum(result.row_upper, -LARGEST_LIMIT))
    keeps_limits = np.isinf([lower, upper]).sum() == np.isinf([form.row_lower, form.row_upper]).sum()
    # A cost that the solver would overlook counts at its best, where it has one.
    cost = result.cost.astype(float)
    tiny = np.abs(cost) * cost_factor(result) < TRUSTED_COST
    offset = result.offset + float(cost[tiny] @ result.cheapest(cost)[tiny])
    result = replace(result, cost=cost * ~tiny, offset=offset, row_lower=lower, row_upper=upper)
    return Presolved(result, origin, unit, keeps_limits)


def cost_factor(form: StandardForm) -> float:
    size = np.abs(form.cost.astype(float))
    # A cost on a variable that may be negative can improve the objective too.
    gain = size[(form.cost < 0) | (form.lower < 0)].max(initial=0) or size.max(initial=0)
    return min(LARGEST_GAIN / gain, LARGEST_COST / size.max()) if gain else 1.0


def scaled(form: StandardForm, smallest: float = READ_ENTRY) -> tuple[StandardForm, Floats]:
    """The form in other units, and the factor on each of its variables. Only the rows that floats blur are scaled."""
    matrix, row, unit = form.matrix.copy(), row_of_each_entry(form.matrix), _units(form)
    values = matrix.data * unit[matrix.indices]
    largest = row_maxima(matrix, abs(values))
    factor = np.where(rows_with(matrix, is_inexact(values)), _power_to(LARGEST_ENTRY, largest), 1)
    values, lower, upper = values * factor[row], form.lower / unit, form.upper / unit
    # An entry that is too small goes into the row's limits instead, which keeps every bound valid.
    tiny = np.flatnonzero((values != 0) & (np.abs(values) < smallest))
    ends = values[tiny] * [lower[matrix.indices[tiny]], upper[matrix.indices[tiny]]]
    least, most = (np.bincount(row[tiny], end, len(factor)) for end in (ends.min(axis=0), ends.max(axis=0)))
    values[tiny] = 0
    matrix.data = values
    matrix.eliminate_zeros()
    limits = form.row_lower * factor - most, form.row_upper * factor - least
    return StandardForm(form.cost * unit, form.offset, form.sign, lower, upper, form.integer, matrix, *limits), unit


def _shifted_to(origin: Floats, form: StandardForm) -> StandardForm:
    """With each variable counted from its origin. Those that are fixed leave the rows and the cost."""
    free, matrix, paid = form.lower < form.upper, form.matrix.copy(), form.cost * origin
    above, error = remainder(matrix, form.row_upper, origin[matrix.indices])
    below, error_below = remainder(matrix, form.row_lower, origin[matrix.indices])
    row_lower, row_upper = below - SAFETY * error_below, above + SAFETY * error
    matrix.data *= free[matrix.indices]
    matrix.eliminate_zeros()
    # An empty row has no scale of its own, so one that is broken is broken by 1.
    empty = np.diff(matrix.indptr) == 0
    row_lower[empty] = np.where(row_lower[empty] > 0, 1, -inf)
    row_upper[empty] = np.where(row_upper[empty] < 0, -1, inf)
    offset = fsum((form.offset, *paid[paid != 0])) - float(np.abs(paid) @ np.where(form.integer, EPSILON, ROUNDING))
    columns = form.lower - origin, form.upper - origin, form.integer
    return StandardForm(form.cost * free, offset, form.sign, *columns, matrix, row_lower, row_upper)


def _units(form: StandardForm) -> Floats:
    """Integer variables and shares keep their units, which pass along the rows to the other variables.

    One that they never reach goes by the limits of its rows, or else by its own. A unit is at most its variable's
    range, and at least the share `FINEST` of it. Without a range, it is the largest that a row calls for.
    """
    matrix, size, row = form.matrix, np.abs(form.matrix.data), row_of_each_entry(form.matrix)
    unit = (form.integer | ((form.lower == 0) & (form.upper == 1))).astype(float)
    row_limit = np.abs(np.nan_to_num((form.row_lower, form.row_upper), posinf=0, neginf=0)).max(axis=0)
    own = (form.magnitude > 0) / _power_to(1.0, form.magnitude)
    ranged = np.isfinite(form.upper - form.lower) & (own > 0)
    least, most = np.where(ranged, FINEST * own, 0), np.where(ranged, own, inf)

    def beside(row_size: Floats) -> Floats:
        known = row_size[row] * size > 0
        smallest, largest, wanted = np.full(len(unit), inf), np.zeros(len(unit)), row_size[row][known] / size[known]
        np.minimum.at(smallest, matrix.indices[known], wanted)
        np.maximum.at(largest, matrix.indices[known], wanted)
        return (largest > 0) / _power_to(1.0, np.where(ranged & (largest > 0), smallest, largest))

    while not unit.all():
        guesses = beside(row_maxima(matrix, size * unit[matrix.indices])), beside(row_limit), own, np.ones(len(unit))
        guess = next(guess for guess in guesses if guess[unit == 0].any())
        unit = np.where(unit > 0, unit, guess.clip(least, most) * (guess > 0))
    return unit


def _power_to(target: float, size: Floats) -> Floats:
    """The power of two that takes each size near the target. It changes no digit."""
    return np.where(size > 0, 2.0 ** -np.round(np.log2(np.where(size > 0, size, 1) / target)), 1.0)
