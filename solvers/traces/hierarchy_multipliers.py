"""The bound for one parent and its edges: multipliers on each cache's bytes over time.

Each item then takes its cheapest way alone. That is a dynamic programme with two states, whether the parent holds the
item. While it does, each edge's interval is either kept or sent up::

    cost ≥ Σ over items of the cheapest way, charges included − Σ over caches of capacity · Σ μ

With expiry, every copy counts as being as new as the newest that has left the origin, which can only lower the cost.
Part of that is won back: any run of an edge's intervals that outlasts every copy must have a miss, and has a multiplier
for that rule.
"""

from math import ceil

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints, frozen, starts_of
from ...heuristics.traces.admission import admit, typical_cutoff
from ...heuristics.traces.family import Family
from ...heuristics.traces.intervals import Intervals
from ...heuristics.traces.runs import chains_of
from .blocks import Blocks, charges
from .hierarchy_params import FAMILY
from .params import SEPARATE
from .paths import Items, cheapest_paths
from .renewals import surcharge


class FamilyMultipliers:
    """The caches' steps lie one after another on one axis. Each request has two spans on it, which are its edge's
    interval and the parent's since the family's last request for the item. One that cannot be held has size 0.

    Sizes are shares of their cache. In bytes, a small cache's multipliers would swamp a large one's in the running sum.
    """

    def __init__(self, family: Family) -> None:
        self.family, stream, count = family, family.stream, len(family.rows)
        order, start = _by_item(stream.item, len(stream.size))
        self._place = np.empty(count, np.int32)
        self._place[order] = np.arange(count)
        # An edge's copy counts as new as the newest that has left the origin, and none outlives a later one.
        newest, last = _newest(order, start, stream.expires)
        self.items = Items(start, family.up[order].astype(float), family.origin[order].astype(float), last)
        self.edges = family.intervals(None if stream.expires is None else frozen(newest))
        parent = stream._replace(expires=None, first_scored=0).intervals(stream.slot, family.capacity)
        caches = [*self.edges, parent]

        shift = (sum(len(cache.rows) for cache in caches) // SEPARATE.first_blocks).bit_length()
        blocks = np.array([(len(cache.rows) >> shift) + 1 for cache in caches])
        begin, end, size = self._spans = (
            np.zeros(2 * count, np.int32),
            np.zeros(2 * count, np.int32),
            np.zeros(2 * count),
        )
        for cache, offset in zip(caches, starts_of(blocks)[:-1] << shift, strict=True):
            spans = self._places(cache) + (count if cache is parent else 0)
            begin[spans], end[spans] = cache.begin + offset, cache.end + offset
            size[spans] = cache.size / max(cache.capacity, 1)
        multiplier = np.repeat([self._first_multiplier(cache) for cache in caches], blocks)
        self.blocks = Blocks(shift, np.ones(len(multiplier)), multiplier)
        expiring = [(cache, chains_of(cache)) for cache in self.edges if len(cache.expires)]
        self._chains = [chains._replace(order=self._places(cache)[chains.order]) for cache, chains in expiring]
        self._barred = size == 0
        self._share = np.zeros(2 * count, np.float32)
        self.least_cost = 0

    def improve(self, iterations: int, budget: Budget) -> None:
        blocks, charge, chosen = self.blocks, np.empty(len(self._share)), np.empty(len(self._share), np.bool_)
        for _ in range(iterations):
            if budget.expired():
                break
            charges(*self._spans, blocks.shift, blocks.paid(), charge)
            np.copyto(charge, np.inf, where=self._barred)
            (edge, parent), (at_edge, at_parent) = np.split(charge, 2), np.split(chosen, 2)
            worth = blocks.worth()
            climbs = np.zeros(len(edge), np.bool_)
            worth += sum(
                surcharge(chains, self.items.up, edge, FAMILY.renewal_strength, climbs) for chains in self._chains
            )
            cost = cheapest_paths(self.items, edge, parent, at_edge, at_parent)
            at_edge &= ~climbs
            error = 8 * (len(charge) + len(blocks.multiplier) + 100) * np.finfo(float).eps * (cost + worth)
            self.least_cost = max(self.least_cost, ceil(cost - worth - error))
            blocks.follow(self._spans, chosen, self._share)

    def rounded(self) -> list[tuple[Intervals, Bools]]:
        """Each edge's intervals that fit. First come those that are cheap, and kept by the relaxation."""
        charge = np.empty(len(self._share))
        charges(*self._spans, self.blocks.shift, self.blocks.paid(), charge)
        (at_edge, at_parent), kept = np.split(self._share, 2), []
        for cache in self.edges:
            place = self._places(cache)
            unshielded = np.maximum(1 - at_parent[place], FAMILY.least_unshielded * at_edge[place])
            gain = self.items.up[place] + self.items.origin[place] * unshielded
            useful = gain > 0
            cache, place = cache.take(useful), place[useful]
            rank = charge[place] / gain[useful] * (1 + FAMILY.unkept_penalty * (1 - at_edge[place]))
            kept.append((cache, admit(cache, rank)))
        return kept

    def _places(self, cache: Intervals) -> Array:
        return self._place[cache.rows[cache.end]]

    def _first_multiplier(self, cache: Intervals) -> float:
        if not len(cache.size):
            return 1e-30
        weight = (self.family.up + self.family.origin)[cache.rows[cache.end]].sum() / max(cache.gain.sum(), 1)
        return max(weight, 1e-9) / 2 / typical_cutoff(cache) * cache.capacity


@compiled
def _by_item(item: Ints, items: int) -> tuple[Array, Ints]:
    start = np.zeros(items + 2, np.int64)
    for one in item:
        start[one + 2] += 1
    start, order = np.cumsum(start), np.empty(len(item), np.int32)
    for at, one in enumerate(item):
        order[start[one + 1]] = at
        start[one + 1] += 1
    return order, np.unique(start)


@compiled
def _newest(order: Array, start: Ints, expires: Ints | None) -> tuple[Ints, Array]:
    """By position, the latest expiry of the item so far. By place, the last place that is no later than that."""
    newest, last = np.empty(len(order), np.int64), np.empty(len(order), np.int32)
    for item in range(len(start) - 1):
        until, end = 0, start[item]
        for place in range(start[item], start[item + 1]):
            until = len(order) if expires is None else max(until, expires[order[place]])
            while end + 1 < start[item + 1] and order[end + 1] <= until:
                end += 1
            newest[order[place]], last[place] = until, end
    return newest, last
