"""Greedy and local search for a hierarchy. Given what one level holds, the other is a set of single caches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints, frozen, grouped
from ...formulations.hierarchy.instance import HierarchyInstance, HierarchySolution
from ..incumbent import Incumbent
from .intervals import Intervals, Positions, Stream, last_fresh
from .params import DEFAULT, SearchParams
from .search import CacheSearch

Solve = Callable[[CacheSearch], None]


class Routes(NamedTuple):
    """A feasible solution, by the family's requests. `level` is 0 for an edge, 1 for the parent and 2 for the origin.

    The keeps are positions among those requests, and so is `offered`: until when a copy from above is fresh.
    `covered` says whether the parent holds a fresh copy.
    """

    level: Array
    keep_edge: Positions
    keep_parent: Positions
    covered: Bools
    offered: Positions


class Family:
    """Its requests are `rows` of the instance. Everything else counts positions among them.

    By position, `up` is what the edge's uplink costs, and `origin` what the parent's does. `best` costs `cost`.
    """

    def __init__(self, instance: HierarchyInstance, top: int, rows: Ints, stream: Stream, params: SearchParams) -> None:
        self._params = params
        # Views take no memory, where there is only one family.
        own = slice(None) if len(rows) == len(instance.requests) else rows
        cache, item = instance.requests.cache[own], frozen(instance.requests.item[own])
        first, position = int(np.searchsorted(rows, instance.warmup)), stream.slot[: len(rows)]
        rows = stream.slot[own]
        expires = (
            None if instance.expires is None else frozen(last_fresh(rows, instance.expires[rows]).astype(np.int64))
        )
        self.rows, gain = rows, lambda positions, at, size: stream.gain(rows, positions[at], size)
        updates = None if stream.updates is None else frozen(stream.updates[own])
        self.stream = Stream(position, item, expires, stream.size, first, gain, stream.following, updates)
        self.capacity, self.at_edge = int(instance.capacity[top]), cache != top
        weight = stream.gain(rows, position, stream.size[item]) * (position >= first)
        if updates is not None:
            weight[updates] = 0
        self.up, self.origin = instance.uplink[cache] * self.at_edge * weight, instance.uplink[top] * weight
        order, start = grouped(cache, instance.caches)
        self.edges = [
            (order[start[edge] : start[edge + 1]], int(instance.capacity[edge]))
            for edge in np.flatnonzero(instance.parent == top)
        ]
        self.edge_weights = instance.uplink[instance.parent == top].tolist()
        self.origin_weight = int(instance.uplink[top])
        self.best = self.routed(position.astype(np.int32), position.astype(np.int32))
        self.cost = self.empty = self._cost_of(self.best)

    def intervals(self, expires: Ints | None) -> list[Intervals]:
        """Those of each edge that has any, if its copies were fresh until then."""
        stream = self.stream._replace(expires=expires)
        return [cache for edge in self.edges if len((cache := stream.intervals(*edge)).size)]

    def respond(self, solve: Solve, routes: Routes | None = None) -> Routes:
        """Let each edge make the most of what the parent holds, and then the parent of what the edges miss."""
        routes = routes or self.best
        # Where the parent fetches a copy that it keeps, an edge's hit would only put that fetch off.
        shielded = routes.covered | ((routes.level == 2) & (routes.keep_parent > self.stream.slot))
        gain, kept = self.up + self.origin * ~shielded, []
        for cache in self.intervals(None if self.stream.expires is None else frozen(routes.offered.astype(np.int64))):
            cache = cache._replace(gain=gain[cache.rows[cache.end]])
            if (cache := cache.take(cache.gain > 0)).size.any():
                solve(search := CacheSearch(cache, self._params))
                kept.append((cache, search.kept))
        return self.complete(kept, solve)

    def complete(self, kept: list[tuple[Intervals, Bools]], solve: Solve) -> Routes:
        """The solution with these intervals at the edges. It becomes `best` if it costs less."""
        position = self.stream.slot
        keep_edge, reaches = position.astype(np.int32), np.ones(len(position), np.bool_)
        for cache, chosen in kept:
            cache.keep(position, chosen, keep_edge)
            reaches[cache.rows[cache.end[chosen]]] = False
        while True:
            parent, keep_parent = (
                self.stream.intervals(np.flatnonzero(reaches), self.capacity),
                position.astype(np.int32),
            )
            if len(parent.size):
                solve(search := CacheSearch(parent, self._params))
                parent.keep(position, search.kept, keep_parent)
            routes = self.routed(keep_edge, keep_parent)
            cost, stale = self._cost_of(routes), ~reaches & (routes.level > 0)
            if cost < self.cost:
                self.best, self.cost = routes, cost
            # A copy is as old as the parent's, so it may be stale for a planned hit. The parent then sees one more.
            if self.origin.sum(where=stale & (routes.level == 2)) <= self._params.stale_share * cost:
                return routes
            reaches |= stale
            keep_edge = np.where(stale[keep_edge], position, keep_edge).astype(np.int32)

    def routed(self, keep_edge: Positions, keep_parent: Positions) -> Routes:
        stream, count = self.stream, len(self.rows)
        offered = np.full(count, count, np.int32) if stream.expires is None else stream.expires.astype(np.int32)
        routes = Routes(np.empty(count, np.int8), keep_edge, keep_parent, np.empty(count, np.bool_), offered)
        _route(stream.item, stream.updates, len(stream.size), routes)
        return routes

    def _cost_of(self, routes: Routes) -> int:
        return int(self.up.sum(where=routes.level > 0) + self.origin.sum(where=routes.level > 1))


@compiled
def _route(item: Ints, updates: Bools | None, items: int, routes: Routes) -> None:
    """Complete the routes from their keeps, and from the origin's expiries in `offered`.

    Each request stops at the first fresh copy. An edge's keep ends at its next request for the item.
    """
    count, keep_edge, keep_parent = len(item), routes.keep_edge, routes.keep_parent
    waiting = np.full(count, -1, np.int32)  # Until when the edge's copy for this request is fresh.
    held_until, fresh_until = np.full(items, -1, np.int32), np.empty(items, np.int32)
    for at in range(count):
        if updates is not None and updates[at]:
            waiting[at] = fresh_until[item[at]] = -1
        routes.covered[at] = held_until[item[at]] >= at and fresh_until[item[at]] >= at
        if routes.covered[at]:
            routes.offered[at] = fresh_until[item[at]]
        fresh = waiting[at]
        if fresh >= at:
            routes.level[at] = 0
        else:
            routes.level[at] = 1 if routes.covered[at] else 2
            fresh = fresh_until[item[at]] = routes.offered[at]
            keep_parent[at] = held_until[item[at]] = max(held_until[item[at]], keep_parent[at])
        if keep_edge[at] > at:
            waiting[keep_edge[at]] = fresh


class HierarchySearch:
    """`alone` has each cache without parent or edges, after the weight of its uplink."""

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator, params: SearchParams = DEFAULT) -> None:
        instance = incumbent.instance
        assert isinstance(instance, HierarchyInstance)
        self.instance, self.incumbent, self.rng = instance, incumbent, rng
        self._time = frozen(np.arange(len(instance.requests)))
        stream = Stream.of(instance, self._time, instance.warmup)
        order, start = grouped(instance.top[instance.requests.cache], instance.caches)
        self.families: list[Family] = []
        self.alone: list[tuple[int, CacheSearch]] = []
        for top in np.flatnonzero(np.diff(start)).tolist():
            rows = order[start[top] : start[top + 1]]
            if top in instance.parent:
                self.families.append(Family(instance, top, rows, stream, params))
            elif len((intervals := stream.intervals(rows, int(instance.capacity[top]))).size):
                self.alone.append((int(instance.uplink[top]), CacheSearch(intervals, params)))

    def greedy(self, *, perturbed: bool = False) -> None:
        """The edges as if there were no parent and then the parent; the same once more; and the parent alone first."""

        def solve(cache: CacheSearch) -> None:
            cache.greedy(self.rng if perturbed else None)

        for _, cache in self.alone:
            solve(cache)
        for family in self.families:
            family.respond(solve, family.respond(solve))
            family.respond(solve, family.complete([], solve))
        self.offer()

    def improve(self, sweeps: int) -> None:
        budget = self.incumbent.budget

        def solve(cache: CacheSearch) -> None:
            cache.greedy(self.rng)
            cache.improve(sweeps, self.rng, budget)

        for _, cache in self.alone:
            cache.improve(sweeps, self.rng, budget)
        for family in self.families:
            if not budget.expired():
                family.respond(solve)
        self.offer()

    def offer(self) -> None:
        saved = sum(weight * cache.saved for weight, cache in self.alone)
        saved += sum(family.empty - family.cost for family in self.families)
        if self.incumbent.empty - saved * self.instance.cost_unit < self.incumbent.objective:
            self.incumbent.offer(solution_of(self._time, [cache for _, cache in self.alone], self.families))


def solution_of(time: Ints, alone: list[CacheSearch], families: list[Family]) -> HierarchySolution:
    hops, keep, keep_parent = np.ones(len(time), np.int64), time.copy(), time.copy()
    for cache in alone:
        cache.intervals.keep(time, cache.kept, keep)
        hops[cache.intervals.rows[cache.intervals.end[cache.kept]]] = 0
    for family in families:
        rows, at_edge, routes = family.rows, family.at_edge, family.best
        hops[rows] = routes.level - ~at_edge
        keep[rows] = rows[np.where(at_edge, routes.keep_edge, routes.keep_parent)]
        keep_parent[rows] = rows[routes.keep_parent]
    return HierarchySolution(frozen(hops), frozen(keep), frozen(keep_parent))
