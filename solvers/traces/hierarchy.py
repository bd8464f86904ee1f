"""A hierarchy's bound without a search, and its MILP with only the holds that could be of use."""

import numpy as np

from ...formulations.data.arrays import Floats
from ...formulations.hierarchy import HIERARCHY
from ...formulations.hierarchy.instance import ORIGIN, HierarchyInstance, HierarchySolution
from ...formulations.milp.terms import terms_limited_to
from ...heuristics.traces.admission import admit, by_area
from ...heuristics.traces.hierarchy_search import HierarchySearch
from ...heuristics.traces.search import CacheSearch
from ..bracket import Bracket
from ..mip.milp import Milp, milp_of


def loose_bound(instance: HierarchyInstance) -> float:
    """An item's first request of all climbs to the origin."""
    cache, item = instance.requests.columns()
    first = np.full(instance.items, len(item))
    np.minimum.at(first, item, np.arange(len(item)))
    first = first[(first >= instance.warmup) & (first < len(item))]
    path = instance.uplink + np.where(instance.parent == ORIGIN, 0, instance.uplink[instance.parent])
    return int(path[cache[first]] @ instance.item_cost[item[first]])


def reduced_milp(instance: HierarchyInstance, most_terms: int) -> Milp:
    from ...formulations.hierarchy.model import build_model  # It loads Pyomo.

    with terms_limited_to(most_terms):
        return milp_of(HIERARCHY, instance, build_model(instance, plain=False))


def round_edges(bracket: Bracket, rng: np.random.Generator, milp: Milp, x: Floats) -> None:
    """The edges first take the relaxation's hits, and each parent then does what it can for the rest."""
    search = HierarchySearch(bracket, rng)
    relaxed = milp.solution(x)
    assert isinstance(relaxed, HierarchySolution)
    missed = relaxed.hops > 0
    for _, cache in search.alone:
        cache.admit(by_area(cache.intervals) * missed[cache.intervals.rows[cache.intervals.end]])
    for family in search.families:
        edges = family.intervals(family.stream.expires)
        kept = [(edge, admit(edge, by_area(edge) * missed[family.rows[edge.rows[edge.end]]])) for edge in edges]
        family.complete(kept, CacheSearch.greedy)
    search.offer()
