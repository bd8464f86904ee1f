"""One slot of some tasks as the networks see it, and the decoder that turns their scores into a placement.

A *copy* is an item at a station. The networks see what it adds to each term of the objective: by the forecast, and as
it turned out before. Values are a byte, and in each station's own `unit`, which is about the value of the last item
that fits. So one policy serves any number of items and any scale of weights.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Array, Bools, Floats, Ints, positions
from ...formulations.placement.coverage import coverage
from ...formulations.placement.instance import PlacementInstance
from ...heuristics.knapsack import knapsack

# The order of terms everywhere, as in `weights`.
HIT, REDUNDANCY, DELAY = range(3)
# The share that the last slot has in each running mean of the true terms.
SMOOTHING = np.array([1.0, 0.4, 0.1])
CONTEXT = len(SMOOTHING) + 3
GAINS = len(SMOOTHING) + 1
# A score is a mix of these: the gain by the forecast and by each running mean, the redundancy, and the fetch cost.
PARTS = GAINS + 2
FETCH = PARTS - 1
FEATURES = GAINS + 7 + CONTEXT


class Gains:
    """The terms that each copy brings if no other station holds its item, with redundancy below 0.

    A key is (slot × stations + station) × items + item.
    """

    def __init__(self, instance: PlacementInstance) -> None:
        def only(term: int) -> Coverage:
            weights = np.tile(np.eye(3)[term] * instance.slots, (instance.slots, 1))
            return coverage(instance.replace(weights=weights, fetch_cost=0.0, forecast=None, history=None))

        self._problems = {HIT: only(HIT), DELAY: only(DELAY)}
        self._keys = {term: one.cache * instance.items + one.item for term, one in self._problems.items()}
        self._alone = {term: _added(one, np.zeros(one.copies)) for term, one in self._problems.items()}
        held = instance.held
        on_devices = instance.size[held.item] * held.h
        at_home = (held.slot * instance.caches + instance.home[held.user]) * instance.items + held.item
        self._keys[REDUNDANCY], which = np.unique(at_home, return_inverse=True)
        total = np.bincount(held.slot, on_devices)[held.slot]
        self._alone[REDUNDANCY] = -np.bincount(which, on_devices / np.where(total > 0, total, 1)).astype(float)
        self.useful_keys = self._keys[HIT]
        self.overlapping = self._problems[HIT].demands > 0

    def terms(self, keys: Ints) -> Floats:
        columns = [reindexed(self._alone[term], self._keys[term], keys) for term in range(3)]
        return np.stack(columns, axis=1)

    def uncovered(self, keys: Ints, presence: Array) -> Floats:
        """For the copies with these sorted keys: the share of each term that the others leave, by their `presence`."""
        shares = np.ones((len(keys), 3))
        for term, problem in self._problems.items() if self.overlapping else ():
            copy = np.searchsorted(keys, self._keys[term])
            shares[copy, term] = _added(problem, presence[copy].astype(float)) / self._alone[term]
        return shares


@compiled
def _added(problem: Coverage, presence: Floats) -> Floats:
    """What each copy adds in expectation, if each of the others is stored with its own chance."""
    added = problem.linear_profit.copy()
    start, copy, value = problem.option_start, problem.option_copy, problem.option_value
    fallback = np.empty(len(problem.capacity))
    for demand in range(len(start) - 1):
        first, worse, none_better = start[demand], 0.0, 1.0
        for option in range(start[demand + 1] - 1, first - 1, -1):
            fallback[option - first] = worse
            worse += presence[copy[option]] * (value[option] - worse)
        for option in range(first, start[demand + 1]):
            added[copy[option]] += none_better * max(value[option] - fallback[option - first], 0.0)
            none_better *= 1 - presence[copy[option]]
    return added


class Signals(NamedTuple):
    """`terms[copy]` has the forecast and then each running mean. `context` tells how well each has predicted."""

    terms: Array
    context: Array


class RunningMeans:
    """Running means of the true terms of some copies."""

    def __init__(self, copies: int) -> None:
        self.means = np.zeros((copies, len(SMOOTHING), 3))
        self._errors = np.zeros(len(SMOOTHING) + 1)
        self._slots = 0

    def signals(self, forecast: Floats, slots_left: int) -> Signals:
        """Until a slot has passed, the forecast stands in for the past."""
        past = self.means if self._slots else np.repeat(forecast[:, None], len(SMOOTHING), axis=1)
        context = np.append(4 * np.sqrt(self._errors) - 1, [2 / (1 + self._slots), 2 / slots_left**2])
        return Signals(np.concatenate((forecast[:, None], past), axis=1), context)

    def learn(self, shown: Signals, truth: Floats) -> None:
        self._slots += 1
        predicted, actual = shown.terms[:, :, HIT], truth[:, None, HIT]
        error = np.abs(predicted - actual).sum(axis=0) / ((predicted + actual).sum(axis=0) + 1e-300)
        self._errors += max(1 / self._slots, 0.1) * (error - self._errors)
        self.means += np.maximum(1 / self._slots, SMOOTHING)[:, None] * (truth[:, None] - self.means)


def reindexed(values: Array, old_keys: Ints, keys: Ints) -> Array:
    """The rows of `values` for other keys, with zeros for the new ones."""
    return np.concatenate((values, np.zeros((1, *values.shape[1:]), values.dtype)))[positions(old_keys, keys)]


class Stations(NamedTuple):
    """Station n belongs to `task[n]` and has the copies `first[n]` to `stop[n]`.

    A copy of as many bytes as its task's `total_capacity` costs the task's `fetch_cost`.
    """

    task: Ints
    first: Ints
    stop: Ints
    capacity: Ints
    size: Ints
    total_capacity: Floats
    fetch_cost: Floats


def stations_of(tasks: list[tuple[PlacementInstance, Ints]]) -> Stations:
    """From each task's instance and the sorted keys of its copies, which are padded to one length."""
    width = max(len(keys) for _, keys in tasks)
    task, start, size = [], [], np.ones((len(tasks), width), np.int64)
    for at, (instance, keys) in enumerate(tasks):
        task.append(np.full(instance.caches, at))
        start.append(at * width + np.searchsorted(keys, np.arange(instance.caches + 1) * instance.items))
        size[at, : len(keys)] = instance.footprint[keys % instance.items]
    return Stations(
        task=np.concatenate(task),
        first=np.concatenate([bounds[:-1] for bounds in start]),
        stop=np.concatenate([bounds[1:] for bounds in start]),
        capacity=np.concatenate([instance.capacity for instance, _ in tasks]),
        size=size.ravel(),
        total_capacity=np.array([max(float(instance.capacity.sum()), 1.0) for instance, _ in tasks]),
        fetch_cost=np.array([instance.fetch_cost for instance, _ in tasks]),
    )


class Observation(NamedTuple):
    """For each copy. Its terms times `weights` times `scale` are its value."""

    features: Array
    parts: Array
    scale: Array


@compiled
def observe(stations: Stations, terms: Floats, context: Floats, weights: Floats) -> Observation:
    copies = len(stations.size)
    features, parts = np.zeros((copies, FEATURES), np.float32), np.zeros((copies, PARTS), np.float32)
    scale = np.zeros(copies)
    for station, task in enumerate(stations.task):
        first, stop, capacity = stations.first[station], stations.stop[station], stations.capacity[station]
        size, weight = stations.size[first:stop], weights[task]
        values, usual = np.empty((stop - first, PARTS + 1)), np.empty(stop - first)
        for at in range(stop - first):
            own, per_byte = terms[first + at], stations.total_capacity[task] / size[at]
            for gain in range(GAINS):
                values[at, gain] = (weight[HIT] * own[gain, HIT] + weight[DELAY] * own[gain, DELAY]) * per_byte
            values[at, GAINS] = weight[REDUNDANCY] * own[0, REDUNDANCY] * per_byte
            values[at, FETCH] = stations.fetch_cost[task]
            values[at, PARTS] = weight[REDUNDANCY] * own[-1, REDUNDANCY] * per_byte
            usual[at] = (values[at, 0] + values[at, GAINS - 1]) / 2
        mean_gain = (usual * size).sum() / max(size.sum(), 1)
        price = cut_off(usual + (values[:, GAINS] + values[:, PARTS]) / 2, size, capacity)
        unit = price + 0.3 * mean_gain + 0.5 * stations.fetch_cost[task] + 1e-9 * weight.sum() + 1e-300
        for at in range(stop - first):
            seen, own = features[first + at], values[at]
            scale[first + at] = stations.total_capacity[task] / size[at] / unit
            for part in range(PARTS + 1):
                seen[part] = _squashed(own[part] / unit)
                if part < PARTS:
                    parts[first + at, part] = own[part] / unit
            seen[PARTS + 1] = _squashed((own[0] + own[GAINS] - price) / unit)
            seen[PARTS + 2] = _squashed((own[GAINS - 1] + own[PARTS] - price) / unit)
            seen[PARTS + 3] = price / unit
            seen[PARTS + 4] = np.sqrt(size[at] / max(capacity, size[at]))
            seen[PARTS + 5 :] = context[task]
    return Observation(features, parts, scale)


@compiled
def _squashed(value: float) -> float:
    return 4 * value / (1.5 + abs(value))


@compiled
def cut_off(value: Floats, size: Ints, capacity: int) -> float:
    """The price of capacity: the value a byte of the best item that no longer fits, or 0 if all good ones do."""
    for at in np.argsort(-value):
        capacity -= size[at]
        if value[at] <= 0 or capacity < 0:
            return max(value[at], 0.0)
    return 0.0


@compiled
def decode(stations: Stations, value: Floats, knapsack_states: int) -> tuple[Bools, Floats]:
    """For each copy: whether its station's best knapsack by these values a byte has it, and the station's price."""
    stored, price = np.zeros(len(value), np.bool_), np.zeros(len(value))
    for station, capacity in enumerate(stations.capacity):
        own = slice(stations.first[station], stations.stop[station])
        stored[own] = knapsack(value[own] * stations.size[own], stations.size[own], capacity, knapsack_states)[0]
        price[own] = cut_off(value[own], stations.size[own], capacity)
    return stored, price
