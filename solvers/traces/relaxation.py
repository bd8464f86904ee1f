"""The relaxation of delivery where no transmission is shared, so that each cache is a problem of its own.

The relaxation of a hierarchy. Each parent with its edges is a problem of its own, and so is each other cache.

A bound on each link apart. It extends Gill's bound for a chain (FAST 2008) to trees and to a cost in bytes.

Where nothing expires and Belady's rule applies, no edge misses less than it would alone, and no parent with its edges
misses less than one cache of all their bytes.
"""

from functools import partial

import numpy as np

from ...heuristics.traces.hierarchy_search import Family, HierarchySearch, Routes
from ...heuristics.traces.intervals import Intervals
from ...heuristics.traces.search import CacheSearch, SeparateSearch
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from ..rounds import ROUNDS
from . import divisible
from .hierarchy import reduced_milp
from .one_cache import OneCache, finish_all
from .params import FAMILY
from .two_levels import FamilyMultipliers


class SeparateCaches:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, SeparateSearch(bracket, rng)
        self.caches = [OneCache(cache) for cache in self.search.caches]
        self._prove()

    def tighten(self, effort: int) -> None:
        for cache in self._open():
            if not self.bracket.budget.expired():
                cache.tighten(effort, self.bracket.budget)
        self._prove()
        self.search.offer()

    def polish(self, effort: int) -> None:
        for cache in self._open():
            cache.polish(effort, self.search.rng, self.bracket.budget)
        self.search.offer()

    def finish(self) -> None:
        finish_all(self._open(), self.bracket, self._prove)
        self.search.offer()

    def _open(self) -> list[OneCache]:
        return [cache for cache in self.caches if cache.is_open]

    def _prove(self) -> None:
        self.bracket.prove(self.bracket.empty - sum(cache.most_saved for cache in self.caches))


class Families:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, HierarchySearch(bracket, rng)
        self.alone = [(weight, OneCache(cache)) for weight, cache in self.search.alone]
        self.families = [FamilyMultipliers(family) for family in self.search.families]
        self._latest: dict[FamilyMultipliers, Routes] = {}
        self._prove()

    def tighten(self, effort: int) -> None:
        budget = self.bracket.budget
        for cache in self._open_caches():
            if not budget.expired():
                cache.tighten(effort, budget)
        for multipliers in self._open_families():
            self._tighten_family(multipliers, effort)
        self._prove()
        self.search.offer()

    def polish(self, effort: int) -> None:
        budget = self.bracket.budget
        for cache in self._open_caches():
            cache.polish(effort, self.search.rng, budget)
        for multipliers in self._open_families():
            routes = self._latest.pop(multipliers, None)
            for _ in range(FAMILY.responses):
                if not budget.expired():
                    routes = multipliers.family.respond(partial(self._solve, effort), routes)
        self.search.offer()

    def finish(self) -> None:
        finish_all(self._open_caches(), self.bracket, self._prove)
        self.search.offer()
        if self._open_families() and not self.bracket.done():
            solve_if_small(self.bracket, reduced_milp)

    def _tighten_family(self, multipliers: FamilyMultipliers, effort: int) -> None:
        family, budget, solve = multipliers.family, self.bracket.budget, partial(self._solve, effort)
        if effort == 1 and not budget.expired() and (bound := pooled_bound(family)) is not None:
            multipliers.least_cost = bound
            family.respond(solve)  # Belady's rule level by level, which often meets that bound.
        if effort >= ROUNDS.least_effort:
            multipliers.blocks.refine()
        if multipliers.least_cost < family.cost:
            multipliers.improve(FAMILY.iterations * effort, budget)
            self._prove()
            if not budget.expired() or family.cost == family.empty:
                self._latest[multipliers] = family.complete(multipliers.rounded(), solve)

    def _solve(self, effort: int, search: CacheSearch) -> None:
        """One cache, given the others."""
        cache, budget = OneCache(search), self.bracket.budget
        own = 1
        while own <= min(effort, FAMILY.most_parent_effort) and cache.is_open:
            cache.tighten(own, budget)
            own *= 2
        if cache.is_open:
            cache.polish(1, self.search.rng, budget)

    def _open_caches(self) -> list[OneCache]:
        return [cache for weight, cache in self.alone if weight and cache.is_open]

    def _open_families(self) -> list[FamilyMultipliers]:
        return [one for one in self.families if one.least_cost < one.family.cost]

    def _prove(self) -> None:
        saved = sum(weight * cache.most_saved for weight, cache in self.alone)
        saved += sum(one.family.empty - one.least_cost for one in self.families)
        self.bracket.prove(self.bracket.empty - saved)


def pooled_bound(family: Family) -> int | None:
    """No edge misses less than it would alone, and no family less than one cache of all its bytes would.

    None unless Belady's rule solves those directly. The multipliers come near it, but may take long to reach it.
    """
    stream, room = family.stream, family.capacity + sum(capacity for _, capacity in family.edges)
    if stream.expires is not None or not (stream.in_bytes or stream.size.min() == stream.size.max()):
        return None
    saved = family.origin_weight * _most_saved(stream.intervals(stream.slot, room))
    for weight, edge in zip(family.edge_weights, family.edges, strict=True):
        saved += weight * _most_saved(stream.intervals(*edge)) if weight else 0
    return family.empty - saved


def _most_saved(cache: Intervals) -> int:
    return divisible.relax(cache)[0] if len(cache.size) else 0
