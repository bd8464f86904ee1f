"""The held items by priority, lowest first, and on a tie the one whose priority was set first.

It is a heap that learns of a rise in priority only when that entry comes up, so most hits cost two stores.
"""

from typing import NamedTuple

import numpy as np

from ....formulations.compiled import inlined
from ....formulations.data.arrays import Array, Ints
from ..trace import Trace
from .queues import Record, layout, record

CHILDREN = 4  # Four entries are one line of the processor's cache.
ENTRY = layout(priority=np.float64, stamp=np.int32, owner=np.uint32)
RANK = layout(priority=np.float64, stamp=np.int32, place=np.int32)
STATE = layout(held=np.int64, clock=np.int64, free=np.int64)


class Ranking(NamedTuple):
    """`ranks[item]` is up to date. The item's entry, `heap[ranks[item].place]`, is never above it."""

    ranks: Array
    heap: Array
    size: Ints
    state: Record


def empty_ranking(trace: Trace, capacity: int) -> Ranking:
    return Ranking(np.empty(trace.items, RANK), np.empty(trace.items, ENTRY), trace.size, record(STATE, free=capacity))


@inlined
def insert(ranking: Ranking, item: int, priority: float) -> None:
    ranking.ranks[item].place = ranking.state.held
    ranking.state.held += 1
    ranking.state.free -= ranking.size[item]
    demote(ranking, item, priority)


@inlined
def promote(ranking: Ranking, item: int, priority: float) -> None:
    """Give a held item a priority that is no lower than its last."""
    ranking.state.clock += 1
    ranking.ranks[item].priority, ranking.ranks[item].stamp = priority, ranking.state.clock


@inlined
def demote(ranking: Ranking, item: int, priority: float) -> None:
    """Give a held item a priority that is lower than any that it has had since it was inserted."""
    promote(ranking, item, priority)
    heap, at = ranking.heap, ranking.ranks[item].place
    while at and priority < heap[(at - 1) // CHILDREN].priority:
        parent = heap[(at - 1) // CHILDREN]
        _put(ranking, at, parent.priority, parent.stamp, parent.owner)
        at = (at - 1) // CHILDREN
    _put(ranking, at, priority, ranking.state.clock, item)


@inlined
def rerank(ranking: Ranking, item: int, priority: float) -> None:
    """Give a held item any priority."""
    if priority < ranking.heap[ranking.ranks[item].place].priority:
        demote(ranking, item, priority)
    else:
        promote(ranking, item, priority)


@inlined
def pop_lowest(ranking: Ranking) -> int:
    _refresh(ranking, 0)
    item = ranking.heap[0].owner
    ranking.state.held -= 1
    ranking.state.free += ranking.size[item]
    last = ranking.heap[ranking.state.held]
    _sink(ranking, 0, last.priority, last.stamp, last.owner)
    return item


@inlined
def earns_room(ranking: Ranking, priority: float, size: int) -> bool:
    """Whether a new item would fit once all items of a lower priority were gone."""
    room, at = ranking.state.free, 0
    while room < size:
        if at < ranking.state.held:
            _refresh(ranking, at)
            if ranking.heap[at].priority < priority:
                room += ranking.size[ranking.heap[at].owner]
                at = at * CHILDREN + 1
                continue
        # Nothing below this entry is lower: go on with the next sibling, of it or of an ancestor.
        while at and at % CHILDREN == 0:
            at = at // CHILDREN - 1
        if not at:
            return False
        at += 1
    return True


@inlined
def _refresh(ranking: Ranking, at: int) -> None:
    """Sink entries until the one at this place is up to date."""
    while True:
        item = ranking.heap[at].owner
        rank = ranking.ranks[item]
        if rank.stamp == ranking.heap[at].stamp:
            return
        _sink(ranking, at, rank.priority, rank.stamp, item)


@inlined
def _sink(ranking: Ranking, at: int, priority: float, stamp: int, item: int) -> None:
    heap, held = ranking.heap, ranking.state.held
    while at * CHILDREN + 1 < held:
        lowest = at * CHILDREN + 1
        for child in range(lowest + 1, min(lowest + CHILDREN, held)):
            if _is_below(heap[child], heap[lowest].priority, heap[lowest].stamp):
                lowest = child
        if not _is_below(heap[lowest], priority, stamp):
            break
        _put(ranking, at, heap[lowest].priority, heap[lowest].stamp, heap[lowest].owner)
        at = lowest
    _put(ranking, at, priority, stamp, item)


@inlined
def _is_below(entry: Record, priority: float, stamp: int) -> bool:
    return (entry.priority < priority) | ((entry.priority == priority) & (entry.stamp < stamp))


@inlined
def _put(ranking: Ranking, at: int, priority: float, stamp: int, item: int) -> None:
    entry = ranking.heap[at]
    entry.priority, entry.stamp, entry.owner = priority, stamp, item
    ranking.ranks[item].place = at
