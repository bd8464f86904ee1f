"""Greedy and local search for a hierarchy."""

import numpy as np

from ...formulations.data.arrays import frozen, grouped
from ...formulations.hierarchy.instance import HierarchyInstance, HierarchySolution
from ..incumbent import Incumbent
from .family import Family
from .intervals import Stream
from .one_cache import CacheSearch


class HierarchySearch:
    """`alone` has each cache without parent or edges, after the weight of its uplink."""

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator) -> None:
        instance = incumbent.instance
        assert isinstance(instance, HierarchyInstance)
        self.instance, self.incumbent, self.rng = instance, incumbent, rng
        self._time, (cache, item) = frozen(np.arange(len(instance.requests))), instance.requests.columns()
        following, in_bytes = np.full(instance.items, -1, np.int32), instance.cost == "bytes"
        stream = Stream(self._time, item, instance.expires, instance.size, instance.warmup, in_bytes, following)
        order, start = grouped(instance.top[cache], instance.caches)
        self.families: list[Family] = []
        self.alone: list[tuple[int, CacheSearch]] = []
        for top in np.flatnonzero(np.diff(start)).tolist():
            rows = order[start[top] : start[top + 1]]
            if top in instance.parent:
                self.families.append(Family(instance, top, rows, stream))
            elif len((intervals := stream.intervals(rows, int(instance.capacity[top]))).size):
                self.alone.append((int(instance.uplink[top]), CacheSearch(intervals)))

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
            cache.anneal(sweeps, self.rng, budget)

        for _, cache in self.alone:
            cache.anneal(sweeps, self.rng, budget)
        for family in self.families:
            if not budget.expired():
                family.respond(solve)
        self.offer()

    @property
    def objective(self) -> int:
        saved = sum(weight * cache.saved for weight, cache in self.alone)
        return int(self.incumbent.empty) - saved - sum(family.empty - family.cost for family in self.families)

    def offer(self) -> None:
        if self.objective >= self.incumbent.objective:
            return
        hops, keep, keep_parent = np.ones(len(self._time), np.int64), self._time.copy(), self._time.copy()
        for _, cache in self.alone:
            cache.intervals.keep(self._time, cache.kept, keep)
            hops[cache.intervals.rows[cache.intervals.end[cache.kept]]] = 0
        for family in self.families:
            rows, at_edge, routes = family.rows, family.at_edge, family.best
            hops[rows] = routes.level - ~at_edge
            keep[rows] = rows[np.where(at_edge, routes.keep_edge, routes.keep_parent)]
            keep_parent[rows] = rows[routes.keep_parent]
        self.incumbent.offer(HierarchySolution(frozen(hops), frozen(keep), frozen(keep_parent)))
