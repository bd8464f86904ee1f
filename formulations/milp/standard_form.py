"""A linear model as arrays. Rows that floats would blur are also kept in exact whole numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from math import floor, gcd, inf, lcm
from typing import NamedTuple, Self

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..data.arrays import Array, Bools, Floats, Ints, starts_of

# Whole coefficients up to this size are safe inside a MILP solver's tolerances.
GRID = 10**6
# Rounding to the grid loses half a step for each variable that is 1, which is too much past so many.
MOST_ON_GRID = 2_000
# How far a row may be broken, as a share of its size: by the rounding of floats, and by a solver's continuous values.
ROUNDING, CONTINUOUS = 1e-12, 1e-8
# Other rows are scaled to this largest coefficient, and HiGHS takes any below the smallest for 0.
LARGEST_ENTRY, SMALLEST_ENTRY = 2.0**10, 2e-9
IMPLYING_ROUNDS = 3


class Row(NamedTuple):
    columns: Sequence[int]
    values: Sequence[float]
    upper: float
    lower: float = -inf


class Knapsack(NamedTuple):
    """Σ weight · x ≤ capacity over 0/1 variables, in Python's unbounded integers. Weights have either sign."""

    columns: list[int]
    weights: list[int]
    capacity: int

    @classmethod
    def of(cls, columns: Sequence[int], values: Sequence[float], limit: float) -> "Knapsack":
        """The row in the smallest whole numbers. Every float is a fraction, so nothing is lost."""
        exact, room = list(map(Fraction, values)), Fraction(limit)
        scale = lcm(*(value.denominator for value in exact))
        if scale * room.denominator > 1:
            room += Fraction(ROUNDING) * max(abs(room), *map(abs, exact))
        weights = [int(value * scale) for value in exact]
        unit, most = gcd(*weights) or 1, sum(weight for weight in weights if weight > 0)
        return cls(list(columns), [weight // unit for weight in weights], min(floor(room * scale), most) // unit)

    def row(self) -> Row:
        return Row(*self)

    def is_broken_by(self, x: Floats) -> bool:
        ones = (x[self.columns] > 0.5).tolist()
        return sum(weight for weight, one in zip(self.weights, ones, strict=True) if one) > self.capacity


@dataclass(frozen=True)
class StandardForm:
    """Minimise `cost · x + offset`, within the limits on `x` and on `matrix @ x`. The model's own objective is `sign`
    times that. `knapsacks` has the exact form of some rows, by their number.
    """

    cost: Array
    offset: float
    sign: int
    lower: Floats
    upper: Floats
    integer: Bools
    matrix: "scipy.sparse.csr_array"
    row_lower: Floats
    row_upper: Floats
    knapsacks: tuple[tuple[int, Knapsack], ...] = ()

    @classmethod
    def of_unit_columns(cls, cost: Array, integer: Bools, offset: float = 0, sign: int = 1) -> Self:
        """Variables from 0 to 1, and no rows yet."""
        limits = np.zeros(len(cost)), np.ones(len(cost))
        return cls(
            cost, offset, sign, *limits, integer, scipy.sparse.csr_array((0, len(cost))), np.empty(0), np.empty(0)
        )

    @property
    def binary(self) -> Bools:
        return self.integer & (self.lower >= 0) & (self.upper <= 1)

    @property
    def used(self) -> Bools:
        """Whether a variable has a cost or stands in a row."""
        return (self.cost != 0) | (np.bincount(self.matrix.indices, minlength=len(self.cost)) > 0)

    def with_columns(
        self, upper: Floats, *, integer: bool, cost: Floats | float = 0, entries: "scipy.sparse.csr_array | None" = None
    ) -> Self:
        """More variables, from 0 to `upper`."""
        count = len(upper)
        return replace(
            self,
            cost=np.append(self.cost, np.broadcast_to(cost, count)),
            lower=np.append(self.lower, np.zeros(count)),
            upper=np.append(self.upper, upper),
            integer=np.append(self.integer, np.full(count, integer)),
            matrix=scipy.sparse.hstack(
                (self.matrix, scipy.sparse.csr_array((len(self.row_lower), count)) if entries is None else entries),
                "csr",
            ),
        )

    def with_matrix(self, matrix: "scipy.sparse.csr_array", upper: Array | float, lower: Array | float = -inf) -> Self:
        count = matrix.shape[0]
        return replace(
            self,
            matrix=scipy.sparse.vstack((self.matrix, matrix), "csr"),
            row_lower=np.append(self.row_lower, np.broadcast_to(lower, count)),
            row_upper=np.append(self.row_upper, np.broadcast_to(upper, count)),
        )

    def with_rows(self, given: Iterable[Row]) -> Self:
        rows, first = list(given), len(self.row_lower)
        start = starts_of(np.array([len(row.columns) for row in rows], np.int64))
        columns = np.fromiter(chain.from_iterable(row.columns for row in rows), np.int64)
        values = np.fromiter(chain.from_iterable(row.values for row in rows), float)
        matrix = scipy.sparse.csr_array((values, columns, start), shape=(len(rows), len(self.cost)))
        upper, lower = np.array([row[2:] for row in rows], float).reshape(-1, 2).T
        knapsacks: list[tuple[int, Knapsack]] = []
        for at in np.flatnonzero(_rows_with(matrix, _blurred(values)) & ~_rows_with(matrix, ~self.binary[columns])):
            row = rows[at]
            sides = [(row.values, row.upper), ([-value for value in row.values], -row.lower)]
            if all(_ones_at_the_limit(*side) <= MOST_ON_GRID for side in sides if side[1] < inf):
                knapsacks += [(first + int(at), Knapsack.of(row.columns, *side)) for side in sides if side[1] < inf]
        return replace(self.with_matrix(matrix, upper, lower), knapsacks=(*self.knapsacks, *knapsacks))

    def with_limits_as_rows(self, columns: Ints) -> Self:
        rows = np.arange(len(columns))
        matrix = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(rows), len(self.cost)))
        return self.with_matrix(matrix, self.upper[columns], self.lower[columns])

    def without_knapsacks(self) -> Self:
        kept = np.ones(len(self.row_lower), np.bool_)
        kept[[at for at, _ in self.knapsacks]] = False
        lower, upper = self.row_lower[kept], self.row_upper[kept]
        return replace(self, matrix=self.matrix[kept], row_lower=lower, row_upper=upper, knapsacks=())

    def with_fixed(self, free: Bools, x: Floats) -> Self:
        """The form in the free variables alone, with the others as in `x`. It has only their rows, and none exactly."""
        x = np.where(free, 0.0, x)
        matrix, offset = self.matrix[:, free], self.offset + float(self.cost @ x)
        rows = np.flatnonzero(np.diff(matrix.indptr))
        used = self.matrix[rows] @ x
        columns = self.lower[free], self.upper[free], self.integer[free]
        limits = self.row_lower[rows] - used, self.row_upper[rows] - used
        return type(self)(self.cost[free], offset, self.sign, *columns, matrix[rows], *limits)

    def elastic(self, rows: Bools, penalty: Floats) -> Self:
        """These rows may be broken, each at its own penalty for a unit."""
        above, below = (np.flatnonzero(rows & np.isfinite(limit)) for limit in (self.row_upper, self.row_lower))
        row, sign = np.append(above, below), np.repeat([-1.0, 1.0], [len(above), len(below)])
        entries = scipy.sparse.csr_array((sign, (row, np.arange(len(row)))), shape=(len(rows), len(row)))
        return self.with_columns(np.full(len(row), inf), integer=False, cost=penalty[row], entries=entries)

    def with_implied_limits(self) -> Self:
        """A limit for each variable that lacks one, where a row and the limits of the others imply it."""
        lower, upper = self.lower.copy(), self.upper.copy()
        if np.isfinite(lower).all() and np.isfinite(upper).all():
            return self
        rows, limit = (
            scipy.sparse.vstack((self.matrix, -self.matrix), "coo"),
            np.append(self.row_upper, -self.row_lower),
        )
        rows.eliminate_zeros()
        for _ in range(IMPLYING_ROUNDS):
            least = rows.data * np.where(rows.data > 0, lower[rows.col], upper[rows.col])
            endless, least = np.isinf(least), np.nan_to_num(least, neginf=0.0)
            others = np.bincount(rows.row, least, len(limit))[rows.row] - least
            others[np.bincount(rows.row, endless, len(limit))[rows.row] > endless] = -inf
            implied = (limit[rows.row] - others) / rows.data
            for ends, tighter, side in ((upper, np.minimum, rows.data > 0), (lower, np.maximum, rows.data < 0)):
                side = side & np.isinf(ends)[rows.col]
                tighter.at(ends, rows.col[side], implied[side])
        return replace(self, lower=lower, upper=upper)

    def value(self, x: Floats) -> float:
        return self.sign * (self.offset + float(self.cost @ x)) + 0.0  # Adding 0.0 turns -0.0 into 0.0.

    def broken_rows(self, x: Floats, continuous: float = CONTINUOUS) -> Ints:
        """A row of whole numbers on integer variables must hold exactly, and any other within a tolerance."""
        matrix, activity = self.matrix, self.matrix @ x
        whole = ~_rows_with(matrix, matrix.data % 1 != 0) & (self.row_lower == np.floor(self.row_lower))
        whole &= self.row_upper == np.floor(self.row_upper)
        share = np.where(_rows_with(matrix, ~self.integer[matrix.indices]), continuous, ROUNDING * ~whole)
        size = np.maximum(
            abs(matrix) @ np.abs(x), _row_maxima(matrix, np.abs(matrix.data) * self.binary[matrix.indices])
        )
        broken = np.maximum(activity - self.row_upper, self.row_lower - activity) > share * size
        broken[[at for at, _ in self.knapsacks]] = False
        broken[[at for at, row in self.knapsacks if row.is_broken_by(x)]] = True
        return np.flatnonzero(broken)

    def scaled(self) -> tuple[Self, Floats]:
        """The form in units that suit a solver's absolute tolerances, and the factor on each of its variables.

        Only the rows that floats would blur are scaled.
        """
        matrix = self.matrix
        row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        unit = self._units(row)
        values = matrix.data * unit[matrix.indices]
        factor = np.where(
            _rows_with(matrix, _blurred(values)), _power_to(LARGEST_ENTRY, _row_maxima(matrix, abs(values))), 1
        )
        values, lower, upper = values * factor[row], self.lower / unit, self.upper / unit
        # An entry that the solver would drop goes into the row's limits instead, which keeps every bound valid.
        tiny = np.flatnonzero((values != 0) & (np.abs(values) < SMALLEST_ENTRY))
        ends = values[tiny] * [lower[matrix.indices[tiny]], upper[matrix.indices[tiny]]]
        least, most = (np.bincount(row[tiny], end, len(factor)) for end in (ends.min(axis=0), ends.max(axis=0)))
        values[tiny] = 0
        matrix = scipy.sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
        matrix.eliminate_zeros()
        limits = self.row_lower * factor - most, self.row_upper * factor - least
        return type(self)(self.cost * unit, self.offset, self.sign, lower, upper, self.integer, matrix, *limits), unit

    def _units(self, row: Ints) -> Floats:
        """Integer variables and shares keep their units, which pass along the rows to the other variables.

        One that they never reach goes by the limits of its rows, or else by its own. `row` is that of each entry.
        """
        matrix, size = self.matrix, np.abs(self.matrix.data)
        unit = (self.integer | ((self.lower == 0) & (self.upper == 1))).astype(float)
        row_limit, own_limit = (
            np.abs(np.nan_to_num(ends, posinf=0, neginf=0)).max(axis=0)
            for ends in ((self.row_lower, self.row_upper), (self.lower, self.upper))
        )

        def beside(row_size: Floats) -> Floats:
            weight = np.zeros(len(unit))
            np.maximum.at(weight, matrix.indices, np.divide(size, row_size[row], out=0 * size, where=row_size[row] > 0))
            return _power_to(1.0, weight) * (weight > 0)

        while not unit.all():
            own = np.where(own_limit > 0, 1 / _power_to(1.0, own_limit), 0)
            guesses = (
                beside(_row_maxima(matrix, size * unit[matrix.indices])),
                beside(row_limit),
                own,
                np.ones(len(unit)),
            )
            unit = np.where(unit > 0, unit, next(guess for guess in guesses if guess[unit == 0].any()))
        return unit


def _ones_at_the_limit(values: Sequence[float], limit: float) -> float:
    """About how many variables stand off their best value for the row when it is tight."""
    size = np.abs(np.array(values, float))
    return min(len(size), (limit - sum(value for value in values if value < 0)) / size.mean())


def _blurred(values: Floats) -> Bools:
    return (values % 1 != 0) | (np.abs(values) > GRID)


def _row_maxima(matrix: "scipy.sparse.csr_array", entries: Array) -> Floats:
    """Of one number, 0 or more, for each entry of the matrix."""
    return np.maximum.reduceat(np.append(entries, 0.0), matrix.indptr[:-1]) * (np.diff(matrix.indptr) > 0)


def _rows_with(matrix: "scipy.sparse.csr_array", entries: Bools) -> Bools:
    return _row_maxima(matrix, entries) > 0


def _power_to(target: float, size: Floats) -> Floats:
    """The power of two that takes each size near the target. It changes no digit."""
    return np.where(size > 0, 2.0 ** -np.round(np.log2(np.where(size > 0, size, 1) / target)), 1.0)
