"""Evicting the item with the fewest expected hits for each byte and request that it would be held."""

from typing import NamedTuple

import numpy as np

from ....formulations.compiled import compiled, inlined
from ....formulations.data.arrays import Array, Floats, Ints, starts_of
from ....formulations.delivery.instance import DeliveryInstance
from ....heuristics.coded.mixture.eviction import uniform
from .history import BUCKETS, History

SAMPLE = 128
ABSENT = -1


class Caches(NamedTuple):
    """A cache's items have the `held[user]` places from `start[user]` on, and `place` gives that of each record.

    By place: the item's latest request, its bucket of age when it was last weighed, and its value in each bucket.
    """

    slot: Ints
    expires: Ints
    size: Ints
    density: Floats
    capacity: Ints
    free: Ints
    start: Ints
    held: Ints
    place: Array
    row: Array
    since: Array
    bucket: Array
    value: Array
    keep: Ints
    random: Ints


def empty_caches(instance: DeliveryInstance, history: History, rng: np.random.Generator) -> Caches:
    slot, user, _ = instance.requests.columns()
    # One place is for the item that has just missed.
    fit = np.searchsorted(np.cumsum(np.sort(instance.size)), instance.capacity, "right")
    start = starts_of(np.minimum(fit, np.bincount(user, minlength=instance.users)) + 1)
    return Caches(
        slot=slot,
        expires=slot[:0] if instance.expires is None else instance.expires,
        size=instance.size,
        density=instance.item_cost / instance.size * instance.size.min() / instance.item_cost.min(),
        capacity=instance.capacity,
        free=instance.capacity.copy(),
        start=start,
        held=np.zeros(instance.users, np.int64),
        place=np.full(len(history.latest), ABSENT, np.int32),
        row=np.empty(start[-1], np.int32),
        since=np.empty(start[-1], np.int32),
        bucket=np.empty(start[-1], np.int8),
        value=np.empty((start[-1], BUCKETS), np.float32),
        keep=np.full(len(slot), slot.max(initial=0)),
        random=rng.integers(1, 2**62, 1),
    )


@compiled
def serve(caches: Caches, history: History, first: int, hazards: Array) -> None:
    """The requests from `first` on, one for each row of `hazards`."""
    blocks = np.empty((BUCKETS, 3))
    for row in range(first, first + len(hazards)):
        user, item, record = history.user[row], history.item[row], history.record[row]
        place = caches.place[record]
        if place == ABSENT:
            if caches.size[item] > caches.capacity[user] or (
                len(caches.expires) and caches.expires[row] == caches.slot[row]
            ):
                caches.keep[row] = caches.slot[row]
                continue
            place = caches.place[record] = caches.start[user] + caches.held[user]
            caches.held[user] += 1
            caches.free[user] -= caches.size[item]
        caches.row[place], caches.since[place], caches.bucket[place] = row, history.clock[row], 0
        hit_densities(hazards[row - first], history.edges[user], caches.density[item], caches.value[place], blocks)
        while caches.free[user] < 0:
            _evict(caches, history, _least_valuable(caches, history, row), row)


@inlined
def hit_densities(hazard: Array, edges: Array, worth: float, value: Array, blocks: Floats) -> None:
    """For each bucket, the most hits for a unit of time that holding the item from then up to some later age gives.

    That is its Gittins index. `blocks` stacks runs of buckets, each with its hits, time and chance to outlast it.
    """
    height = 0
    for bucket in range(BUCKETS - 1, -1, -1):
        width, hits = edges[bucket + 1] - edges[bucket], np.float64(hazard[bucket])
        time, lasts = width - hits * (width - 1) / 2, 1 - hits
        while height and hits * blocks[height - 1, 1] < blocks[height - 1, 0] * time:
            height -= 1
            hits, time = hits + lasts * blocks[height, 0], time + lasts * blocks[height, 1]
            lasts *= blocks[height, 2]
        blocks[height, 0], blocks[height, 1], blocks[height, 2], height = hits, time, lasts, height + 1
        value[bucket] = worth * hits / time


@inlined
def _least_valuable(caches: Caches, history: History, row: int) -> int:
    """Of the item that was just asked for, and of all others or a sample."""
    user = history.user[row]
    edges, now, first, count = history.edges[user], history.clock[row], caches.start[user], caches.held[user]
    worst = caches.place[history.record[row]]
    least = caches.value[worst, 0]
    for at in range(min(count, SAMPLE)):
        place = first + (at if count <= SAMPLE else int(uniform(caches.random) * count))
        age, bucket = now - caches.since[place], caches.bucket[place]
        while bucket < BUCKETS - 1 and age >= edges[bucket + 1]:
            bucket += 1
        caches.bucket[place] = bucket
        value = caches.value[place, bucket] if age < edges[-1] else caches.value[place, bucket] * edges[-1] / age
        if value < least:
            worst, least = place, value
    return worst


@inlined
def _evict(caches: Caches, history: History, place: int, now: int) -> None:
    row = caches.row[place]
    user = history.user[row]
    caches.keep[row] = caches.slot[now]
    caches.free[user] += caches.size[history.item[row]]
    caches.held[user] -= 1
    last = caches.start[user] + caches.held[user]
    caches.place[history.record[caches.row[last]]] = place
    caches.place[history.record[row]] = ABSENT
    caches.row[place], caches.since[place], caches.bucket[place] = (
        caches.row[last],
        caches.since[last],
        caches.bucket[last],
    )
    for bucket in range(BUCKETS):
        caches.value[place, bucket] = caches.value[last, bucket]
