"""The Lagrangian bound of a `Coverage` with a user's rows. docs/reference/proofs.md has the proof."""

import numpy as np

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Floats, Ints
from ...formulations.milp.standard_form import StandardForm
from ..rule_prices import RuleParams, RulePrices
from .demand_multipliers import DemandMultipliers
from .milp import served
from .params import MultiplierParams


class RuleMultipliers(RulePrices):
    """The variables of `rule` are the copies, options and fetches in turn, and then its own."""

    def __init__(self, cover: Coverage, rule: StandardForm, params: RuleParams, of_demands: MultiplierParams) -> None:
        most = np.abs(cover.linear_profit) + np.bincount(cover.option_copy, cover.option_value, cover.copies)
        super().__init__(rule, np.concatenate((most, cover.option_value, most)), params)
        self.cover, self.demands = cover, DemandMultipliers(cover, of_demands)
        self._cuts = np.cumsum([cover.copies, len(cover.option_copy), cover.copies])
        self._demand_of = np.repeat(np.arange(cover.demands), np.diff(cover.option_start))
        self.on_options = bool(self.rule.used[slice(*self._cuts[:2])].any())
        self._move_variables(0.0)

    def improve(self, push: float = 0.0) -> None:
        """`push` drives each copy towards 0 or 1, by that share of what its room costs. The bound then fails."""
        self.move_multipliers()
        self._move_variables(push)

    def bound(self) -> float:
        return self.bound_from(self.demands.bound()[0])

    @property
    def prices(self) -> Floats:
        """What each copy pays for its room and to the rows."""
        cover = self.cover
        return self.demands.capacity[cover.cache] * cover.size + np.abs(self.charge[: cover.copies])

    def _move_variables(self, push: float) -> None:
        cover = self.cover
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

        stored, taken, fetched, _ = np.split(self.x, self._cuts)
        stored[:] = self.demands.x
        fetched[:] = np.where(fetch < 0, stored, np.maximum(stored - np.append(stored, 0)[cover.before], 0))
        if self.on_options:
            taken[order] = served(charged, stored) * (charged.option_value > 0)
        self.move_own_variables()
