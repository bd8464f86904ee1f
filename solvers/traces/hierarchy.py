"""A hierarchy's bound without a search, and its MILP with only the holds that could be of use."""

import numpy as np

from ...formulations.data.arrays import Floats
from ...formulations.hierarchy import HIERARCHY
from ...formulations.hierarchy.instance import ORIGIN, HierarchyInstance, HierarchySolution
from ...formulations.milp.terms import terms_limited_to
from ...formulations.trace import first_requests
from ...heuristics.traces.admission import admit, by_area
from ...heuristics.traces.hierarchy_search import HierarchySearch
from ...heuristics.traces.search import CacheSearch
from ..bracket import Bracket
from ..mip.milp import Milp, milp_of


def loose_bound(instance: HierarchyInstance) -> float:
    """An item's first request of all climbs to the origin."""
    first = first_requests(instance)
    first = first[first >= instance.warmup]
    path = instance.uplink + np.where(instance.parent == ORIGIN, 0, instance.uplink[instance.parent])
    return (path[instance.requests.cache[first]] * instance.cost_of(first)).sum().item()


def reduced_milp(instance: HierarchyInstance, most_terms: int) -> Milp:
    from ...formulations.hierarchy.model import reduced_model  # It loads Pyomo.

    with terms_limited_to(most_terms):
        return milp_of(HIERARCHY, instance, reduced_model(instance))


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
