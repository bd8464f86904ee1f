"""The Lagrangian bound of a `Coverage`, and the search for its multipliers. docs/reference/proofs.md has the proof."""

from functools import partial

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats, Ints
from ...heuristics.coverage.peer_multipliers import PeerMultipliers
from ...heuristics.knapsack import knapsack, nested_knapsack
from .params import MultiplierParams


class DemandMultipliers:
    """Multipliers on each demand's "at most one option", each fetch and each peer limit leave one knapsack a cache.

    They are found by primal-dual proximal steps on the LP relaxation, whose solution is `x`. Each one moves on
    the scale of its own demand, since popular demands are worth orders of magnitude more than rare ones.

    A cache may be `on` by only a share. It then has that share of its room, and of each copy at most.
    """

    def __init__(self, cover: Coverage, params: MultiplierParams) -> None:
        self.params, self.x, self.on = params, np.zeros(cover.copies), np.ones(len(cover.capacity))
        self.peer = PeerMultipliers(cover, params.least_peer_step)
        self.demand, self._fetch = np.zeros(cover.demands), np.zeros(cover.copies)
        self.capacity = np.zeros((len(cover.capacity), 3) if cover.fetch_limited else len(cover.capacity))
        self.profit = np.zeros(cover.copies)
        self._steps = 0
        self.revalue(cover)
        self._move_multipliers(self.profit)

    def revalue(self, cover: Coverage) -> None:
        """Go on with other values for the same copies and demands. The bound holds again after `improve`."""
        self.cover = self.charged = cover
        self._fetch = np.where(cover.before < 0, cover.fetch, self._fetch)
        count, best_value = np.diff(cover.option_start), cover.option_value[cover.option_start[:-1]]
        self.demand = np.minimum(self.demand, best_value)
        demand_scale, fetch_scale = self.params.step * best_value, self.params.step * cover.fetch * (cover.before >= 0)
        self._demand_step, self._fetch_step = demand_scale / count, fetch_scale / 2
        # The method converges if each copy's step is at most one over the scales of the multipliers that it moves.
        scale = np.bincount(cover.option_copy, np.repeat(demand_scale, count), cover.copies) + fetch_scale
        # A share of its own profit and fetch gives a scale to a copy that moves none.
        scale += np.append(fetch_scale, 0.0)[cover.after] + 0.01 * (np.abs(cover.linear_profit) + cover.fetch)
        self._copy_step = 1 / np.maximum(scale, 1e-9 * scale.max(initial=0) + 1e-200)

    def improve(self) -> None:
        if self.cover.limited:
            self.peer.adapt(self.charged, self.x, 1 / (1 + self._steps / self.params.peer_decay))
            self.charged = self.peer.applied()
        spare = np.empty_like(self.profit)
        move = _move_within_limits if self.cover.fetch_limited else partial(move_copies, on=self.on)
        for _ in range(self.params.steps):
            self._move_multipliers(spare)
            move(self.charged, self.x, spare, self.profit, self._copy_step, self.capacity)
            self.profit, spare = spare, self.profit
        self._steps += self.params.steps

    def bound(self, most_states: int | None = None) -> tuple[float, Bools]:
        """A bound that is valid after any number of steps, and the copies that the knapsacks chose for it."""
        if self.cover.fetch_limited:
            profit, chosen = _packed_within_limits(self.cover, self.profit, self.params)
        else:
            profit, chosen = packed(self.cover, self.profit, most_states or self.params.knapsack_states)
        return self.bound_from(float(profit.sum())), chosen

    def bound_from(self, earned: float) -> float:
        """The bound, where the copies can earn at most so much of their `profit`."""
        return self.cover.base + float(self.demand.sum() + self.peer.per_byte @ self.cover.limit) + earned

    def _move_multipliers(self, profit: Floats) -> None:
        move_multipliers(self.charged, self.x, self.demand, self._demand_step, self._fetch, self._fetch_step, profit)


@compiled
def move_multipliers(
    cover: Coverage, x: Floats, multiplier: Floats, step: Floats, fetch: Floats, fetch_step: Floats, profit: Floats
) -> None:
    """Move all multipliers, and write what each copy earns at the new ones."""
    option_copy, option_value = cover.option_copy, cover.option_value
    for copy in range(len(x)):
        before = cover.before[copy]
        if before >= 0:
            moved = fetch[copy] + fetch_step[copy] * (x[copy] - x[before])
            fetch[copy] = min(max(moved, 0.0), cover.fetch[copy])
            profit[before] += fetch[copy]
        profit[copy] = cover.linear_profit[copy] - fetch[copy]
    for d in range(len(multiplier)):
        first, stop = cover.option_start[d], cover.option_start[d + 1]
        # The options above the new multiplier raise it by as much as they are stored; it lies where the two meet.
        moved, option = multiplier[d] - step[d], first
        while option < stop and option_value[option] > moved:
            moved = min(moved + step[d] * x[option_copy[option]], option_value[option])
            option += 1
        multiplier[d] = moved = max(moved, 0.0)
        for above in range(first, option):
            profit[option_copy[above]] += max(option_value[above] - moved, 0.0)


@compiled
def move_copies(
    cover: Coverage, x: Floats, profit: Floats, earlier: Floats, step: Floats, per_byte: Floats, on: Floats
) -> None:
    """Move `x` along the extrapolated profit, and back to within each capacity by a multiplier on bytes."""
    for cache in range(len(per_byte)):
        first, stop = cover.copy_start[cache], cover.copy_start[cache + 1]
        if on[cache] == 0:
            x[first:stop] = 0
            continue
        for copy in range(first, stop):
            x[copy] += step[copy] * (2 * profit[copy] - earlier[copy])
        part = (x[first:stop], cover.size[first:stop], step[first:stop])
        per_byte[cache] = fitting_multiplier(*part, on[cache] * cover.capacity[cache], per_byte[cache], on[cache])
        for copy in range(first, stop):
            x[copy] = min(max(x[copy] - step[copy] * per_byte[cache] * cover.size[copy], 0.0), on[cache])


@compiled
def _move_within_limits(
    cover: Coverage, x: Floats, profit: Floats, earlier: Floats, step: Floats, per_byte: Floats
) -> None:
    """Where the fetch limit binds, new and old copies fit their parts of the room apart, by a multiplier each."""
    size, new = cover.size, cover.new
    x += step * (2 * profit - earlier)
    for cache, limit in enumerate(cover.fetch_limit):
        copies, room = np.arange(cover.copy_start[cache], cover.copy_start[cache + 1]), cover.capacity[cache]
        fetched, kept = copies[new[copies]], copies[~new[copies]]
        x[fetched[size[fetched] > limit]] = 0
        fitted = _fitted(x[copies], size[copies], step[copies], room, per_byte[cache, 0:])
        if (fitted * size[copies] * new[copies]).sum() <= limit:
            x[copies] = fitted
        else:
            x[fetched] = _fitted(x[fetched], size[fetched], step[fetched], limit, per_byte[cache, 1:])
            x[kept] = _fitted(x[kept], size[kept], step[kept], room - limit, per_byte[cache, 2:])


@compiled
def _fitted(x: Floats, size: Ints, step: Floats, room: int, multiplier: Floats) -> Floats:
    """`multiplier[0]` is kept from step to step."""
    if room == 0:
        return np.zeros(len(x))
    multiplier[0] = fitting_multiplier(x, size, step, float(room), multiplier[0], 1.0)
    return np.minimum(np.maximum(x - step * multiplier[0] * size, 0.0), 1.0)


@compiled
def fitting_multiplier(x: Floats, size: Ints, step: Floats, capacity: float, multiplier: float, most: float) -> float:
    """Newton's method from the last multiplier, kept inside a shrinking interval."""
    low, high = 0.0, np.inf
    for _ in range(60):
        load = slope = ceiling = 0.0
        for at in range(len(x)):
            push = step[at] * size[at]
            moved = x[at] - push * multiplier
            if moved > 0:
                load += size[at] * min(moved, most)
                slope += size[at] * push * (moved < most)
                ceiling = max(ceiling, x[at] / push)
        if abs(load - capacity) <= 1e-4 * capacity or (multiplier == 0 and load <= capacity):
            break
        low, high = (multiplier, min(high, ceiling)) if load > capacity else (low, multiplier)
        multiplier = max(multiplier + (load - capacity) / slope, 0.0) if slope else 0.0
        if not (low < multiplier < high or (multiplier == low == 0 and load < capacity)):
            multiplier = (low + high) / 2
    return multiplier


@compiled
def packed(cover: Coverage, profit: Floats, most_states: int) -> tuple[Floats, Bools]:
    """The most that each cache can earn, and the copies chosen."""
    most, chosen = np.zeros(len(cover.capacity)), np.zeros(len(profit), np.bool_)
    for cache in range(len(cover.capacity)):
        first, stop = cover.copy_start[cache], cover.copy_start[cache + 1]
        chosen[first:stop], most[cache] = knapsack(
            profit[first:stop], cover.size[first:stop], cover.capacity[cache], most_states
        )
    return most, chosen


def _packed_within_limits(cover: Coverage, profit: Floats, params: MultiplierParams) -> tuple[Floats, Bools]:
    most, chosen = np.zeros(len(cover.capacity)), np.zeros(len(profit), np.bool_)
    for cache, (room, limit) in enumerate(zip(cover.capacity, cover.fetch_limit, strict=True)):
        own = slice(*cover.copy_start[cache : cache + 2])
        copies = profit[own], cover.size[own], cover.new[own]
        chosen[own], most[cache] = nested_knapsack(*copies, room, limit, params.nested_states, params.nested_splits)
    return most, chosen
