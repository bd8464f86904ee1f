"""The simple rules of placement and routing: the most requested items, random ones, and replacement policies."""

from functools import partial
from typing import Any, Literal

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Ints
from ...formulations.data.tables import Contents
from ...formulations.errors import Skipped
from ...formulations.hooks import online
from ...formulations.instance import StoringInstance
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import PlacementInstance, PlacementSolution
from ...formulations.routing.coverage import route
from ...formulations.routing.instance import RoutingInstance, RoutingSolution
from ..local_search import greedy
from ..traces.policies import POLICIES
from ..traces.replay import NO_HISTORY, stay_ends_of_history
from .packing import first_fit


def most_requested(instance: StoringInstance, cache: Ints, item: Ints, requests: Array) -> Contents:
    """Each cache takes the items that its own users ask for most, the lower index on a tie, skipping what won't fit."""
    keys, inverse = np.unique(cache * instance.items + item, return_inverse=True)
    total = np.bincount(inverse, requests)
    cache, item = np.divmod(keys[np.argsort(-total, kind="stable")[: np.count_nonzero(total)]], instance.items)
    taken = first_fit(cache, instance.footprint[item], instance.capacity)
    return Contents.from_pairs(instance.caches, cache[taken], item[taken])


def drawn(instance: StoringInstance, items: Ints, rng: np.random.Generator) -> Contents:
    """Each cache takes these items in a random order of its own."""
    parts = []
    for cache in range(instance.caches):
        order = rng.permutation(items)
        taken = first_fit(np.full(len(order), cache), instance.footprint[order], instance.capacity)
        parts.append(np.sort(order[taken]))
    return Contents.joined(parts)


class Popular:
    """The most requested items, by the forecast."""

    def decide(self, view: PlacementView) -> Contents:
        return _by_demand(view.expected)


class RandomFill:
    """Random items, drawn once and then kept."""

    reads_forecast = False

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._rng = rng

    def decide(self, view: PlacementView) -> Contents:
        if view.slot:
            return view.expected.initial_contents
        return drawn(view.expected, np.flatnonzero(view.storable), self._rng)


def replay_placement(instance: PlacementInstance, policy: Any, rng: np.random.Generator) -> PlacementSolution:
    history = instance.history
    if history is None:
        raise Skipped(NO_HISTORY)
    if instance.uncacheable is not None:
        history = history.take(instance.cacheable[history.item])
    station = instance.home[history.user]
    ends = stay_ends_of_history(instance, station, history.item, policy, rng)
    # A stay covers the slots after that of its request, up to the one in which it ends.
    slots_held = np.append(history.slot, instance.slots - 1)[ends] - history.slot
    row = np.repeat(np.arange(len(ends)), slots_held)
    slot = history.slot[row] + 1 + np.arange(len(row)) - np.searchsorted(row, row)
    lists = instance.slots * instance.caches
    contents = Contents.from_pairs(lists, slot * instance.caches + station[row], history.item[row])
    return PlacementSolution.from_contents(instance.slots, contents)


def placement_by_demand(instance: PlacementInstance) -> PlacementSolution:
    return PlacementSolution([_by_demand(instance)] * instance.slots)


def _by_demand(instance: PlacementInstance) -> Contents:
    demand = instance.demand
    return most_requested(instance, instance.home[demand.user], demand.item, demand.p)


@online
def popular(instance: RoutingInstance, budget: Budget, rng: np.random.Generator) -> RoutingSolution:
    """The most requested items, by the history."""
    return route(instance, _popular_contents(instance), offers=False)


@online
def random_fill(instance: RoutingInstance, budget: Budget, rng: np.random.Generator) -> RoutingSolution:
    """Random items."""
    return route(instance, drawn(instance, np.arange(instance.items), rng), offers=False)


def replay_routing(instance: RoutingInstance, policy: Any, rng: np.random.Generator) -> RoutingSolution:
    return route(instance, contents_after_history(instance, policy, rng), offers=False)


@partial(online, unless=lambda placement: placement == "greedy")
def similarity(
    instance: RoutingInstance,
    budget: Budget,
    rng: np.random.Generator,
    *,
    placement: Literal["popular", "lru", "lfu", "greedy"] = "popular",
) -> RoutingSolution:
    """Serves each request by the best of its item and the similar ones offered, from a simple placement."""
    if instance.pinned is not None:
        contents = instance.pinned
    elif placement == "popular":
        contents = _popular_contents(instance)
    elif placement == "greedy":
        solution = greedy(instance, budget.share(1), rng)
        assert isinstance(solution, RoutingSolution)
        contents = solution.placement
    else:
        contents = contents_after_history(instance, POLICIES[placement], rng)
    return route(instance, contents, offers=True)


def contents_after_history(instance: RoutingInstance, policy: Any, rng: np.random.Generator) -> Contents:
    """What each server holds after the history of its own users, or `pinned` where that is given."""
    if instance.history is None:
        raise Skipped(NO_HISTORY)
    if instance.pinned is not None:
        return instance.pinned
    history = instance.history.take(instance.cacheable[instance.history.item])
    server, item = instance.server[history.user], history.item
    stays = stay_ends_of_history(instance, server, item, policy, rng) == len(item)
    return Contents.from_pairs(instance.caches, server[stays], item[stays])


def _popular_contents(instance: RoutingInstance) -> Contents:
    history = instance.history
    if instance.pinned is not None:
        return instance.pinned
    if history is None:
        raise Skipped("the instance has no history to count requests in")
    return most_requested(instance, instance.server[history.user], history.item, np.ones(len(history)))


def routing_by_demand(instance: RoutingInstance) -> RoutingSolution:
    demand = instance.demand
    return route(instance, most_requested(instance, instance.server[demand.user], demand.item, demand.w), offers=True)
