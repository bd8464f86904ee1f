"""The Lagrangian bound of a `Coverage` with a user's rows. docs/reference/proofs.md has the proof."""

from copy import deepcopy
from typing import Self

import numpy as np

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Floats
from ...formulations.milp.presolve import tightened
from ...formulations.milp.standard_form import StandardForm
from ..rule_prices import RulePrices
from .demand_multipliers import DemandMultipliers, packed
from .milp import served
from .params import RelaxationParams
from .switches import Switches, part_on


class RuleMultipliers(RulePrices):
    """The variables of `rule` are the copies, options and fetches in turn, and then those that it has `added`.

    The first of these are the `switches`, which are decided together with their caches.
    """

    def __init__(self, cover: Coverage, rule: StandardForm, switches: Switches, params: RelaxationParams) -> None:
        most = np.abs(cover.linear_profit) + np.bincount(cover.option_copy, cover.option_value, cover.copies)
        switched = np.bincount(cover.cache, most) @ abs(switches.effect)
        super().__init__(rule, np.concatenate((most, cover.option_value, most, switched)), params.variant.rule)
        self.cover, self.demands = cover, DemandMultipliers(cover, params.multipliers)
        self._cuts = np.cumsum([cover.copies, len(cover.option_copy), cover.copies])
        self.added, self._switched = slice(self._cuts[-1], None), slice(self._cuts[-1], self.own.start)
        self.switches, self._switch_step = switches, params.variant.switches.step
        self._switch_limits = np.array([self.rule.lower[self._switched], self.rule.upper[self._switched]])
        self._demand_of = cover.option_demand
        self.on_options = bool(self.rule.used[slice(*self._cuts[:2])].any())
        self._move_variables(0.0)

    def copy(self) -> Self:
        return deepcopy(self, {id(self.cover): self.cover, id(self.rule): self.rule})

    def improve(self, push: float = 0.0) -> None:
        """`push` drives each copy towards 0 or 1, by that share of what its room costs. The bound then fails."""
        self.move_multipliers()
        self._move_variables(push)

    def bound(self) -> float:
        earned, _ = packed(self.cover, self.demands.profit, self.demands.params.knapsack_states)
        charge, (lower, upper) = self.charge[self._switched], self._switch_limits
        best = np.where(earned @ self.switches.effect > charge, upper, lower)
        return self.bound_from(self.demands.bound_from(earned @ self.switches.on(best) - charge @ best))

    def fix_switches(self, rng: np.random.Generator) -> bool:
        """Round the surer half of the open ones, at random and as the rows allow. Says whether any was open.

        The bound then fails.
        """
        y, (lower, upper) = self.x[self._switched], self._switch_limits
        unfixed = np.flatnonzero(lower < upper)
        rule = part_on(self.rule, np.arange(self.added.start, len(self.x)))
        rule.lower[: len(y)], rule.upper[: len(y)] = lower, upper
        for switch in unfixed[np.argsort(-np.abs(y[unfixed] - 0.5), kind="stable")][: (len(unfixed) + 1) // 2]:
            value = np.clip(y[switch] > rng.random(), rule.lower[switch], rule.upper[switch])
            rule.lower[switch] = rule.upper[switch] = value
            rule = rule if (narrowed := tightened(rule)).is_empty else narrowed
        lower[:], upper[:] = rule.lower[: len(y)], rule.upper[: len(y)]
        return len(unfixed) > 0

    def taken(self, stored: Floats) -> Floats:
        """The share of its demand that each option serves at the charges, where copies are stored by these shares."""
        if not self.on_options:
            return served(self.cover, stored)
        charged, taken = self.demands.cover, np.empty(len(self._order))
        taken[self._order] = served(charged, stored) * (charged.option_value > 0)
        return taken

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
            order = self._order = np.argsort(self._demand_of - 1j * value, kind="stable")
            charged = charged._replace(option_copy=cover.option_copy[order], option_value=value[order])
        if len(self.switches.columns):
            self._move_switches()
        self.demands.revalue(charged)
        self.demands.improve()

        stored, taken, fetched, _ = np.split(self.x, self._cuts)
        stored[:] = self.demands.x
        fetched[:] = np.where(fetch < 0, stored, np.maximum(stored - np.append(stored, 0)[cover.before], 0))
        if self.on_options:
            taken[:] = self.taken(stored)
        self.move_own_variables()

    def _move_switches(self) -> None:
        """By the share by which their caches earn more than they are charged."""
        effect, charge = self.switches.effect, self.charge[self._switched]
        earned, _ = packed(self.cover, self.demands.profit, 1)
        move = (earned @ effect - charge) / (earned @ abs(effect) + np.abs(charge) + 1e-300)
        y = self.x[self._switched] = np.clip(self.x[self._switched] + self._switch_step * move, *self._switch_limits)
        self.demands.on = self.switches.on(y)
