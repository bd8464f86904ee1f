"""The best values for some variables of a standard form, with all others fixed."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..budget import NO_LIMIT, Budget
from ..data.arrays import Bools, Floats, Ints
from ..errors import InputError
from .highs import RELATIVE_GAP, Outcome, solve_mip
from .rational import TooHard, solve_exactly
from .refinement import rising_bounds
from .standard_form import StandardForm

# Fractions are slow. They come first up to the one number of variables and rows, and as a last resort up to the other.
FEW, MOST = 24, 200
MOST_PARTS = 100
# HiGHS's values may break a row by this share of its continuous terms, and miss the least cost by this much.
CONTINUOUS, NEGLIGIBLE = 1e-8, 1e-10
UNRELIABLE = (
    "the best values of the rule's own variables cannot be found reliably, since its numbers lie too far apart; "
    "make each big M and each penalty as small as it can be, and give the variables limits"
)


def completed(form: StandardForm, free: Bools, x: Floats) -> Floats | None:
    """`x` with the best values for the free variables, or None if no values meet all rows."""
    if len(_broken_by_the_fixed(form, free, x)):
        return None
    part, x = replace(form.with_fixed(free, x), offset=0.0, sign=1), x.copy()
    if part.is_empty or (best := _best(part) if free.any() else np.empty(0)) is None:
        return None
    x[free] = best
    return x


def broken_row(form: StandardForm, free: Bools, x: Floats) -> tuple[int, float, int]:
    """Where there is no completion: the row to blame, by how much it is broken, and how many more are known to be."""
    if len(settled := _broken_by_the_fixed(form, free, x)):
        row = settled[0]
        (activity,) = form.matrix[[row]] @ x
        return row, max(activity - form.row_upper[row], form.row_lower[row] - activity), len(settled) - 1
    # Rows that define one variable from the decisions come first, so that the blame falls on a limit.
    defining = ((form.matrix != 0) @ free.astype(int) == 1) & (np.diff(form.matrix.indptr) > 1)
    order = np.lexsort((form.row_lower < form.row_upper, ~defining))

    def first(count: int) -> StandardForm:
        rows = order[:count]
        lower, upper = form.row_lower[rows], form.row_upper[rows]
        return StandardForm(0 * form.cost, 0, 1, form.lower, form.upper, form.integer, form.matrix[rows], lower, upper)

    at = bisect_left(range(len(order) - 1), True, key=lambda at: completed(first(at + 1), free, x) is None)
    loose = first(at + 1).elastic(np.arange(at + 1) == at, np.ones(at + 1))
    added = np.ones(len(loose.cost) - len(x), bool)
    least = completed(loose, np.append(free, added), np.append(x, added))
    return order[at], inf if least is None else least[len(x) :].sum(), 0


def _broken_by_the_fixed(form: StandardForm, free: Bools, x: Floats) -> Ints:
    """The broken rows that have no free variable to mend them."""
    broken = form.broken_rows(x * ~free)
    return broken[abs(form.matrix[broken]) @ free == 0]


def _best(form: StandardForm) -> Floats | None:
    """Variables that share no rows are solved apart, so that most parts are small enough for fractions."""
    entries = (form.matrix != 0).astype(float)
    nodes = scipy.sparse.bmat([[None, entries.T], [entries, None]])  # The variables, and then the rows.
    _, part = scipy.sparse.csgraph.connected_components(nodes, directed=False)
    small = np.flatnonzero(np.bincount(part) <= FEW)[:MOST_PARTS]
    x, part = np.zeros(len(form.cost)), np.where(np.isin(part, small), part, -1)[: len(form.cost)]
    for at in np.unique(part):
        if (best := _best_of_a_part(form.with_fixed(part == at, 0 * x))) is None:
            return None
        x[part == at] = best
    return x


def _best_of_a_part(form: StandardForm) -> Floats | None:
    size = sum(form.matrix.shape)
    methods = [solve_exactly, _by_highs] if size <= FEW else [_by_highs, solve_exactly] if size <= MOST else [_by_highs]
    for method in methods:
        with suppress(TooHard):
            return method(form)
    raise InputError(UNRELIABLE)


def _by_highs(form: StandardForm) -> Floats | None:
    """Raises `TooHard` unless it finds values that meet the rows and its bound."""
    best, least = None, inf

    def solve(node: StandardForm, _: float) -> Outcome:
        nonlocal best, least
        outcome = solve_mip(node, Budget(NO_LIMIT))
        x = None if outcome.x is None else form.rounded(outcome.x)
        if x is not None and len(form.broken_rows(x)):  # The continuous values may rest on integers that were off.
            lower, upper = (np.where(form.integer, x, limit) for limit in (node.lower, node.upper))
            x = solve_mip(replace(node, lower=lower, upper=upper, integer=node.integer & False), Budget(NO_LIMIT)).x
        if x is not None and not len(form.broken_rows(x := form.rounded(x), CONTINUOUS)) and form.value(x) < least:
            best, least = x, form.value(x)
        return outcome

    for bound in rising_bounds(form, solve, lambda: least):
        size = 0.0 if best is None else float(np.abs(form.cost) @ np.abs(best))
        if bound >= least - 2 * RELATIVE_GAP * size - NEGLIGIBLE:
            return best
    raise TooHard
