"""Greedy and local search for placement.

Simple online policies for placement: the most requested items, random ones, and replacement policies.
"""

from functools import partial
from typing import Any

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.tables import Contents
from ...formulations.errors import Skipped
from ...formulations.placement.coverage import coverage, solution_of
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import PlacementInstance
from ...formulations.placement.solution import PlacementSolution
from ..incumbent import Incumbent
from ..replacement.stays import NO_HISTORY, stay_ends_of_history
from .fill import drawn, first_fit, most_requested
from .search import CopySearch


def copy_search(incumbent: Incumbent, rng: np.random.Generator) -> CopySearch:
    instance = incumbent.instance
    assert isinstance(instance, PlacementInstance)
    cover = coverage(instance)
    return CopySearch(incumbent, rng, cover, partial(solution_of, instance, cover))


def with_idle_copies(instance: PlacementInstance, chosen: Contents) -> Contents:
    """For one slot: items in place that serve nobody stay while there is room, unless they count as redundant."""
    if len(instance.held):
        return chosen
    initial = instance.initial_contents
    idle = ~np.isin(initial.keys(instance.items), chosen.keys(instance.items))
    cache, item = np.r_[chosen.cache, initial.cache[idle]], np.r_[chosen.item, initial.item[idle]]
    taken = first_fit(cache, instance.footprint[item], instance.capacity)
    return Contents.from_pairs(instance.caches, cache[taken], item[taken])


class Popular:
    """The most requested items, by the forecast."""

    def decide(self, view: PlacementView) -> Contents:
        expected = view.expected
        return most_requested(expected, expected.home[expected.demand.user], expected.demand.item, expected.demand.p)


class RandomFill:
    """Random items, drawn once and then kept."""

    reads_forecast = False

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._rng = rng

    def decide(self, view: PlacementView) -> Contents:
        if view.slot:
            return view.expected.initial_contents
        return drawn(view.expected, np.flatnonzero(view.storable), self._rng)


def replay(instance: PlacementInstance, policy: Any, rng: np.random.Generator) -> PlacementSolution:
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
