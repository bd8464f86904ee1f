"""The relaxation of traces. Each parent with its edges is a problem of its own, and so is each other cache."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from ...formulations.budget import Budget
from ...formulations.milp.standard_form import ROUNDING
from ...heuristics.traces.hierarchy_search import Family, HierarchySearch, Routes
from ...heuristics.traces.search import CacheSearch, SeparateSearch
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from . import divisible, multipliers
from .one_cache import OneCache
from .params import DEFAULT, TraceParams
from .two_levels import TwoLevelPath

HIGHS_SHARE = 0.9  # of the time left; the rest is for the bound on the items that it was not given


def separate_caches(bracket: Bracket, rng: np.random.Generator, traces: TraceParams = DEFAULT) -> "Traces":
    """For delivery where no transmission is shared."""
    search = SeparateSearch(bracket, rng, traces.search)
    return Traces(bracket, search, [(1, cache) for cache in search.caches], [], traces)


def hierarchy(bracket: Bracket, rng: np.random.Generator, traces: TraceParams = DEFAULT) -> "Traces":
    search = HierarchySearch(bracket, rng, traces.search)
    return Traces(bracket, search, search.alone, search.families, traces)


class Traces:
    """Each cache that is `alone` comes after the weight of its uplink. `search.offer` puts all solutions together."""

    def __init__(
        self,
        bracket: Bracket,
        search: SeparateSearch | HierarchySearch,
        alone: list[tuple[int, CacheSearch]],
        families: list[Family],
        params: TraceParams,
    ) -> None:
        self._bracket, self._search = bracket, search
        self._caches = [(weight, OneCache(cache, params)) for weight, cache in alone]
        self._families = [OneFamily(family, search.rng, self._prove, params) for family in families]
        self._prove()

    def tighten(self, effort: int) -> None:
        budget, lacking = self._bracket.budget, self._lacking() if effort > 1 else inf
        for weight, cache in self._caches:
            if weight and cache.width > 0 and not budget.expired():
                cache.tighten(effort, budget, cache.most_saved - lacking / weight)
        for family in self._open_families():
            family.tighten(effort, budget)
        self._prove()
        self._search.offer()

    def polish(self, effort: int) -> None:
        for cache in self._open_caches():
            cache.polish(effort, self._search.rng, self._bracket.budget)
        for family in self._open_families():
            family.polish(effort, self._bracket.budget)
        self._search.offer()

    def finish(self) -> None:
        bracket, caches = self._bracket, self._open_caches()
        for done, cache in enumerate(caches):
            if not bracket.done():
                cache.finish(HIGHS_SHARE / (len(caches) - done), bracket.budget)
                self._prove()
        self._search.offer()
        if self._open_families() and not bracket.done() and (milp := bracket.problem.own_bounds.milp):
            solve_if_small(bracket, milp)

    def _lacking(self) -> float:
        """The rise of the bound, in gains, by which the best solution meets the target. Generous, against rounding."""
        bracket = self._bracket
        rise = bracket.objective / (1 + bracket.budget.target_gap) - (bracket.bound or 0)
        return 1.01 * rise / self._search.instance.cost_unit + 1 if rise > 0 else inf

    def _open_caches(self) -> list[OneCache]:
        return [cache for weight, cache in self._caches if weight and cache.width > 0]

    def _open_families(self) -> list["OneFamily"]:
        return [family for family in self._families if family.width > 0]

    def _prove(self) -> None:
        saved = sum(weight * cache.most_saved for weight, cache in self._caches)
        saved += sum(family.most_saved for family in self._families)
        empty, instance = self._bracket.empty, self._search.instance
        # With fractions, `empty` is a sum that floats have rounded.
        self._bracket.prove(
            (empty if instance.has_whole_costs else empty * (1 - ROUNDING)) - saved * instance.cost_unit
        )


class OneFamily:
    """A bound on what a parent and its edges can save. `prove` reports it at once, since a rounding may take long."""

    def __init__(
        self, family: Family, rng: np.random.Generator, prove: Callable[[], None], params: TraceParams
    ) -> None:
        self._family, self._rng, self._prove, self._params = family, rng, prove, params
        self._step, self.most_saved = TwoLevelPath(family, params), family.empty
        self._rounded: Routes | None = None

    @property
    def width(self) -> int:
        return self.most_saved - (self._family.empty - self._family.cost)

    def tighten(self, effort: int, budget: Budget) -> None:
        family, solve = self._family, partial(self._solve_cache, effort, budget)
        if effort == 1 and not budget.expired() and (most_saved := _most_saved_link_by_link(family)) is not None:
            self.most_saved = most_saved
            family.respond(solve)  # Belady's rule level by level, which often meets that bound.
        if self.width > 0:
            iterations = self._step.begin_round(effort)
            self.most_saved = min(self.most_saved, multipliers.most_saved(self._step, iterations, budget))
            self._prove()
            if not budget.expired() or family.cost == family.empty:
                self._rounded = family.complete(self._step.rounded(), solve)

    def polish(self, effort: int, budget: Budget) -> None:
        routes, self._rounded = self._rounded, None
        for _ in range(self._params.family.responses):
            if not budget.expired():
                routes = self._family.respond(partial(self._solve_cache, effort, budget), routes)

    def _solve_cache(self, effort: int, budget: Budget, search: CacheSearch) -> None:
        """One cache, given the others."""
        cache, own_effort = OneCache(search, self._params), 1
        while own_effort <= min(effort, self._params.family.most_parent_effort) and cache.width > 0:
            cache.tighten(own_effort, budget)
            own_effort *= 2
        if cache.width > 0:
            cache.polish(1, self._rng, budget)


def _most_saved_link_by_link(family: Family) -> int | None:
    """No edge misses less than it would alone, and no family less than one cache of all its bytes would.

    This extends Gill's bound for a chain (FAST 2008) to trees and to a cost in bytes. It is None unless Belady's rule
    solves those caches directly. The multipliers come near it, but may take long to reach it.
    """
    stream, pooled = family.stream, family.capacity + sum(capacity for _, capacity in family.edges)
    if stream.expires is not None:
        return None
    weights, caches, saved = [family.origin_weight, *family.edge_weights], [(stream.slot, pooled), *family.edges], 0
    for weight, cache in zip(weights, caches, strict=True):
        if weight and len((intervals := stream.intervals(*cache)).size):
            if not divisible.applies(intervals):
                return None
            saved += weight * divisible.relax(intervals)[0]
    return saved
