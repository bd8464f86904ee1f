"""Runs of hits under a rule's prices, and their rounding to ones that fit and keep the rule.

The rule's variables are each request's `hit`, then its `admit`, in a hierarchy its `admit_parent`, and then its own.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Floats, starts_of
from ...heuristics.traces.admission import admit
from ...heuristics.traces.intervals import Chains, Intervals, best_runs, chains_of
from ..rule_prices import RulePrices
from .multipliers import rank_of
from .params import VariantParams


class Charges(NamedTuple):
    """By variable: what a `hit` is charged, and what a `write` is, or else its `reward`.

    A reward is counted at every miss, as if the write took no room. That can only raise a bound.
    """

    hit: Floats
    write: Floats
    reward: Floats

    @classmethod
    def of(cls, prices: RulePrices, count: int) -> "Charges":
        hit, write = prices.charge[:count], prices.charge[count : prices.own.start]
        allowed = prices.rule.upper[count : prices.own.start] > 0
        return cls(hit, np.where(allowed, np.maximum(write, 0), np.inf), np.maximum(-write, 0) * allowed)


class Rounding(NamedTuple):
    prices: RulePrices
    rng: np.random.Generator
    budget: Budget
    params: VariantParams


class Runs:
    """The intervals of `caches`, chain by chain, as spans. Their `rows` must be those of the instance.

    Holding span k serves the request `ends[k]`. Unless the span before it is held too, `begins[k]` is a write. By
    request, `gain` is what serving it saves, and `from_edge` says that these caches are not its own, but the parent.
    """

    def __init__(self, caches: list[Intervals], gain: Floats, from_edge: Bools, prices: RulePrices) -> None:
        chains, self._count = list(map(chains_of, caches)), len(gain)
        self.caches = [cache.take(own.order) for cache, own in zip(caches, chains, strict=True)]
        self._cuts = starts_of(np.array([len(cache.size) for cache in caches])).tolist()
        parts = [
            (cache.rows[cache.begin], cache.rows[cache.end], own.start[:-1] + first, own.stale + first)
            for cache, own, first in zip(self.caches, chains, self._cuts, strict=False)
        ]
        self.begins, self.ends, start, stale = map(np.concatenate, zip(*parts, strict=True))
        self.gain, self.follows = gain[self.ends], np.ones(len(stale), np.bool_)
        self.follows[start] = False
        self._is_own = ~from_edge[self.ends]
        self._write_at_begin, self._write_at_end = (
            row + self._count * from_edge[row] for row in (self.begins, self.ends)
        )
        may_hit = (prices.rule.upper[self.ends] > 0) | ~self._is_own
        self.chains = _within(Chains(stale[:0], np.append(start, np.int32(len(stale))), stale), may_hit)

    def priced(self, charges: Charges) -> tuple[Floats, Floats]:
        """What each span gains, and what a run that begins with it is charged."""
        lost = charges.hit[self.ends] * self._is_own + charges.reward[self._write_at_end]
        return self.gain - lost, charges.write[self._write_at_begin]

    def answer(self, x: Floats, held: Array) -> None:
        """Write the hits and writes of these spans, which may be held in part."""
        held = held.astype(float)
        x[self.ends[self._is_own]] = held[self._is_own]
        x[self._count + self._write_at_begin] = np.maximum(held - self.before(held), 0)

    def before(self, values: Array) -> Array:
        """Of each span, the value of the one before it in its chain, or 0."""
        return np.roll(values, 1) * self.follows

    def rounded(self, charge: Floats, mean: Array, rounding: Rounding) -> Bools:
        """Spans that fit, and keep the rule if a repair can. `mean` is how much of each the relaxation has held."""
        prices, params = rounding.prices, rounding.params
        profit, write = self.priced(Charges.of(prices, self._count))
        # Each item leans to the spans that were held more often than its draw, so that equal items go both ways.
        draw = rounding.rng.uniform(params.least_draw, 1 - params.least_draw, len(self.chains.start))
        leaning = charge - params.lean * (mean - draw[np.cumsum(~self.follows)]) * (charge + np.abs(profit))
        held, found = np.empty(len(charge), np.bool_), []
        best_runs(self.chains, profit - leaning, held, write)
        for rent in (leaning, 0.0):  # The second pass fills the room that the first has left.
            rank = self._rank(held, mean, charge, profit, write, params)
            fitting = np.concatenate(list(map(admit, self.caches, np.split(rank, self._cuts[1:-1]))))
            held, holds = self._repaired(fitting, rent, rounding)
            self.answer(prices.x, held)
            cost = prices.rule.cost if params.repair_raises else prices.charge  # Unrepaired rows count at their prices.
            found.append((holds, self.gain @ held - cost @ prices.x, held))
            mean = held
        held = max(found, key=lambda one: one[:2])[2]
        self.answer(prices.x, held)
        return held

    def _rank(
        self, held: Bools, mean: Array, charge: Floats, profit: Floats, write: Floats, params: VariantParams
    ) -> Floats:
        """First the `held` spans, and then those that would add to their gain."""
        # Holding a span spares the write of a run that begins just after it.
        spared = np.roll(np.where(self.follows & held, np.minimum(write, 1e300), 0), -1)
        gain = profit - np.where(self.before(held), 0, write) + spared
        with np.errstate(over="ignore"):
            rank = rank_of(charge / np.maximum(gain, 1e-300), np.where(held, mean, 0.0), params.unkept_penalty)
        return np.where(held | (gain > 0), np.minimum(rank, 1e30), np.inf)  # `admit` ranks in 32 bits.

    def _repaired(self, fitting: Bools, rent: Floats | float, rounding: Rounding) -> tuple[Bools, bool]:
        """The best runs among spans that fit, at prices that move until the rows hold. Their room costs `rent`."""
        params, prices = rounding.params, rounding.prices.with_own_variables_fixed()
        chains, held = _within(self.chains, fitting), np.empty_like(fitting)
        noise = 1 + params.noise * rounding.rng.uniform(-1, 1, len(held))  # It breaks the ties among equal runs.
        for moves in range(params.repair_moves + params.repair_raises + 1):
            profit, write = self.priced(Charges.of(prices, self._count))
            best_runs(chains, profit * noise - rent, held, write)
            if not params.repair_raises:
                return held, True
            self.answer(prices.x, held)
            prices.define_own_variables()
            only_up = moves >= params.repair_moves or rounding.budget.expired()
            if (only_up or not prices.multiplier.any()) and prices.rows_hold():
                return held, True
            prices.move_multipliers(only_up=only_up)
        return held, False


def _within(chains: Chains, allowed: Bools) -> Chains:
    """No run reaches a span that is not allowed."""
    stop = np.where(allowed, len(allowed), np.arange(len(allowed))).astype(np.int32)
    return chains._replace(stale=np.minimum(chains.stale, np.minimum.accumulate(stop[::-1])[::-1]))
