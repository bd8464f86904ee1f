"""The policies that count no requests: LRU, FIFO, SIEVE and random eviction."""

from typing import NamedTuple

import numpy as np

from ....formulations.data.arrays import Array
from ..trace import Trace
from .queues import Record, append, empty_queues, end_of, layout, node_layout, pop_oldest, record, remove


class Lru(NamedTuple):
    """Evicts the least recently used item."""

    nodes: Array

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Lru":
        return cls(empty_queues(node_layout(), trace.items))

    def hit(self, item: int) -> None:
        remove(self.nodes, item)
        append(self.nodes, 0, item)

    def evict(self) -> int:
        return pop_oldest(self.nodes, 0)

    def admit(self, item: int, size: int) -> None:
        append(self.nodes, 0, item)


ENDS = layout(oldest=np.int64, vacant=np.int64)


class Fifo(NamedTuple):
    """Evicts the item that was admitted first."""

    ring: Array
    ends: Record

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Fifo":
        return cls(np.empty(trace.items, np.uint32), record(ENDS))

    def hit(self, item: int) -> None:
        pass

    def evict(self) -> int:
        at = self.ends.oldest
        self.ends.oldest = at + 1 if at + 1 < len(self.ring) else 0
        return self.ring[at]

    def admit(self, item: int, size: int) -> None:
        at = self.ends.vacant
        self.ends.vacant = at + 1 if at + 1 < len(self.ring) else 0
        self.ring[at] = item


HAND = layout(at=np.int64)


class Sieve(NamedTuple):
    """A hand sweeps from old items to new ones, and evicts the first that had no hit since it last passed.

    By Zhang, Yang, Yue, Vigfusson and Rashmi (NSDI 2024).
    """

    nodes: Array
    hand: Record

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Sieve":
        nodes = empty_queues(node_layout(visited=np.bool_), trace.items)
        return cls(nodes, record(HAND, at=end_of(nodes, 0)))

    def hit(self, item: int) -> None:
        self.nodes[item].visited = True

    def evict(self) -> int:
        nodes, at = self.nodes, self.hand.at
        while nodes[at].visited or at == end_of(nodes, 0):
            nodes[at].visited = False
            at = nodes[at].newer
        self.hand.at = nodes[at].newer
        remove(nodes, at)
        return at

    def admit(self, item: int, size: int) -> None:
        append(self.nodes, 0, item)


# Park and Miller's generator. Its products fit 64 bits, and its period is longer than any trace.
MODULUS, MULTIPLIER = 2**31 - 1, 48271
STATE = layout(held=np.int64, draw=np.int64)


class Random(NamedTuple):
    """Evicts an item at random."""

    items: Array
    state: Record

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Random":
        return cls(np.empty(trace.items, np.uint32), record(STATE, draw=1 + seed % (MODULUS - 1)))

    def hit(self, item: int) -> None:
        pass

    def evict(self) -> int:
        state = self.state
        state.draw = state.draw * MULTIPLIER % MODULUS
        at = state.draw * state.held // MODULUS
        state.held -= 1
        victim, self.items[at] = self.items[at], self.items[state.held]
        return victim

    def admit(self, item: int, size: int) -> None:
        self.items[self.state.held] = item
        self.state.held += 1
