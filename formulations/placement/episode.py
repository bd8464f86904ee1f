"""Placement one slot at a time, showing an online solver only what it may know."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from ..budget import Budget
from ..data.arrays import Bools, Floats, Ints, grouped
from ..data.tables import Contents
from ..progress import METER
from ..workloads.provenance import is_from_a_log
from .instance import Demand, Held, History, PlacementInstance, PlacementSolution, Weights
from .score import Terms, check_slot, slot_terms

Rows = TypeVar("Rows", Demand, Held)


@dataclass(frozen=True)
class PlacementView:
    """What is known when a slot is decided.

    `expected` is this slot as an instance of one slot: the network, the forecast as its demand, `held`, the weights,
    and what the stations now hold as `initial`. Where `expected.hidden_weights` is set, its weights are 1/3 each.
    `requests` are the rows of `history` that came since the last view, or None if the instance has no history.
    `last_demand` and `last_reward` are the true ones of the slot before, and None in slot 0.
    `storable` marks the items that can be stored. A log's catalogue names the items of its future too, so there an
    item is left out of any placement until it has been asked for. An uncacheable item always is.
    """

    slot: int
    slots: int
    expected: PlacementInstance
    requests: History | None
    last_demand: Demand | None
    last_reward: float | None
    storable: Bools

    def evidence(self, before: PlacementInstance) -> tuple[Floats, float]:
        """What the last reward says of the weights: (H, −R, E), and the sum that they were weighted to.

        `before` is the `expected` of the view before this one.
        """
        assert self.last_demand is not None and self.last_reward is not None
        got = slot_terms(before, self.last_demand, before.held, before.initial_contents, self.expected.initial_contents)
        signed = np.array([got.hit_ratio, -got.redundancy, got.delay_efficiency])
        return signed, self.last_reward + before.fetch_cost * got.refill


class PlacementPolicy(Protocol):
    """An online solver. If it has a method `start(budget, rng)`, that is called before slot 0.

    One with `reads_forecast = False` is shown an empty forecast.
    """

    def decide(self, view: PlacementView) -> Contents | Sequence[Any]:
        """For each station, the items to store in this slot."""


class PlacementEpisode:
    def __init__(self, instance: PlacementInstance) -> None:
        self._instance = instance
        self._demand_rows = grouped(instance.demand.slot, instance.slots)
        self._forecast_rows = grouped(instance.shown_demand.slot, instance.slots)
        self._held_rows = grouped(instance.held.slot, instance.slots)
        self._storable = np.full(instance.items, not is_from_a_log(instance))
        self._storable[instance.initial_contents.item] = True
        self._placements: list[Contents] = []
        self._last_demand: Demand | None = None
        self._last_reward: float | None = None
        self.last_terms: Terms | None = None
        self._take_in_requests()

    @property
    def slot(self) -> int:
        return len(self._placements)

    @property
    def done(self) -> bool:
        return self.slot == self._instance.slots

    def view(self) -> PlacementView:
        instance, slot = self._instance, self.slot
        hidden = Weights.checked("weights", [[1 / 3] * 3])
        expected = instance.replace(
            slots=1,
            demand=self._of_this_slot(instance.shown_demand, self._forecast_rows),
            forecast=None,
            held=self._of_this_slot(instance.held, self._held_rows),
            weights=hidden if instance.hidden_weights else instance.weights.take(slice(slot, slot + 1)),
            initial=self._stored(),
            history=None,
            probabilities=None,  # It would undo the forecast's noise.
            note=None,  # It names the seed from which the demand was drawn.
        )
        self._storable[expected.demand.item] = True
        past = self._requests, self._last_demand, self._last_reward
        return PlacementView(slot, instance.slots, expected, *past, self._storable & instance.cacheable)

    def step(self, placement: Contents | Sequence[Any]) -> float:
        """Decide the slot, and return its reward: the slot's term of the objective."""
        instance = self._instance
        contents = Contents.checked(f"placement[{self.slot}]", placement)
        check_slot(instance, self.slot, contents)
        kept = self._storable[contents.item] & instance.cacheable[contents.item]
        if not kept.all():
            contents = Contents.from_pairs(len(contents), contents.cache[kept], contents.item[kept])
        self._last_demand = self._of_this_slot(instance.demand, self._demand_rows)
        held = self._of_this_slot(instance.held, self._held_rows)
        self.last_terms = slot_terms(instance, self._last_demand, held, self._stored(), contents)
        self._last_reward = self.last_terms.value(instance, self.slot)
        self._placements.append(contents)
        self._take_in_requests()
        return self._last_reward

    def solution(self) -> PlacementSolution:
        return PlacementSolution(self._placements)

    def _take_in_requests(self) -> None:
        history, self._requests = self._instance.history, None
        if history is not None:
            self._requests = history.take(slice(*np.searchsorted(history.slot, [self.slot - 1, self.slot])))
            self._storable[self._requests.item] = True

    def _stored(self) -> Contents:
        return self._placements[-1] if self._placements else self._instance.initial_contents

    def _of_this_slot(self, table: Rows, rows: tuple[Ints, Ints]) -> Rows:
        order, start = rows
        part = table.take(order[start[self.slot] : start[self.slot + 1]])
        return replace(part, slot=np.zeros(len(part), np.int64))


def is_online(instance: PlacementInstance, policy: PlacementPolicy) -> bool:
    """Where there is no forecast, the demand that is scored is shown in its place."""
    return instance.forecast is not None or not getattr(policy, "reads_forecast", True)


def play(
    instance: PlacementInstance, policy: PlacementPolicy, budget: Budget, rng: np.random.Generator
) -> PlacementSolution:
    if hasattr(policy, "start"):
        policy.start(budget, rng)
    episode = PlacementEpisode(instance if getattr(policy, "reads_forecast", True) else instance.replace(forecast=[]))
    with METER.replaying(instance.slots):
        for _ in METER.counted(instance.slots):
            episode.step(policy.decide(episode.view()))
    return episode.solution()
