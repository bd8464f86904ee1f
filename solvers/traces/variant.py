"""A variant of separate caches whose rule reads `hit` and `admit`: its rows are more prices in the one Lagrangian.

At given prices, a hit has a gain and a write a charge, so each item chooses runs of hits, as it does under expiry.
docs/reference/proofs.md has the argument.
"""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Floats, frozen, grouped, starts_of
from ...formulations.delivery.instance import HIT, DeliveryInstance, DeliverySolution
from ...formulations.delivery.score import empty_solution
from ...formulations.milp.standard_form import StandardForm
from ...heuristics.traces.admission import admit, typical_cutoff
from ...heuristics.traces.intervals import Chains, Intervals, Stream, best_runs, chains_of
from ..bracket import Bracket
from ..rule_prices import RulePrices
from . import multipliers
from .multipliers import Blocks, PathStep, Spans, rank_of
from .params import DEFAULT, TraceParams


def variant_relaxation(
    bracket: Bracket, rng: np.random.Generator, params: TraceParams = DEFAULT
) -> "TraceVariant | None":
    instance, extension = bracket.instance, bracket.problem.extension
    assert isinstance(instance, DeliveryInstance)
    if not instance.independent or extension.addition.decided > 2 * len(instance.requests):
        return None
    caches = _every_interval(instance)
    return TraceVariant(bracket, PricedRuns(instance, caches, extension.form, params), rng) if caches else None


def _every_interval(instance: DeliveryInstance) -> list[Intervals]:
    """Of each cache that has any. A rule may need a hit that saves nothing, as in the warm-up."""
    stream, (order, start) = (
        Stream.of(instance, instance.requests.slot, 0),
        grouped(instance.requests.user, instance.users),
    )
    caches = (
        stream.intervals(order[start[at] : start[at + 1]], room) for at, room in enumerate(instance.capacity.tolist())
    )
    return [cache for cache in caches if len(cache.size)]


class PricedRuns(PathStep):
    """Its spans are the intervals of all `caches`, chain by chain. Sizes are shares of their cache.

    The variables of `prices` are each request's `hit`, then each one's `admit`, and then the rule's own. Holding span k
    makes a hit of the request `ends[k]`. Unless the span before it is held too, the request `begins[k]` is a write.
    """

    def __init__(
        self, instance: DeliveryInstance, caches: list[Intervals], rule: StandardForm, params: TraceParams
    ) -> None:
        self.params, self._count, chains = params, len(instance.requests), list(map(chains_of, caches))
        self.caches = [cache.take(own.order) for cache, own in zip(caches, chains, strict=True)]
        first_multipliers = [instance.cost_unit * cache.capacity / typical_cutoff(cache) for cache in caches]
        self.blocks = Blocks([len(c.rows) for c in caches], [1] * len(caches), first_multipliers, params.multipliers)
        self.cuts = starts_of(np.array([len(cache.size) for cache in caches]))
        parts = [
            (
                c.begin + step,
                c.end + step,
                c.size / c.capacity,
                c.rows[c.begin],
                c.rows[c.end],
                own.start[:-1] + place,
                own.stale + place,
            )
            for c, own, step, place in zip(
                self.caches, chains, self.blocks.first_step.tolist(), self.cuts.tolist(), strict=False
            )
        ]
        *spans, self.begins, self.ends, start, stale = map(np.concatenate, zip(*parts, strict=True))
        self.spans, self.share = Spans(*spans), np.zeros(len(stale), np.float32)
        self.mean = np.zeros(len(stale), np.float32)  # The mean of `share` of late.
        self.follows = np.ones(len(stale), np.bool_)
        self.follows[start] = False

        gain = instance.cost_of(slice(None)) * (np.arange(self._count) >= instance.first_scored)
        self.empty, self.gain = gain.sum().item(), gain[self.ends].astype(float)
        # A variable that the rule has fixed at 1 becomes a row, so that it gets a multiplier too.
        rule = rule.with_limits_as_rows(np.flatnonzero(rule.lower[: 2 * self._count] > 0))
        self.prices = RulePrices(rule, np.tile(gain.astype(float), 2), params.variant.rule)
        may_hit, may_write = np.split(self.prices.rule.upper[: 2 * self._count] > 0, 2)
        slot, user, item = instance.requests.columns()
        self._may_write = may_write & (slot < slot[-1]) & (instance.size[item] <= instance.capacity[user])
        self._barred = np.flatnonzero(~self._may_write[self.begins])
        self.chains = _within(Chains(stale[:0], np.append(start, np.int32(len(stale))), stale), may_hit[self.ends])

    def choose(self, charge: Floats, chosen: Bools) -> tuple[float, float]:
        profit, write, idle = self.priced(self.prices)
        most = best_runs(self.chains, np.subtract(profit, charge, out=charge), chosen, write) + idle.sum()
        surplus = self.prices.bound_from(most)
        self.mean += (self.share - self.mean) / np.float32(1 + self._responses * self.params.variant.memory)
        self.answer(self.prices, chosen, idle > 0)
        self.prices.move_own_variables()
        self.prices.move_multipliers()
        return surplus, most + self.empty

    def priced(self, prices: RulePrices) -> tuple[Floats, Floats, Floats]:
        """By span, what its hit gains and what a run that begins there is charged. By request, what a miss earns.

        A write that the rule rewards is counted at every miss, and takes no room. That can only raise the bound.
        """
        on_hit, on_write = np.split(prices.charge[: 2 * self._count], 2)
        idle, write = np.maximum(-on_write, 0) * self._may_write, np.maximum(on_write[self.begins], 0)
        write[self._barred] = np.inf
        return self.gain - (on_hit + idle)[self.ends], write, idle

    def answer(self, prices: RulePrices, held: Bools, rewarded: Bools | bool = False) -> None:
        """Tell the prices the hits and writes of these spans."""
        hit, admit = np.split(prices.x[: 2 * self._count], 2)
        hit[:], admit[:] = 0, rewarded
        hit[self.ends[held]], admit[self.ends[held]] = 1, 0
        admit[self.begins[held & ~self.after_held(held)]] = 1

    def after_held(self, held: Bools) -> Bools:
        return self.follows & np.roll(held, 1)


def _within(chains: Chains, allowed: Bools) -> Chains:
    """No run reaches a span that is not allowed."""
    stop = np.where(allowed, len(allowed), np.arange(len(allowed))).astype(np.int32)
    return chains._replace(stale=np.minimum(chains.stale, np.minimum.accumulate(stop[::-1])[::-1]))


class TraceVariant:
    def __init__(self, bracket: Bracket, step: PricedRuns, rng: np.random.Generator) -> None:
        self._bracket, self._step, self._rng, self._params = bracket, step, rng, step.params.variant

    def tighten(self, effort: int) -> None:
        step, params, budget = self._step, self._params, self._bracket.budget
        self._bracket.prove(step.empty - multipliers.least_limit(step, step.begin_round(effort), budget))
        step.prices.widen_steps(params.least_step)
        plan = step.prices.with_own_variables_fixed()
        plan.widen_steps(params.repair_step, params.rule.first_step)
        for _ in range(params.plans):
            step.answer(plan, self._rounded(plan, budget))
            plan.define_own_variables()
            if plan.rows_hold() or budget.expired():
                break
            plan.move_multipliers(only_up=True)  # What these rows need found no room.

    def polish(self, effort: int) -> None:
        """Each round has a rounding of its own instead."""

    def finish(self) -> None:
        """The model goes to HiGHS as for any other variant."""

    def _rounded(self, plan: RulePrices, budget: Budget) -> Bools:
        step, params = self._step, self._params
        charge = step.blocks.charges(step.spans, np.empty(len(step.share)))
        profit, write, _ = step.priced(plan)
        # Each item leans to the spans that were held more often than its draw, so that equal items go both ways.
        draw = self._rng.uniform(params.least_draw, 1 - params.least_draw, len(step.chains.start))
        leaning = charge - params.lean * (step.mean - draw[np.cumsum(~step.follows)]) * (charge + np.abs(profit))
        held = np.empty(len(charge), np.bool_)
        share: Array = step.mean
        best_runs(step.chains, profit - leaning, held, write)
        for rent in (leaning, 0.0):  # The second pass fills the room that the first has left.
            held = share = self._repaired(self._fitting(held, share, charge, profit, write), plan, rent, budget)
            self._bracket.consider(self._solution(held))
        return held

    def _fitting(self, held: Bools, share: Array, charge: Floats, profit: Floats, write: Floats) -> Bools:
        """Spans that all fit together: first the `held` ones, and then those that would add to their gain."""
        step = self._step
        # Holding a span spares the write of a run that begins just after it.
        spared = np.roll(np.where(step.follows & held, np.minimum(write, 1e300), 0), -1)
        gain = profit - np.where(step.after_held(held), 0, write) + spared
        rank = rank_of(charge / np.maximum(gain, 1e-300), np.where(held, share, 0.0), self._params.unkept_penalty)
        rank = np.where(held, np.minimum(rank, 1e30), np.where(gain > 0, np.clip(rank, 0, 1e30), np.inf))
        ranks = np.split(rank, step.cuts[1:-1])
        return np.concatenate([admit(cache, own) for cache, own in zip(step.caches, ranks, strict=True)])

    def _repaired(self, fitting: Bools, plan: RulePrices, rent: Floats | float, budget: Budget) -> Bools:
        """The best runs among spans that fit, at prices that move until the rows hold. Their room costs `rent`."""
        step, params, held = self._step, self._params, np.empty_like(fitting)
        chains, prices = _within(step.chains, fitting), plan.with_own_variables_fixed()
        noise = 1 + params.noise * self._rng.uniform(-1, 1, len(held))  # It breaks the ties among equal runs.
        for moves in range(params.repair_moves + params.most_raises):
            profit, write, _ = step.priced(prices)
            best_runs(chains, profit * noise - rent, held, write)
            step.answer(prices, held)
            prices.define_own_variables()
            is_late = moves >= params.repair_moves or budget.expired()
            if (is_late or not prices.multiplier.any()) and prices.rows_hold():
                break
            prices.move_multipliers(only_up=is_late)
        return held

    def _solution(self, held: Bools) -> DeliverySolution:
        step, instance = self._step, self._bracket.instance
        assert isinstance(instance, DeliveryInstance)
        nothing = empty_solution(instance)
        keep, packet = nothing.keep.copy(), nothing.packet.copy()
        keep[step.begins[held]], packet[step.ends[held]] = keep[step.ends[held]], HIT
        return DeliverySolution(frozen(keep), frozen(packet))
