"""The Lagrangian bound of a `Coverage` with a user's rows. docs/reference/proofs.md has the proof."""

from math import inf

import numpy as np
from scipy.sparse.linalg import spsolve

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.milp.presolve import scaled, tightened_or_infeasible
from ...formulations.milp.standard_form import ROUNDING, StandardForm
from .demand_multipliers import DemandMultipliers
from .milp import served
from .params import MultiplierParams, RuleParams


class RuleMultipliers:
    """A multiplier on each row of `rule` turns the rows into charges on the copies, options and fetches.

    The variables of `rule` are those three in turn, and then its own. `x` is the LP relaxation's solution in them.
    """

    def __init__(self, cover: Coverage, rule: StandardForm, params: RuleParams, of_demands: MultiplierParams) -> None:
        self.cover, self.params, self.demands = cover, params, DemandMultipliers(cover, of_demands)
        self._cuts = np.cumsum([cover.copies, len(cover.option_copy), cover.copies])
        self._options, self.own = slice(*self._cuts[:2]), slice(self._cuts[2], None)
        most = np.abs(cover.linear_profit) + np.bincount(cover.option_copy, cover.option_value, cover.copies)
        # A variable is as good as banned if a unit of it costs more than all copies gain. It then stays at its limit.
        self.prohibitive_cost = (most.sum() or 1) / scaled(rule)[1]
        banned = (rule.cost > self.prohibitive_cost) & np.isfinite(rule.lower)
        self._defining, self._defined = _definitions(rule, (np.arange(len(banned)) >= self.own.start) & ~banned)
        self._limits = slice(len(rule.row_lower), None)
        self.rule = rule = tightened_or_infeasible(rule.with_limits_as_rows(self._defined))
        self._demand_of = np.repeat(np.arange(cover.demands), np.diff(cover.option_start))
        self._sizes, self._own_sizes = abs(rule.matrix), abs(rule.matrix[:, self.own].T)
        self.on_options = bool(rule.used[self._options].any())
        self.x = np.clip(0.0, self.rule.lower, self.rule.upper)
        # At its typical multiplier, a row cancels all that its variables can gain.
        gain = np.concatenate((most, cover.option_value, most, 0 * self.x[self.own])) + np.abs(rule.cost) * ~banned
        self.typical = (self._sizes > 0) @ (gain + 1e-3 * (most.mean() or 1)) / (self._sizes.sum(axis=1) + 1e-300)
        self.multiplier, self._direction = np.zeros((2, len(self.typical)))
        self._step = params.first_step * self.typical
        self._move_variables(0.0)

    def improve(self, push: float = 0.0) -> None:
        """`push` drives each copy towards 0 or 1, by that share of what its room costs. The bound then fails."""
        rule, multiplier, activity = self.rule, self.multiplier, self.rule.matrix @ self.x
        # A multiplier above 0 guards the row's upper limit, and one below 0 its lower limit.
        limits = [rule.row_upper, rule.row_lower]
        wanted = np.select([multiplier > 0, multiplier < 0], limits, activity.clip(rule.row_lower, rule.row_upper))
        direction = np.sign(activity - wanted)
        agreement, self._direction = direction * self._direction, direction
        self._step *= np.select([agreement > 0, agreement < 0], [self.params.grow, self.params.shrink], 1.0)
        self._step = self._step.clip(1e-9 * self.typical, 1e6 * self.typical)
        least, most = np.where(rule.row_lower > -inf, -inf, 0), np.where(rule.row_upper < inf, inf, 0)
        self.multiplier = multiplier = np.clip(multiplier + direction * self._step, least, most)
        if len(self._defined):
            # A row that only gives a sum a name hands on to that sum all that is charged to the name.
            multiplier[self._defining] = 0
            charge = (rule.cost + multiplier @ rule.matrix)[self._defined]
            multiplier[self._defining] = spsolve(rule.matrix[self._defining][:, self._defined].T, -charge)
            multiplier.clip(least, most, out=multiplier)
        self._move_variables(push)

    def bound(self) -> float:
        """Valid for any multipliers, and infinite where they reward a variable that has no limit."""
        rule, multiplier = self.rule, self.multiplier.copy()
        multiplier[self._limits] = 0  # The variables keep their limits here.
        cost = (rule.cost + multiplier @ rule.matrix)[self.own]
        cost[np.abs(cost) <= ROUNDING * np.abs(rule.cost[self.own])] = 0
        limit = np.select([multiplier > 0, multiplier < 0], [rule.row_upper, rule.row_lower])
        cheapest = np.select([cost > 0, cost < 0], [rule.lower[self.own], rule.upper[self.own]])
        terms = np.concatenate((multiplier * limit, -cost * cheapest, [self.demands.bound()[0], -rule.offset]))
        # Large charges may have cancelled inside those terms.
        charges = (np.abs(multiplier) @ self._sizes + np.maximum(-rule.cost, 0)) @ rule.magnitude
        return float(terms.sum() + ROUNDING * (np.abs(terms).sum() + charges))

    @property
    def prices(self) -> Floats:
        """What each copy pays for its room and to the rows."""
        cover = self.cover
        return self.demands.capacity[cover.cache] * cover.size + np.abs(self.charge[: cover.copies])

    def _move_variables(self, push: float) -> None:
        cover = self.cover
        self.charge = self.rule.cost + self.multiplier @ self.rule.matrix
        on_copies, on_options, on_fetches, _ = np.split(self.charge, self._cuts)
        # A fetch that earns is counted whenever its copy is stored, which can only raise the bound.
        fetch = cover.fetch + on_fetches
        profit = cover.linear_profit - on_copies - np.minimum(fetch, 0) + push * (2 * self.demands.x - 1) * self.prices
        charged = cover._replace(linear_profit=profit, fetch=np.maximum(fetch, 0))
        if self.on_options:
            value = np.maximum(cover.option_value - on_options, 0)
            # By demand, and then best first. Complex numbers sort so, in one pass that is fast where little has moved.
            order: Ints = np.argsort(self._demand_of - 1j * value, kind="stable")
            charged = charged._replace(option_copy=cover.option_copy[order], option_value=value[order])
        self.demands.revalue(charged)
        self.demands.improve()

        stored, taken, fetched, own = np.split(self.x, self._cuts)
        stored[:] = self.demands.x
        fetched[:] = np.where(fetch < 0, stored, np.maximum(stored - np.append(stored, 0)[cover.before], 0))
        if self.on_options:
            taken[order] = served(charged, stored) * (charged.option_value > 0)
        if len(own):
            own[:] = self._own_moved()
        if len(self._defined):
            rows, upper = self.rule.matrix[self._defining], self.rule.row_upper[self._defining]
            limit = np.where(upper < inf, upper, self.rule.row_lower[self._defining])
            self.x[self._defined] += spsolve(rows[:, self._defined], limit - rows @ self.x)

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
