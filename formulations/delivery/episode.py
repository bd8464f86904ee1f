"""Delivery one slot at a time, showing an online solver only what it may know."""

from collections.abc import Callable, Iterable, KeysView, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from ..budget import Budget
from ..data.arrays import Bools, Ints
from ..errors import Infeasible
from ..progress import METER
from .instance import HIT, DeliveryInstance, DeliverySolution

# Takes the item and the cost of each missing request of a slot, and which two may share; returns their labels.
Grouper = Callable[[Ints, Ints, Bools], Ints]


@dataclass(frozen=True)
class DeliveryView:
    """One slot, after its requests have been served from the caches as they stood at its start.

    `setting` is the instance without its requests. `requests` maps each user who asks to its item, and `missed` lists
    those who did not hold it. `cost` is what the slot's transmissions cost, were it past the warm-up.
    `caches[user]` holds the items from the slot's start, and `free[user]` is the room that they leave.
    Under expiry, `setting.expires` is empty and not None, and `renewed` lists the users whose copy was stale and has
    been sent again. A request for an item that is not held and may not be stored leaves nothing to decide: it counts
    in `cost`, and is not among the `requests`. Nor is one that an admission rule holds back. An update costs nothing,
    and is among the `missed`, or else the `renewed`.
    """

    setting: DeliveryInstance
    slot: int
    requests: dict[int, int]
    missed: list[int]
    cost: float
    caches: list[KeysView[int]]
    free: list[int]
    renewed: list[int] = field(default_factory=list)

    def declining(self) -> dict[int, list[int]]:
        """The decision that leaves every cache as it is."""
        return {user: [self.requests[user]] for user in self.missed}


class DeliveryPolicy(Protocol):
    """An online solver that sees all caches. If it has a method `start(budget, rng)`, that is called first."""

    def decide(self, view: DeliveryView) -> Mapping[int, Iterable[int]]:
        """The items that each user drops. A user keeps all the rest, and what it has just asked for."""


class DeliveryEpisode:
    """Steps through the slots that have requests."""

    def __init__(self, instance: DeliveryInstance, grouper: Grouper, offered: Bools | None = None) -> None:
        """An item that is not held is declined where it is not `offered`: by default, where it may not be stored."""
        self._instance, self._grouper = instance, grouper
        self._storable = instance.storable if offered is None else offered
        self._setting = instance.excerpt(slice(0), instance.warmup, note=None)
        self._size: list[int] = instance.size.tolist()
        self._starts = instance.slot_starts()
        self.steps = len(self._starts) - 1 if len(instance.requests) else 0
        self._step, self.done = 0, not self.steps
        self._row_of_held: list[dict[int, int]] = [{} for _ in range(instance.users)]
        self._caches: list[KeysView[int]] = [held.keys() for held in self._row_of_held]
        self._fresh_until: dict[tuple[int, int], int] = {}
        self._free: list[int] = instance.capacity.tolist()
        self._keep = np.full(len(instance.requests), instance.requests.slot.max(initial=0))
        self._packet = np.full(len(instance.requests), HIT)
        self._view: DeliveryView | None = None
        self._offered: list[tuple[int, int, int]] = []  # The row, user and item of each of the view's requests.

    def __getstate__(self) -> dict[str, Any]:
        """Views of a dict's keys cannot be copied or pickled, so they are made again."""
        return vars(self) | {"_caches": [], "_view": self._view and replace(self._view, caches=[])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._caches = [held.keys() for held in self._row_of_held]
        self._view = self._view and replace(self._view, caches=self._caches[:])

    def view(self) -> DeliveryView:
        if self._view is None:
            # `item()` gives plain numbers, which are several times faster here than NumPy's.
            requests, expires, caches = self._instance.requests, self._instance.expires, self._caches
            updates, storable, first = self._instance.updates, self._storable, self._starts.item(self._step)
            slot, sent = requests.slot.item(first), []
            asked: dict[int, int] = {}
            missed: list[int] = []
            renewed: list[int] = []
            self._offered = []
            for row in range(first, self._starts.item(self._step + 1)):
                user, item = requests.user.item(row), requests.item.item(row)
                held = item in caches[user]
                is_stale = held and expires is not None and self._fresh_until[user, item] < slot
                if not held or is_stale or (updates is not None and updates.item(row)):
                    sent.append(row)
                    if expires is not None:
                        self._fresh_until[user, item] = expires.item(row)
                    if not held and storable is not None and not storable.item(row):
                        self._keep[row] = slot
                        continue
                    (renewed if held else missed).append(user)
                asked[user] = item
                self._offered.append((row, user, item))
            cost = self._send(sent) if sent else 0
            self._view = DeliveryView(self._setting, slot, asked, missed, cost, caches[:], self._free[:], renewed)
        return self._view

    def step(self, dropped: Mapping[int, Iterable[int]]) -> None:
        """Admit each request's item, then drop the given ones. Dropping the item asked for declines it."""
        slot = self.view().slot
        drops = [(user, item) for user, items in dropped.items() for item in items] if dropped else ()
        for row, user, item in self._offered:
            if item not in self._caches[user]:
                self._free[user] -= self._size[item]
            self._row_of_held[user][item] = row
        for user, item in drops:
            if not 0 <= user < len(self._caches) or item not in self._caches[user]:
                raise Infeasible(f"in slot {slot}, user {user} drops item {item}, which it does not hold")
            self._keep[self._row_of_held[user].pop(item)] = slot
            self._free[user] += self._size[item]
        self._step, self._view = self._step + 1, None
        self.done = self._step == self.steps
        for _, user, _ in self._offered:
            if self._free[user] < 0 and not self.done:
                name = self._instance.describe("users", user)
                raise Infeasible(f"after slot {slot}, user {name} is {-self._free[user]:,} bytes over its capacity")

    def solution(self) -> DeliverySolution:
        return DeliverySolution(self._keep, self._packet)

    def _send(self, sent: list[int]) -> float:
        instance = self._instance
        if len(sent) == 1:
            self._packet[sent[0]] = 0
            return instance.cost_of(sent[0]).item()
        rows = np.array(sent)
        item = instance.requests.item[rows]
        cost = instance.cost_of(rows)
        if instance.sharing == "none":
            labels = np.arange(len(rows))
        elif instance.sharing == "multicast":
            labels = item
        else:
            holds = self._holds(instance.requests.user[rows].tolist(), item.tolist())
            labels = self._grouper(item, cost, (holds & holds.T) | (item[:, None] == item))
        self._packet[rows] = labels
        cheapest_first = np.argsort(cost)
        return sum(dict(zip(labels[cheapest_first].tolist(), cost[cheapest_first].tolist(), strict=True)).values())

    def _holds(self, users: list[int], wanted: list[int]) -> Bools:
        """Whether each of these users holds each of these items."""
        column = {item: at for at, item in enumerate(wanted)}
        items, holds = column.keys(), np.zeros((len(users), len(wanted)), bool)
        holds.put([a * len(wanted) + column[f] for a, user in enumerate(users) for f in self._caches[user] & items], 1)
        return holds[:, [column[item] for item in wanted]]


def play(
    instance: DeliveryInstance,
    policy: DeliveryPolicy,
    grouper: Grouper,
    budget: Budget,
    rng: np.random.Generator,
    offered: Bools | None = None,
) -> DeliverySolution:
    if hasattr(policy, "start"):
        policy.start(budget, rng)
    episode = DeliveryEpisode(instance, grouper, offered)
    with METER.replaying(episode.steps):
        for _ in METER.counted(episode.steps):
            episode.step(policy.decide(episode.view()))
    return episode.solution()
