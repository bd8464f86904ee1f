"""ARC, by Megiddo and Modha (FAST 2003), with its lists measured in bytes. See docs/reference/solvers.md."""

from typing import NamedTuple

import numpy as np

from ..trace import Trace
from .queues import NOWHERE, Record, Segments, empty_segments, enter, layout, leave, oldest, record

RECENT, FREQUENT, RECENT_GHOST, FREQUENT_GHOST = 1, 2, 3, 4  # The paper's T1, T2, B1 and B2.
STATE = layout(recent_target=np.float64, incoming_size=np.int64, came_from=np.int64)


class Arc(NamedTuple):
    """Splits the cache between items seen once and items seen again, and learns the split from what it evicted."""

    lists: Segments
    state: Record
    capacity: int

    @classmethod
    def empty(cls, trace: Trace, capacity: int, seed: int) -> "Arc":
        return cls(empty_segments(trace, 4), record(STATE), capacity)

    def hit(self, item: int) -> None:
        leave(self.lists, item)
        enter(self.lists, FREQUENT, item)

    def miss(self, item: int, size: int) -> bool:
        state, used = self.state, self.lists.used
        state.incoming_size, state.came_from = size, self.lists.nodes[item].segment
        if state.came_from == RECENT_GHOST:
            step = size * max(used[FREQUENT_GHOST] / used[RECENT_GHOST], 1.0)
            state.recent_target = min(state.recent_target + step, self.capacity)
        elif state.came_from == FREQUENT_GHOST:
            step = size * max(used[RECENT_GHOST] / used[FREQUENT_GHOST], 1.0)
            state.recent_target = max(state.recent_target - step, 0.0)
        if state.came_from != NOWHERE:
            leave(self.lists, item)
        return True

    def evict(self) -> int:
        lists, nodes, used, state = self.lists, self.lists.nodes, self.lists.used, self.state
        if state.came_from == NOWHERE:
            seen_once = used[RECENT] + used[RECENT_GHOST]
            if seen_once + state.incoming_size > self.capacity:
                forgotten = oldest(nodes, RECENT_GHOST if used[RECENT_GHOST] else RECENT)
                was_held = nodes[forgotten].segment == RECENT
                leave(lists, forgotten)
                if was_held:
                    return forgotten
            elif used[FREQUENT_GHOST] and (seen_once + used[FREQUENT] + used[FREQUENT_GHOST]) // 2 >= self.capacity:
                leave(lists, oldest(nodes, FREQUENT_GHOST))
        over_target = used[RECENT] > state.recent_target or (
            used[RECENT] == state.recent_target and state.came_from == FREQUENT_GHOST
        )
        from_recent = used[RECENT] > 0 and (over_target or used[FREQUENT] == 0)
        victim = oldest(nodes, RECENT if from_recent else FREQUENT)
        leave(lists, victim)
        enter(lists, RECENT_GHOST if from_recent else FREQUENT_GHOST, victim)
        return victim

    def admit(self, item: int, size: int) -> None:
        enter(self.lists, RECENT if self.state.came_from == NOWHERE else FREQUENT, item)
