"""A variant's rows in a Lagrangian, for any family. docs/reference/proofs.md has the proof."""

from copy import copy
from math import inf
from typing import NamedTuple, Self

import numpy as np
import scipy  # It loads `sparse` on first use.

from ..formulations.data.arrays import Bools, Floats, Ints
from ..formulations.milp.presolve import scaled, tightened_or_infeasible
from ..formulations.milp.standard_form import ROUNDING, StandardForm


class RuleParams(NamedTuple):
    """The multiplier of each row has a step of its own, since a user's rows come in any unit."""

    first_step: float = 0.05  # as a share of the row's typical multiplier
    grow: float = 1.15  # the step's factor while the row stays broken or stays slack,
    shrink: float = 0.6  # and when that turns
    own_step: float = 0.1  # the share by which the rule's own variables move


class RulePrices:
    """A multiplier on each row of `rule` turns the rows into a `charge` on each variable.

    The first variables are the problem's, and each can gain about as much as `gain` says. The others are the rule's
    `own`. `x` is the relaxation's solution. A family answers the charges by writing its part of that.
    """

    def __init__(self, rule: StandardForm, gain: Floats, params: RuleParams) -> None:
        self.params, self.own = params, slice(len(gain), None)
        # A variable is as good as banned if a unit of it costs more than all can gain. It then stays at its limit.
        self.prohibitive_cost = (gain.sum() or 1) / scaled(rule)[1]
        banned = (rule.cost > self.prohibitive_cost) & np.isfinite(rule.lower)
        self._defining, self._defined = _definitions(rule, (np.arange(len(banned)) >= self.own.start) & ~banned)
        self._limits = slice(len(rule.row_lower), None)
        self.rule = rule = tightened_or_infeasible(rule.with_limits_as_rows(self._defined))
        self._own_columns = rule.matrix[:, self.own].T
        self._sizes, self._own_sizes = abs(rule.matrix), abs(self._own_columns)
        self.x, self.charge = np.clip(0.0, rule.lower, rule.upper), rule.cost.astype(float)
        # At its typical multiplier, a row cancels all that its variables can gain.
        stake = np.append(gain, 0 * self.x[self.own]) + np.abs(rule.cost) * ~banned + 1e-3 * (gain.mean() or 1)
        self.typical = (self._sizes > 0) @ stake / (self._sizes.sum(axis=1) + 1e-300)
        self.multiplier, self._direction = np.zeros((2, len(self.typical)))
        self._step = params.first_step * self.typical
        self._row_sizes, self._gains = self._sizes @ rule.magnitude, np.maximum(-rule.cost, 0) @ rule.magnitude

    def with_own_variables_fixed(self) -> Self:
        """A copy for a rounding, in which they are whole where they must be."""
        other = copy(self)
        other.x, other._step = self.rule.rounded(self.x), self._step.copy()
        return other

    def widen_steps(self, share: float, of_typical: float = 0.0) -> None:
        """To at least these shares of each multiplier. Steps shrink at a kink, even if the prices around it move on."""
        self._step = np.maximum(self._step, np.maximum(share * np.abs(self.multiplier), of_typical * self.typical))

    def rows_hold(self) -> bool:
        activity = self.rule.matrix @ self.x
        excess = np.abs(activity - activity.clip(self.rule.row_lower, self.rule.row_upper))
        return bool((excess <= ROUNDING * np.abs(activity)).all())

    def move_multipliers(self, *, only_up: bool = False) -> None:
        """Raise those of the rows that `x` breaks. Unless `only_up`, lower the others."""
        rule, multiplier, activity = self.rule, self.multiplier, self.rule.matrix @ self.x
        # A multiplier above 0 guards the row's upper limit, and one below 0 its lower limit.
        limits = [rule.row_upper, rule.row_lower]
        wanted = np.select([multiplier > 0, multiplier < 0], limits, activity.clip(rule.row_lower, rule.row_upper))
        direction = np.sign(activity - (activity.clip(rule.row_lower, rule.row_upper) if only_up else wanted))
        agreement, self._direction = direction * self._direction, direction
        self._step *= np.select(
            [agreement > 0, agreement < 0], [2 if only_up else self.params.grow, self.params.shrink], 1.0
        )
        self._step = self._step.clip(1e-9 * self.typical, 1e6 * self.typical)
        least, most = np.where(rule.row_lower > -inf, -inf, 0), np.where(rule.row_upper < inf, inf, 0)
        self.multiplier = multiplier = np.clip(multiplier + direction * self._step, least, most)
        if len(self._defined):
            # A row that only gives a sum a name hands on to that sum all that is charged to the name.
            multiplier[self._defining] = 0
            charge = (rule.cost + multiplier @ rule.matrix)[self._defined]
            multiplier[self._defining] = scipy.sparse.linalg.spsolve(
                rule.matrix[self._defining][:, self._defined].T, -charge
            )
            multiplier.clip(least, most, out=multiplier)
        self.charge = rule.cost + multiplier @ rule.matrix

    def move_own_variables(self) -> None:
        if len(self.x[self.own]):
            self.x[self.own] = self._own_moved()
        self.define_own_variables()

    def define_own_variables(self) -> None:
        """Give those that only name a sum its value."""
        if len(self._defined):
            rows, upper = self.rule.matrix[self._defining], self.rule.row_upper[self._defining]
            limit = np.where(upper < inf, upper, self.rule.row_lower[self._defining])
            self.x[self._defined] += scipy.sparse.linalg.spsolve(rows[:, self._defined], limit - rows @ self.x)

    def bound_from(self, most_gained: float) -> float:
        """A limit on the gain less the rule's cost, from one on what the problem alone gains after the charges.

        It is valid for any multipliers, and infinite where they reward a variable that has no limit.
        """
        rule, multiplier = self.rule, self.multiplier.copy()
        multiplier[self._limits] = 0  # The variables keep their limits here.
        cost = rule.cost[self.own] + self._own_columns @ multiplier
        cost[np.abs(cost) <= ROUNDING * np.abs(rule.cost[self.own])] = 0
        limit = np.select([multiplier > 0, multiplier < 0], [rule.row_upper, rule.row_lower])
        cheapest = np.select([cost > 0, cost < 0], [rule.lower[self.own], rule.upper[self.own]])
        terms = np.concatenate((multiplier * limit, -cost * cheapest, [most_gained, -rule.offset]))
        # Large charges may have cancelled inside those terms.
        charges = np.abs(multiplier) @ self._row_sizes + self._gains
        return float(terms.sum() + ROUNDING * (np.abs(terms).sum() + charges))

    def _own_moved(self) -> Floats:
        """Against their charge, by a share of the size that their rows give them."""
        rule, own, sizes = self.rule, self.own, self._own_sizes
        charge_scale = np.abs(rule.cost[own]) + sizes @ (np.abs(self.multiplier) + self._step) + 1e-300
        size = (sizes > 0) @ (self._sizes @ np.abs(self.x)) / (sizes.sum(axis=1) + 1e-300)
        step = self.params.own_step * np.minimum(size, rule.upper[own] - rule.lower[own]) / charge_scale
        return np.clip(self.x[own] - step * self.charge[own], rule.lower[own], rule.upper[own])


def _definitions(rule: StandardForm, unsettled: Bools) -> tuple[Ints, Ints]:
    """Rows that settle one of the rule's own variables from those that are settled already, and these variables.

    Such a row is an equality, or else the only one that could settle its variable. Any choice keeps the bound valid.
    """
    rows, columns = np.empty((2, 0), np.int64)
    entries = (rule.matrix != 0).astype(float)
    while True:
        row = np.flatnonzero((entries @ unsettled == 1) & (entries.sum(axis=1) > 1))
        column = (entries[row] @ (unsettled * np.arange(len(unsettled)))).astype(np.int64)
        sure = (rule.row_lower == rule.row_upper)[row] | ((np.bincount(column)[column] == 1) & ~rule.integer[column])
        sure &= (np.isfinite(rule.row_lower) | np.isfinite(rule.row_upper))[row]
        column, first = np.unique(column[sure], return_index=True)
        if not len(column):
            return rows, columns
        rows, columns, unsettled[column] = np.append(rows, row[sure][first]), np.append(columns, column), False
