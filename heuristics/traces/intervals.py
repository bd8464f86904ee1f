"""One cache's retention intervals: holding an item from one request to the next turns that next one into a hit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints, grouped
from ...formulations.delivery.instance import DeliveryInstance
from ..replacement.traces import last_fresh

Positions = NDArray[np.int32]


class Intervals(NamedTuple):
    """Interval i takes `size[i]` bytes in the steps from `begin[i]` up to `end[i]`, and saves `gain[i]`.

    Positions count the cache's own requests, and `rows` gives the row of each. Step p lies between positions p and
    p + 1. Intervals are sorted by `begin`. `expires` has, for each position, the last one at which a copy fetched there
    is fresh. It is empty where nothing expires.
    """

    rows: Positions
    capacity: int
    begin: Positions
    end: Positions
    size: Ints
    gain: Ints
    expires: Positions

    def take(self, some: Array | slice) -> "Intervals":
        return self._replace(begin=self.begin[some], end=self.end[some], size=self.size[some], gain=self.gain[some])

    def keep(self, slot: Ints, kept: Bools, keep: Array) -> None:
        """Write this cache's entries of `keep`, given the slot of each row."""
        _write_keep(self, kept, slot, keep)


class Stream(NamedTuple):
    """The requests of all caches, as far as intervals go by them. `following` is all -1 between calls."""

    slot: Ints
    item: Ints
    expires: Ints | None
    size: Ints
    first_scored: int
    in_bytes: bool
    following: Positions

    def intervals(self, rows: Ints, capacity: int) -> Intervals:
        """Those of a cache that is asked for these rows."""
        first = int(np.searchsorted(rows, self.first_scored))
        expires = np.empty(0, np.int32)
        if self.expires is not None:
            expires = last_fresh(self.slot[rows], self.expires[rows])
        begin, end, size, binds = _intervals(rows, self.item, self.size, capacity, first, expires, self.following)
        gain = size if self.in_bytes else np.ones_like(size)
        # Every load is a multiple of the sizes' common divisor, so the rest of the capacity is of no use.
        usable = capacity - capacity % int(np.gcd.reduce(size)) if len(size) else 0
        cache = Intervals(rows.astype(np.int32), usable, begin, end, size, gain, expires[:0])
        return cache._replace(gain=gain * (end >= first), expires=expires) if binds else cache


def intervals_by_cache(instance: DeliveryInstance) -> Iterator[Intervals]:
    slot, user, item = instance.requests.columns()
    order, start = grouped(user, instance.users)
    following = np.full(instance.items, -1, np.int32)
    stream = Stream(
        slot, item, instance.expires, instance.size, instance.first_scored, instance.cost == "bytes", following
    )
    for cache, capacity in enumerate(instance.capacity.tolist()):
        yield stream.intervals(order[start[cache] : start[cache + 1]], capacity)


@compiled
def _intervals(
    rows: Ints, item: Ints, item_size: Ints, capacity: int, first: int, expires: Positions, following: Positions
) -> tuple[Positions, Positions, Ints, bool]:
    """Those that could be of use, and whether any run of them would outlast its copy."""
    begin, end = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    start = len(rows)
    for at in range(len(rows) - 1, -1, -1):
        again, following[item[rows[at]]] = following[item[rows[at]]], at
        begin[start - 1], end[start - 1] = at, again
        start -= again >= 0
    # By position: the longest and the shortest life of a copy that could serve there.
    longest, shortest = expires.copy(), expires.copy()
    size, count, binds = np.empty(len(rows) - start, np.int64), 0, False
    for at in range(start, len(rows)):
        origin, use = begin[at], end[at]
        begin[count], end[count], size[count] = origin, use, item_size[item[rows[origin]]]
        useful = size[count] <= capacity and use >= first
        if len(expires):
            # In the warm-up a hit saves nothing, but the copy may last longer than a new one would.
            useful = size[count] <= capacity and longest[origin] >= use
            useful &= use >= first or longest[origin] > expires[use]
            if useful:
                binds |= shortest[origin] < use or use < first
                longest[use], shortest[use] = max(longest[use], longest[origin]), min(shortest[use], shortest[origin])
        count += useful
    for row in rows:
        following[item[row]] = -1
    return begin[:count], end[:count], size[:count], binds


@compiled
def _write_keep(intervals: Intervals, kept: Bools, slot: Ints, keep: Array) -> None:
    rows = intervals.rows
    for row in rows:
        keep[row] = slot[row]
    for at in range(len(kept)):
        if kept[at]:
            keep[rows[intervals.begin[at]]] = slot[rows[intervals.end[at]]]
