"""Belady's rule, which knows the future. It is optimal only for one cache, equal sizes, no expiry and `decline`."""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.solution import Solution
from ..packets import Grouping
from .online import replay
from .policies.queues import Record, layout, record
from .policies.ranking import Ranking, demote, earns_room, empty_ranking, insert, pop_lowest, promote
from .trace import Trace

NOW = layout(priority=np.float64)


def belady(
    instance: DeliveryInstance,
    budget: Budget,
    rng: np.random.Generator,
    *,
    decline: bool = False,
    grouping: Grouping = "auto",
) -> Solution:
    """Evicts the item whose next request is furthest away. One that will be stale by then counts as never asked for.

    With `decline`, a missed item is left out if it would displace one that is asked for sooner.
    """
    return replay(instance, DecliningBelady if decline else Belady, rng, grouping=grouping)


class Belady(NamedTuple):
    """`following[at]` is the next request for the item of request `at`. `now.priority` is that of the current one."""

    ranking: Ranking
    following: Array
    now: Record

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Belady":
        return cls(empty_ranking(trace, capacity), _next_requests(trace.item, trace.items), record(NOW))

    def foresee(self, at: int, fresh_until: int) -> None:
        following = self.following[at]
        self.now.priority = -float(following if following <= fresh_until else len(self.following))

    def hit(self, item: int) -> None:
        # Only the renewal of a stale copy can raise a priority.
        if self.now.priority < self.ranking.heap[self.ranking.ranks[item].place].priority:
            demote(self.ranking, item, self.now.priority)
        else:
            promote(self.ranking, item, self.now.priority)

    def evict(self) -> int:
        return pop_lowest(self.ranking)

    def admit(self, item: int, size: int) -> None:
        insert(self.ranking, item, self.now.priority)


class DecliningBelady(Belady):
    def miss(self, item: int, size: int) -> bool:
        return earns_room(self.ranking, self.now.priority, size)


@compiled
def _next_requests(item: Array, items: int) -> Array:
    following, upcoming = np.empty(len(item), np.int32), np.full(items, len(item), np.int32)
    for at in range(len(item) - 1, -1, -1):
        following[at], upcoming[item[at]] = upcoming[item[at]], at
    return following
