"""The best values for some variables of a standard form, with all others fixed.

Small parts are solved in exact fractions, where no scale of their numbers can mislead.
"""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor, inf, log10

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..budget import NO_LIMIT, Budget
from ..data.arrays import Array, Bools, Floats, Ints
from ..errors import UNBOUNDED, InputError
from .highs import RELATIVE_GAP, Outcome, rising_bounds, solve_mip
from .standard_form import EPSILON, StandardForm

# Fractions are slow. They come first up to the one number of variables and rows, and as a last resort up to the other.
FEW, MOST = 24, 200
MOST_PARTS = 100
# HiGHS's values may break a row by this share of its continuous terms, and miss the least cost by this much.
CONTINUOUS, NEGLIGIBLE = 1e-8, 1e-10
UNRELIABLE = (
    "the best values of the rule's own variables cannot be found reliably, since its numbers lie too far apart; "
    "make each big M and each penalty as small as it can be, and give the variables limits"
)

MOST_NODES = 300


def completed(form: StandardForm, free: Bools, x: Floats) -> Floats | None:
    """`x` with the best values for the free variables, or None if no values meet all rows."""
    if len(broken_by_the_fixed(form, free, x)):
        return None
    part, x = replace(form.with_fixed(free, x), offset=0.0, sign=1), x.copy()
    if part.is_empty or (best := _best(part) if free.any() else np.empty(0)) is None:
        return None
    x[free] = best
    return x


def broken_row(form: StandardForm, free: Bools, x: Floats) -> tuple[int, float, int]:
    """Where there is no completion: the row to blame, by how much it is broken, and how many more are known to be."""
    if len(settled := broken_by_the_fixed(form, free, x)):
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


def broken_by_the_fixed(form: StandardForm, free: Bools, x: Floats) -> Ints:
    """The broken rows that have no free variable to repair them."""
    broken = form.broken_rows(x * ~free)
    return broken[abs(form.matrix[broken]) @ free == 0]


def parts_of(form: StandardForm) -> Ints:
    """For each variable and then each row, a number that those share which rows join."""
    entries = (form.matrix != 0).astype(float)
    nodes = scipy.sparse.bmat([[None, entries.T], [entries, None]])
    return scipy.sparse.csgraph.connected_components(nodes, directed=False)[1]


def _best(form: StandardForm) -> Floats | None:
    """Variables that share no rows are solved apart, so that most parts are small enough for fractions."""
    part = parts_of(form)
    small = np.flatnonzero(np.bincount(part) <= FEW)[:MOST_PARTS]
    x, part = np.zeros(len(form.cost)), np.where(np.isin(part, small), part, -1)[: len(form.cost)]
    for at in np.unique(part):
        if (best := _best_of_a_part(form.with_fixed(part == at, 0 * x))) is None:
            return None
        x[part == at] = best
    return x


def _best_of_a_part(form: StandardForm) -> Floats | None:
    size = sum(form.matrix.shape)
    methods = [_by_highs, solve_exactly] if size <= MOST else [_by_highs]
    for method in reversed(methods) if size <= FEW else methods:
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


class TooHard(Exception):
    """The search for whole numbers did not end."""


def solve_exactly(form: StandardForm) -> Floats | None:
    """The best solution, or None if there is none."""
    unit = np.eye(len(form.cost), dtype=int).astype(object)
    rows = np.vstack((np.vectorize(_as_fraction, [object])(form.matrix.toarray()), unit))
    limits = [*form.row_upper, *map(_as_fraction, form.upper), *-form.row_lower, *map(_as_fraction, -form.lower)]
    sides = np.vstack((rows, -rows))
    root = [[*side, Fraction(limit)] for side, limit in zip(sides, limits, strict=True) if limit < inf]
    cost, best = np.array(list(map(_as_fraction, form.cost.tolist()))), None
    nodes: list[dict[tuple[int, int], int]] = [{}]  # Limits on a variable times +1 or −1.
    for _ in range(MOST_NODES):
        if not nodes:
            return None if best is None else best.astype(float)
        node = nodes.pop()
        x = _solve_lp(cost, root + [[*sign * unit[at], limit] for (at, sign), limit in node.items()])
        if x is None or (best is not None and cost @ x >= cost @ best):
            continue
        if (at := next((at for at in np.flatnonzero(form.integer).tolist() if x[at] % 1), None)) is None:
            best = x
        else:
            nodes += [node | {(at, 1): floor(x[at])}, node | {(at, -1): -ceil(x[at])}]
    raise TooHard


def _solve_lp(cost: Array, sides: list[list[Fraction]]) -> Array | None:
    """Minimise `cost · x` where each side's terms are at most its last number, by the criss-cross method.

    x is the difference of two variables that are 0 or more. Row i of the table gives the variable `basic[i]` in terms
    of the `others`, with its value last. The last row gives the cost likewise.
    """
    count = len(cost)
    given = np.array([*sides, [*-cost, 0]], object) * Fraction(1)
    table = np.hstack((-given[:, :-1], given))
    others, basic = list(range(2 * count)), list(range(2 * count, 2 * count + len(sides)))
    while True:
        wrong = [(name, row, None) for row, name in enumerate(basic) if table[row, -1] < 0]
        gaining = [(name, None, column) for column, name in enumerate(others) if table[-1, column] < 0]
        if not wrong + gaining:
            values = dict(zip(basic, table[:-1, -1], strict=True))
            return np.array([values.get(at, 0) - values.get(count + at, 0) for at in range(count)], object)
        _, row, column = min([*wrong, *gaining])
        if row is not None:
            column = min(np.flatnonzero(table[row, :-1] > 0).tolist(), key=others.__getitem__, default=None)
        else:
            row = min(np.flatnonzero(table[:-1, column] < 0).tolist(), key=basic.__getitem__, default=None)
        if column is None or (row is None and _solve_lp(0 * cost, sides) is None):
            return None
        if row is None:
            raise InputError(UNBOUNDED)
        entering = -table[row] / table[row, column]
        entering[column] = 1 / table[row, column]
        for other in np.flatnonzero(table[:, column]):
            factor, table[other, column] = table[other, column], 0
            table[other] += factor * entering
        table[row], basic[row], others[column] = entering, others[column], basic[row]


def _as_fraction(value: float) -> Fraction | float:
    """The simple fraction that a float was rounded from, if there is one. Only so is 3 · 0.1 the same as 0.3."""
    if abs(value) == inf:
        return value
    exact = Fraction(value)
    if exact.denominator == 1:
        return exact
    power = Fraction(10) ** floor(log10(abs(value)))
    simple = (exact / power).limit_denominator(10**6) * power
    return simple if abs(simple - exact) <= 2 * EPSILON * abs(exact) else exact
