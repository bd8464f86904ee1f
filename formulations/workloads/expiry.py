"""From lifetimes in seconds to the last request at which each copy is fresh."""

import numpy as np

from ..compiled import compiled
from ..data.arrays import Array, Bools, Floats, Ints, numbered

ROWS_IN_A_BUCKET = 8


def last_fresh(time: Floats | None, lifetime: Floats, outdated: Bools | None, item: Array) -> Ints:
    """For each request to one cache, the last request at which the copy that it fetches is fresh, or else itself.

    A copy is fresh while its age is below its lifetime, and until the next `outdated` request for its item.
    `time` is sorted. Without it, all requests are taken to come at once.
    """
    time = np.zeros(len(item)) if time is None else time
    # Decimal times are rounded, and an age that equals the lifetime must not pass for a lower one.
    rounding = 2 * np.spacing(np.abs(time[[0, -1]]).max())
    last = _last_before(time, time + (lifetime - rounding))
    if outdated is not None and outdated.any():
        _end_before_outdated(last, item if item.max() < len(item) else numbered(item)[0].astype(item.dtype), outdated)
    return last


@compiled
def _last_before(time: Floats, deadline: Floats) -> Ints:
    """A binary search of all the times would mostly wait for memory, so it is kept to one bucket of equal length."""
    rows, buckets = len(time), len(time) // ROWS_IN_A_BUCKET + 1
    scale = buckets / max(time[-1] - time[0], 1e-9)
    start = np.zeros(buckets + 2, np.int64)
    for moment in time:
        start[int((moment - time[0]) * scale) + 1] += 1
    start = np.cumsum(start)
    last = np.empty(rows, np.int64)
    for row in range(rows):
        last[row] = int((min(max(deadline[row], time[0]), time[-1]) - time[0]) * scale)
    for row in range(rows):
        low, length = start[last[row]], start[last[row] + 1] - start[last[row]]
        while length:
            half = (length + 1) // 2
            low += half * (time[low + half - 1] < deadline[row])
            length -= half
        last[row] = max(low - 1, row)
    return last


@compiled
def _end_before_outdated(last: Ints, item: Array, outdated: Bools) -> None:
    end = np.full(item.max() + 1, len(last))
    for row in range(len(last) - 1, -1, -1):
        last[row] = min(last[row], end[item[row]])
        if outdated[row]:
            end[item[row]] = row - 1
