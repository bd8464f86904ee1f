"""A small MILP in exact fractions, where no scale of its numbers can mislead."""

from fractions import Fraction
from math import ceil, floor, inf, log10

import numpy as np

from ..data.arrays import Array, Floats
from ..errors import UNBOUNDED, InputError
from .standard_form import EPSILON, StandardForm

MOST_NODES = 300


class TooHard(Exception):
    """The search for whole numbers did not end."""


def solve_exactly(form: StandardForm) -> Floats | None:
    """The best solution, or None if there is none."""
    unit = np.eye(len(form.cost), dtype=int).astype(object)
    rows = np.vstack((np.vectorize(_meant, [object])(form.matrix.toarray()), unit))
    limits = [*form.row_upper, *map(_meant, form.upper), *-form.row_lower, *map(_meant, -form.lower)]
    sides = np.vstack((rows, -rows))
    root = [[*side, Fraction(limit)] for side, limit in zip(sides, limits, strict=True) if limit < inf]
    cost, best = np.array(list(map(_meant, form.cost.tolist()))), None
    nodes: list[dict[tuple[int, int], int]] = [{}]  # Limits on a variable times +1 or −1.
    for _ in range(MOST_NODES):
        if not nodes:
            return None if best is None else best.astype(float)
        node = nodes.pop()
        x = _lowest_corner(cost, root + [[*sign * unit[at], limit] for (at, sign), limit in node.items()])
        if x is None or (best is not None and cost @ x >= cost @ best):
            continue
        if (at := next((at for at in np.flatnonzero(form.integer).tolist() if x[at] % 1), None)) is None:
            best = x
        else:
            nodes += [node | {(at, 1): floor(x[at])}, node | {(at, -1): -ceil(x[at])}]
    raise TooHard


def _lowest_corner(cost: Array, sides: list[list[Fraction]]) -> Array | None:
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
        if column is None or (row is None and _lowest_corner(0 * cost, sides) is None):
            return None
        if row is None:
            raise InputError(UNBOUNDED)
        entering = -table[row] / table[row, column]
        entering[column] = 1 / table[row, column]
        for other in np.flatnonzero(table[:, column]):
            factor, table[other, column] = table[other, column], 0
            table[other] += factor * entering
        table[row], basic[row], others[column] = entering, others[column], basic[row]


def _meant(value: float) -> Fraction | float:
    """The simple fraction that a float was rounded from, if there is one. Only so is 3 · 0.1 the same as 0.3."""
    if abs(value) == inf:
        return value
    exact = Fraction(value)
    if exact.denominator == 1:
        return exact
    power = Fraction(10) ** floor(log10(abs(value)))
    simple = (exact / power).limit_denominator(10**6) * power
    return simple if abs(simple - exact) <= 2 * EPSILON * abs(exact) else exact
