"""How `marl` serves caches that share no transmission: by a critic of when each item is next asked for.

For each bucket of age, the critic gives the chance that an item which has not come again yet does so in it. The cache
evicts the item with the fewest expected hits for each byte and request that it would be held. The critic goes on
learning while it serves, so its gradient is written out in NumPy. `learner` trains it in PyTorch.

A cache's clock counts its own requests. Its *unit* is about how many items it takes, so that one critic serves caches
of 2 items and of 20,000.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats, Ints, starts_of
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.progress import METER
from ...heuristics.coded.mixture import random_state, uniform
from ..layers import initial_layers
from ..params import ReuseParams

# Ages are in buckets of half an octave, of which the first ends at 2 ** SHORTEST units.
BUCKETS, SHORTEST = 32, -7
# How fast each count fades, for a unit of requests.
FADING = np.array([8.0, 1.0, 1 / 8, 1 / 64], np.float32)
COUNTS, GAPS = len(FADING), 3
# How far each running mean of the trace moves at a request.
SMOOTHING = np.array([1 / 4, 1 / 64], np.float32)
FEATURES = 2 * GAPS + 2 * COUNTS + 2 * len(SMOOTHING) + 8
NAME, HIDDEN = "reuse", (48, 32)
NOT_YET = np.iinfo(np.int32).max
ABSENT = -1


class History(NamedTuple):
    """What is known of a request when it comes: the item's past there and elsewhere, and how the trace has just run.

    `record` numbers each request's pair of cache and item. The arrays after it go by record, item and cache.

    A *gap* is the time from one of a record's requests to the next. `gap` has the one that follows each request.
    """

    user: Ints
    item: Ints
    record: Array
    clock: Array
    gap: Array
    latest: Array
    first: Array
    requests: Array
    gaps: Array
    counts: Array
    log_size: Floats
    pooled_latest: Array
    pooled_counts: Array
    unit: Floats
    edges: Array
    now: Ints
    context: Array


def new_history(instance: DeliveryInstance) -> History:
    (_, user, item), size = instance.requests.columns(), instance.size
    record, pairs = pd.factorize(user * instance.items + item)
    unit = np.clip(instance.capacity / size.mean(), 1, instance.items)
    edges = np.ceil(unit[:, None] * 2 ** (SHORTEST + np.arange(BUCKETS) / 2))
    least = np.arange(1, BUCKETS + 1)  # No bucket is empty.
    edges = np.minimum(np.maximum.accumulate(np.maximum(edges - least, 0), axis=1) + least, NOT_YET - 1)
    return History(
        user=user,
        item=item,
        record=record.astype(np.int32),
        clock=np.zeros(len(item), np.int32),
        gap=np.full(len(item), NOT_YET, np.int32),
        latest=np.full(len(pairs), -1, np.int32),
        first=np.zeros(len(pairs), np.int32),
        requests=np.zeros(len(pairs), np.int32),
        gaps=np.zeros((len(pairs), GAPS), np.float32),
        counts=np.zeros((len(pairs), COUNTS), np.float32),
        log_size=np.log(size / size.mean()),
        pooled_latest=np.zeros(instance.items, np.int32),
        pooled_counts=np.zeros((instance.items, COUNTS), np.float32),
        unit=unit,
        edges=np.pad(edges, ((0, 0), (1, 0))).astype(np.int32),
        now=np.zeros(instance.users, np.int64),
        context=np.zeros((instance.users, 2 * len(SMOOTHING) + 1), np.float32),
    )


@compiled
def observe(history: History, first: int, stop: int) -> Array:
    """Take note of these requests in turn. Returns a row of features for each, which no later request has changed."""
    features, all_units = np.zeros((stop - first, FEATURES), np.float32), history.unit.sum()
    for row in range(first, stop):
        user, item, record, seen = history.user[row], history.item[row], history.record[row], features[row - first]
        unit, now, before = history.unit[user], history.now[user] + 1, history.latest[record]
        gaps, counts, context = history.gaps[record], history.counts[record], history.context[user]
        history.now[user] = history.clock[row] = now
        history.latest[record] = row
        history.requests[record] += 1
        gap = 0
        if before < 0:
            history.first[record] = now
        else:
            gap = history.gap[before] = now - history.clock[before]
            gaps[2], gaps[1], gaps[0] = gaps[1], gaps[0], np.log(gap / unit) / 3
        _count(counts, gap / unit)
        for at in range(GAPS):
            seen[at], seen[GAPS + at] = gaps[at], history.requests[record] > at + 1
        rest = seen[2 * GAPS :]
        for at in range(COUNTS):
            rest[at] = np.log(counts[at])
        if len(history.unit) > 1:
            pooled = history.pooled_counts[item]
            _count(pooled, (row - history.pooled_latest[item]) / unit / len(history.unit))
            history.pooled_latest[item] = row
            for at in range(COUNTS):
                rest[COUNTS + at] = np.log1p(max(pooled[at] - counts[at], 0) / (len(history.unit) - 1))
        rest = rest[2 * COUNTS :]
        rest[0] = np.log(history.requests[record]) / 2
        rest[1] = np.log1p((now - history.first[record]) / unit) / 2
        rest[2] = history.log_size[item] / 2
        rest[3] = 1 / (1 + now / unit / 4)
        rest[4] = np.log(unit) / 3 - 2
        rest[5] = np.log(all_units / unit) / 2
        # In a loop or a repeated scan, a gap is like the item's last one, and like that of the request before.
        rest[6] = history.requests[record] > 2 and abs(gaps[0] - gaps[1]) < 0.02
        rest[7] = before >= 0 and abs(gaps[0] - context[-1]) < 0.005
        context[-1] = gaps[0]
        for at, smoothing in enumerate(SMOOTHING):
            context[2 * at] += smoothing * ((before < 0) - context[2 * at])
            context[2 * at + 1] += smoothing * (gaps[0] - context[2 * at + 1]) * (before >= 0)
            rest[8 + 2 * at], rest[9 + 2 * at] = 2 * context[2 * at] - 1, context[2 * at + 1]
    return features


@inlined
def _count(counts: Array, units: float) -> None:
    for at in range(COUNTS):
        counts[at] = 1 + counts[at] * np.exp(-FADING[at] * np.float32(units))


def outcomes(history: History, rows: Ints) -> tuple[Array, Array]:
    """For each of these past requests and each bucket of age: whether the item came again in it, and whether it could.

    A bucket counts only once it has passed in full, so that quick returns are not overrepresented.
    """
    user = history.user[rows]
    edges, gap = history.edges[user], history.gap[rows, None]
    at_risk = (edges[:, :-1] < gap) & (edges[:, 1:] <= (history.now[user] - history.clock[rows])[:, None])
    return at_risk & (gap <= edges[:, 1:]), at_risk


def initial_critic(rng: np.random.Generator) -> dict[str, Array]:
    return initial_layers(NAME, 1, FEATURES, BUCKETS, rng, HIDDEN)


class Critic:
    """The layers of `rl.layers`, as views of one vector for Adam."""

    def __init__(self, parameters: dict[str, Array], params: ReuseParams) -> None:
        self._params = params
        layers = [parameters[name][0] for name in initial_critic(np.random.default_rng(0))]
        self._vector = np.concatenate([layer.ravel() for layer in layers])
        parts = np.split(self._vector, np.cumsum([layer.size for layer in layers])[:-1])
        self._layers = [part.reshape(layer.shape) for part, layer in zip(parts, layers, strict=True)]
        self._mean, self._variance, self._steps = np.zeros_like(self._vector), np.zeros_like(self._vector), 0

    def hazards(self, features: Array) -> Array:
        return self._forward(features)[-1]

    def gradient(self, features: Array, reused: Array, at_risk: Array) -> Array:
        """Of the mean over the rows of the negative log-likelihood."""
        _, _, second, _, last, _, _ = self._layers
        wide, narrow, hazard = self._forward(features)
        at_output = (hazard * at_risk - reused) / np.float32(len(features))
        at_narrow = at_output @ last.T * (narrow > 0)
        at_wide = at_narrow @ second.T * (wide > 0)
        pairs = (features, at_wide), (wide, at_narrow), (narrow, at_output)
        parts = [part for inputs, error in pairs for part in (inputs.T @ error, error.sum(axis=0))]
        return np.concatenate([part.ravel() for part in (*parts, features.T @ at_output)])

    def learn(self, features: Array, reused: Array, at_risk: Array) -> None:
        params, gradient = self._params, self.gradient(features, reused, at_risk)
        self._steps += 1
        self._mean += (1 - params.momentum) * (gradient - self._mean)
        self._variance += (1 - params.variance_memory) * (gradient**2 - self._variance)
        spread = np.sqrt(self._variance / (1 - params.variance_memory**self._steps))
        self._vector -= params.learning_rate * self._mean / (spread + 1e-4)

    def _forward(self, features: Array) -> tuple[Array, Array, Array]:
        first, first_bias, second, second_bias, last, last_bias, direct = self._layers
        wide = np.maximum(features @ first + first_bias, 0)
        narrow = np.maximum(wide @ second + second_bias, 0)
        return wide, narrow, 1 / (1 + np.exp(-np.clip(narrow @ last + last_bias + features @ direct, -30, 30)))


class Caches(NamedTuple):
    """A cache's items have the `held[user]` places from `start[user]` on, and `place` gives that of each record.

    By place: the item's latest request, its bucket of age when it was last weighed, and its value in each bucket.
    """

    slot: Ints
    offered: Bools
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
    candidates: int
    random: Ints


def empty_caches(
    instance: DeliveryInstance, offered: Bools | None, history: History, candidates: int, rng: np.random.Generator
) -> Caches:
    slot, user, _ = instance.requests.columns()
    # One place is for the item that has just missed.
    fit = np.searchsorted(np.cumsum(np.sort(instance.size)), instance.capacity, "right")
    start = starts_of(np.minimum(fit, np.bincount(user, minlength=instance.users)) + 1)
    return Caches(
        slot=slot,
        offered=np.array([] if offered is None else offered, np.bool_),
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
        candidates=candidates,
        random=random_state(rng),
    )


@compiled
def serve(caches: Caches, history: History, first: int, hazards: Array) -> None:
    """The requests from `first` on, one for each row of `hazards`."""
    blocks = np.empty((BUCKETS, 3))
    for row in range(first, first + len(hazards)):
        user, item, record = history.user[row], history.item[row], history.record[row]
        place = caches.place[record]
        if place == ABSENT:
            if (len(caches.offered) > 0 and not caches.offered[row]) or caches.size[item] > caches.capacity[user]:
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
def hit_densities(hazard: Array, edges: Array, density: float, value: Array, blocks: Floats) -> None:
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
        value[bucket] = density * hits / time


@inlined
def _least_valuable(caches: Caches, history: History, row: int) -> int:
    """Of the item that was just asked for, and of all others or a sample."""
    user = history.user[row]
    edges, now, first, count = history.edges[user], history.clock[row], caches.start[user], caches.held[user]
    worst = caches.place[history.record[row]]
    least = caches.value[worst, 0]
    for at in range(min(count, caches.candidates)):
        place = first + (at if count <= caches.candidates else int(uniform(caches.random) * count))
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
    caches.row[place], caches.since[place] = caches.row[last], caches.since[last]
    caches.bucket[place] = caches.bucket[last]
    for bucket in range(BUCKETS):
        caches.value[place, bucket] = caches.value[last, bucket]


def keeps(
    instance: DeliveryInstance,
    weights: dict[str, Array],
    rng: np.random.Generator,
    params: ReuseParams,
    *,
    adapts: bool,
    offered: Bools | None = None,
) -> Ints:
    """The `keep` of a solution. The critic learns from the past part, so no decision depends on a later request."""
    history, critic = new_history(instance), Critic(weights, params)
    offered = instance.storable if offered is None else offered
    caches, count = empty_caches(instance, offered, history, params.candidates, rng), len(instance.requests)
    # `past` is a ring with the features of every `stride`-th request.
    stride = min(int(params.remembered_units * history.unit.sum() / params.remembered) + 1, params.chunk)
    past = np.empty((min(params.remembered, count + 1), FEATURES), np.float32)
    chunks = ceil(count / params.chunk)
    with METER.replaying(chunks):
        for chunk in METER.counted(chunks):
            first, stop = chunk * params.chunk, min((chunk + 1) * params.chunk, count)
            features = observe(history, first, stop)
            serve(caches, history, first, critic.hazards(features))
            if adapts:
                stored = ceil(stop / stride)
                new = np.arange(ceil(first / stride), stored)
                past[new % len(past)] = features[new * stride - first]
                for _ in range(params.early_updates if chunk < params.early_chunks else 1):
                    drawn = stored - _ages(min(stored, len(past)), rng, params)
                    critic.learn(past[drawn % len(past)], *outcomes(history, drawn * stride))
    return caches.keep


def _ages(most: int, rng: np.random.Generator, params: ReuseParams) -> Ints:
    """Recent requests tell how the trace runs now, and only old ones what comes after a long time."""
    share, recent = rng.random(params.batch), int(params.recent_share * params.batch)
    least = min(params.chunk, most)
    log_uniform = least * (most / least) ** share[:recent]
    return np.concatenate((log_uniform, most * share[recent:])).astype(np.int64).clip(1, most)
