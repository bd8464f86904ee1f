"""Narrower limits and smaller coefficients that lose no solution. Each step is rounded outwards."""

from dataclasses import replace
from math import inf

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..data.arrays import Bools, Floats
from ..errors import NO_SOLUTION, Infeasible
from .standard_form import (
    EPSILON,
    ROUNDING,
    StandardForm,
    remainder,
    rounding_of_a_sum,
    row_of_each_entry,
    row_sums,
    rows_with,
)

ROUNDS = 10
# A bound allows for so many times the rounding that the scorer allows for.
SAFETY = 4
# A coefficient counts as a big M from so many times what its row needs.
BIG = 16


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
        start, endless = _ends(form, rows, highest=False)
        room, doubt = remainder(rows, limit, start)
        # Each variable may take all the room that is left where the others are at their best for the row.
        step = (room + SAFETY * doubt)[row] / rows.data
        margin = share * (np.abs(step) + np.abs(start) * ~form.integer[column])
        margin[(doubt[row] == 0) & (np.floor(step) == step)] = 0
        known = row_sums(rows, endless)[row] == endless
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
    end, endless = _ends(form, rows, highest=True)
    room, doubt = remainder(rows, limit, end)
    excess = np.where(rows_with(rows, endless), inf, -room - SAFETY * doubt)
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
