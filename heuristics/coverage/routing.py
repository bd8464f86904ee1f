"""Routing's search, and its simple rules with and without recommendation."""

from functools import partial
from typing import Any, Literal

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.tables import Contents
from ...formulations.errors import Skipped
from ...formulations.hooks import online
from ...formulations.routing.coverage import coverage, solution_of
from ...formulations.routing.instance import RoutingInstance
from ...formulations.routing.routes import route
from ...formulations.routing.solution import RoutingSolution
from ..incumbent import Incumbent
from ..local_search import greedy
from ..replacement import POLICIES
from ..replacement.stays import NO_HISTORY, stay_ends_of_history
from .fill import drawn, most_requested
from .search import CopySearch


def copy_search(incumbent: Incumbent, rng: np.random.Generator) -> CopySearch:
    instance = incumbent.instance
    assert isinstance(instance, RoutingInstance)
    cover = coverage(instance)
    return CopySearch(incumbent, rng, cover, partial(solution_of, instance, cover))


@online
def popular(instance: RoutingInstance, budget: Budget, rng: np.random.Generator) -> RoutingSolution:
    """The most requested items, by the history."""
    return route(instance, _popular_contents(instance), offers=False)


@online
def random_fill(instance: RoutingInstance, budget: Budget, rng: np.random.Generator) -> RoutingSolution:
    """Random items."""
    return route(instance, drawn(instance, np.arange(instance.items), rng), offers=False)


def replay(instance: RoutingInstance, policy: Any, rng: np.random.Generator) -> RoutingSolution:
    return route(instance, contents_after_history(instance, policy, rng), offers=False)


@partial(online, unless=lambda placement=None: placement == "greedy")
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
