"""S3-FIFO, by Yang, Zhang, Qiu, Yue and Rashmi (SOSP 2023), in bytes. See docs/reference/solvers.md."""

from typing import NamedTuple

import numpy as np

from ..trace import Trace
from .queues import Record, Segments, empty_segments, enter, layout, leave, oldest, record

SMALL, MAIN, GHOST = 1, 2, 3
HITS_TO_MOVE_TO_MAIN = 2
MOST_HITS = 3
STATE = layout(returning=np.bool_, has_evicted=np.bool_, small_is_usable=np.bool_)


class S3Fifo(NamedTuple):
    """New items wait in a small queue; those with two hits there, or that return soon, go to the main one."""

    queues: Segments
    state: Record
    small_room: int
    main_room: int
    ghost_room: int

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "S3Fifo":
        small = capacity // 10
        return cls(empty_segments(trace, 3), record(STATE), small, capacity - small, capacity * 9 // 10)

    def hit(self, item: int) -> None:
        node = self.queues.nodes[item]
        node.hits = min(node.hits + 1, MOST_HITS)

    def miss(self, item: int, size: int) -> bool:
        state = self.state
        state.returning = self.queues.nodes[item].segment == GHOST
        if state.returning:
            leave(self.queues, item)
        # An item that would fill the small queue is declined, unless all have been that large: a cache of a few
        # items would otherwise stay empty.
        state.small_is_usable |= size < self.small_room
        return size < self.small_room or not state.small_is_usable

    def evict(self) -> int:
        queues, nodes, used = self.queues, self.queues.nodes, self.queues.used
        self.state.has_evicted = True
        if used[MAIN] <= self.main_room:
            while used[SMALL]:
                item = oldest(nodes, SMALL)
                leave(queues, item)
                if nodes[item].hits < HITS_TO_MOVE_TO_MAIN:
                    enter(queues, GHOST, item)
                    while used[GHOST] > self.ghost_room:
                        leave(queues, oldest(nodes, GHOST))
                    return item
                nodes[item].hits = 0
                enter(queues, MAIN, item)
        while True:
            item = oldest(nodes, MAIN)
            leave(queues, item)
            if not nodes[item].hits:
                return item
            nodes[item].hits -= 1
            enter(queues, MAIN, item)

    def admit(self, item: int, size: int) -> None:
        filling_up = not self.state.has_evicted and self.queues.used[SMALL] >= self.small_room
        self.queues.nodes[item].hits = 0
        enter(self.queues, MAIN if self.state.returning or filling_up else SMALL, item)
