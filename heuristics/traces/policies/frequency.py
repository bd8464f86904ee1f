"""The policies that count requests: LFU, perfect LFU and GDSF."""

from typing import NamedTuple

import numpy as np

from ....formulations.data.arrays import Array, Floats, frozen
from ..trace import Trace
from .queues import Record, append, empty_queues, end_of, layout, node_layout, oldest, pop_oldest, record, remove
from .ranking import Ranking, earns_room, empty_ranking, insert, pop_lowest, promote, rerank

NODE = node_layout(hits=np.uint32)


class Lfu(NamedTuple):
    """Evicts the item with the fewest requests since its admission; on a tie, the least recently used."""

    nodes: Array  # with a queue for each count

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Lfu":
        return cls(empty_queues(NODE, trace.items, trace.most_requests))

    def hit(self, item: int) -> None:
        remove(self.nodes, item)
        self.nodes[item].hits += 1
        append(self.nodes, self.nodes[item].hits, item)

    def evict(self) -> int:
        hits = 0
        # Constant time on average: the search takes one step for each hit that the victim has had.
        while oldest(self.nodes, hits) == end_of(self.nodes, hits):
            hits += 1
        return pop_oldest(self.nodes, hits)

    def admit(self, item: int, size: int) -> None:
        self.nodes[item].hits = 0
        append(self.nodes, 0, item)


class PerfectLfu(NamedTuple):
    """LFU whose counts outlive eviction. An item is admitted only in place of items with fewer requests."""

    ranking: Ranking
    requests: Floats

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "PerfectLfu":
        return cls(empty_ranking(trace, capacity), np.zeros(trace.items))

    def hit(self, item: int) -> None:
        self.requests[item] += 1
        promote(self.ranking, item, self.requests[item])

    def miss(self, item: int, size: int) -> bool:
        self.requests[item] += 1
        return earns_room(self.ranking, self.requests[item], size)

    def evict(self) -> int:
        return pop_lowest(self.ranking)

    def admit(self, item: int, size: int) -> None:
        insert(self.ranking, item, self.requests[item])


MISS_COST = 1e6  # Any value gives the same order but for rounding. This one rounds as libCacheSim does.
STATE = layout(age=np.float64, cost=np.float64)


class Gdsf(NamedTuple):
    """Evicts the item with the fewest requests a byte, and ages the rest. It saves misses, not bytes.

    Greedy-Dual-Size-Frequency, by Cherkasova (HP Labs, 1998). Where there is a `miss_cost`, it saves that instead.
    """

    ranking: Ranking
    requests: Array
    state: Record
    miss_cost: Floats

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Gdsf":
        cost = frozen(np.empty(0)) if trace.miss_cost is None else trace.miss_cost
        return cls(empty_ranking(trace, capacity), np.empty(trace.items, np.int32), record(STATE, cost=MISS_COST), cost)

    def foresee(self, at: int, fresh_until: int) -> None:
        if len(self.miss_cost):
            self.state.cost = MISS_COST * self.miss_cost[at]

    def hit(self, item: int) -> None:
        self.requests[item] += 1
        priority = self.state.age + self.requests[item] * self.state.cost / self.ranking.size[item]
        if len(self.miss_cost):
            rerank(self.ranking, item, priority)
        else:  # It can only rise then, which spares a look at the heap.
            promote(self.ranking, item, priority)

    def miss(self, item: int, size: int) -> bool:
        """The missed item is ranked before any eviction, so it may be the one to go."""
        self.requests[item] = 1
        insert(self.ranking, item, self.state.age + self.state.cost / size)
        return True

    def evict(self) -> int:
        victim = pop_lowest(self.ranking)
        self.state.age = self.ranking.ranks[victim].priority
        return victim

    def admit(self, item: int, size: int) -> None:
        pass
