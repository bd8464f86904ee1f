"""Belady's rule, which knows the future. It is optimal only for one cache, equal sizes, no expiry and `decline`."""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.solution import Solution
from ..packets import Grouping
from .online import replay
from .policies.queues import Record, layout, record
from .policies.ranking import Ranking, earns_room, empty_ranking, insert, pop_lowest, rerank
from .trace import Trace

NOW = layout(priority=np.float64, never=np.int64)


def belady(
    instance: DeliveryInstance,
    budget: Budget,
    rng: np.random.Generator,
    *,
    decline: bool = False,
    grouping: Grouping = "auto",
) -> Solution:
    """Evicts the item whose next request is furthest away. One that is stale or updated by then counts as unused.

    With `decline`, a missed item is left out if it would displace one that is asked for sooner.
    """
    return replay(instance, DecliningBelady if decline else Belady, rng, grouping=grouping)


class Belady(NamedTuple):
    """`following[at]` is when the item of request `at` is next read. `now.priority` is that of the current one."""

    ranking: Ranking
    following: Array
    now: Record

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Belady":
        following, never = _next_reads(trace.item, trace.updates, trace.items), len(trace.item)
        if trace.expires is not None and trace.time is not None:  # Then it is a slot, as an expiry is.
            never = trace.time.max(initial=0) + 1
            following = np.append(trace.time, never)[following]
        return cls(empty_ranking(trace, capacity), following, record(NOW, never=never))

    def foresee(self, at: int, fresh_until: int) -> None:
        following = self.following[at]
        self.now.priority = -float(following if following <= fresh_until else self.now.never)

    def hit(self, item: int) -> None:
        rerank(self.ranking, item, self.now.priority)

    def evict(self) -> int:
        return pop_lowest(self.ranking)

    def admit(self, item: int, size: int) -> None:
        insert(self.ranking, item, self.now.priority)


class DecliningBelady(Belady):
    def miss(self, item: int, size: int) -> bool:
        return earns_room(self.ranking, self.now.priority, size)


@compiled
def _next_reads(item: Array, updates: Bools | None, items: int) -> Array:
    following, upcoming = np.empty(len(item), np.int32), np.full(items, len(item), np.int32)
    for at in range(len(item) - 1, -1, -1):
        following[at], upcoming[item[at]] = upcoming[item[at]], at
        if updates is not None and updates[at]:
            upcoming[item[at]] = len(item)
    return following
