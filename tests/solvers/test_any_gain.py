"""One cache's bound when each request has a gain of its own, which no kind of cost describes."""

from itertools import product

import numpy as np
import pytest
from cachegap.formulations import Budget
from cachegap.heuristics.traces.intervals import Stream
from cachegap.heuristics.traces.search import CacheSearch
from cachegap.solvers.traces.one_cache import OneCache
from cachegap.solvers.traces.params import DEFAULT, MultiplierParams

REQUESTS = 11


def most_saved(item, size, capacity, expires, warmup, gain):
    """By trying each set of hits, with no intervals."""
    again = [at for at in range(REQUESTS) if item[at] in item[:at]]
    best = 0
    for hits in product((False, True), repeat=len(again)):
        hit, load, latest, fresh, saved = dict(zip(again, hits, strict=True)), np.zeros(REQUESTS), {}, {}, 0
        for at, asked in enumerate(item):
            if not hit.get(at):
                fresh[asked] = REQUESTS if expires is None else expires[at]
            else:
                load[latest[asked] : at] += size[asked] if fresh[asked] >= at else np.inf
                saved += gain[at] * (at >= warmup)
            latest[asked] = at
        best = max(best, saved) if load.max() <= capacity else best
    return best


@pytest.mark.parametrize("expiring", [False, True])
@pytest.mark.parametrize("largest_gain", [1, 9, 10**12])
def test_each_round_brackets_the_optimum_and_the_finish_proves_it(expiring, largest_gain):
    params, finished = DEFAULT._replace(multipliers=MultiplierParams(first_blocks=3, iterations=4)), 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        item, size = rng.integers(4, size=REQUESTS), rng.integers(1, 1 + rng.choice([1, 6]), 4)
        capacity, warmup, gain = int(rng.integers(1, 9)), rng.integers(4), rng.integers(largest_gain + 1, size=REQUESTS)
        expires = np.arange(REQUESTS) + rng.integers(9, size=REQUESTS) if expiring else None
        gain_of, following = lambda rows, at, size, gain=gain: gain[rows[at]], np.full(4, -1, np.int32)
        stream = Stream(np.arange(REQUESTS), item, expires, size, warmup, gain_of, following)
        intervals = stream.intervals(stream.slot, capacity)
        best = most_saved(item, size, capacity, expires, warmup, gain)
        if not intervals.gain.any():
            assert best == 0
            continue
        cache = OneCache(CacheSearch(intervals, params.search), params)
        for effort in (1, 2, 4):
            cache.tighten(effort, Budget(3600))
            assert cache.search.saved <= best <= cache.most_saved
        if cache.width:
            cache.finish(1, Budget(3600))
            assert cache.search.saved <= best == cache.most_saved
            finished += 1
    assert finished >= 5


def test_a_round_ends_at_a_bound_that_is_enough():
    rng, requests = np.random.default_rng(0), np.arange(20_000)
    item, size, gain = (
        rng.zipf(1.2, len(requests)) % 2000,
        rng.integers(1, 99, 2000),
        rng.integers(1, 99, len(requests)),
    )
    stream = Stream(requests, item, None, size, 0, lambda rows, at, size: gain[rows[at]], np.full(2000, -1, np.int32))
    whole, cut = (OneCache(CacheSearch(stream.intervals(requests, 5000), DEFAULT.search), DEFAULT) for _ in range(2))
    for cache in (whole, cut):
        cache.tighten(1, Budget(3600))
    whole.tighten(2, Budget(3600))
    enough, saved = (whole.most_saved + cut.most_saved) / 2, cut.search.saved
    cut.tighten(2, Budget(3600), enough)
    assert whole.most_saved < cut.most_saved <= enough and cut.search.saved == saved
