"""The bound for one cache whose every byte gains the same: Belady's rule on items that may be cut up.

That rule is optimal for such items, and is computed in integers. With equal sizes nothing is cut, so it is the optimum.
"""

import heapq

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints
from ...heuristics.traces.intervals import Intervals


def applies(intervals: Intervals) -> bool:
    """Whether gains are in proportion to sizes, as with a cost in bytes or equal sizes, and nothing expires."""
    size, gain = intervals.size, intervals.gain
    return not len(intervals.expires) and (np.array_equal(gain, size) or ((gain == 1).all() and not np.ptp(size)))


def relax(intervals: Intervals, pinned: Bools | None = None) -> tuple[int, Array]:
    """The most that any solution saves, and a rank for each interval: first those kept whole, then the short ones.

    The `pinned` intervals, which must fit, are never cut.
    """
    kept = _kept_bytes(intervals, np.zeros(0, np.bool_) if pinned is None else pinned)
    saved = int(kept.sum()) // int(intervals.size[0] // intervals.gain[0])
    length = (intervals.end - intervals.begin).astype(np.float32)
    return saved, np.where(kept == intervals.size, np.float32(0), length * (1.5 - kept / intervals.size))


@compiled
def _kept_bytes(intervals: Intervals, pinned: Bools) -> Ints:
    kept = intervals.size.copy()
    ending = np.full(len(intervals.rows), -1, np.int32)
    furthest_first = [0]
    furthest_first.pop()
    used = now = 0
    for at in range(len(kept)):
        while now < intervals.begin[at]:
            now += 1
            if ending[now] >= 0:
                used -= kept[ending[now]]
        ending[intervals.end[at]] = at
        used += kept[at]
        if not (len(pinned) and pinned[at]):
            heapq.heappush(furthest_first, 0 - intervals.end[at])  # "0 -" widens the 32 bits to the heap's 64.
        while used > intervals.capacity:
            victim = ending[-furthest_first[0]]
            cut = min(kept[victim], used - intervals.capacity)
            kept[victim], used = kept[victim] - cut, used - cut
            if not kept[victim]:
                heapq.heappop(furthest_first)
    return kept
