"""The search over one cache's largest intervals."""

import numpy as np
import pytest
from cachegap.formulations import Budget, DeliveryInstance
from cachegap.heuristics.traces.admission import admit
from cachegap.heuristics.traces.intervals import intervals_by_cache
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.traces import divisible, giants
from cachegap.solvers.traces.params import GiantParams
from known import run
from tiny import brute_force, sizes_and_capacities

FINE = GiantParams(least_share=0, near=1e-30, grain=1e-30, first_labels=4096)
COARSE = [
    GiantParams(least_share=0.4, first_labels=2, spare_bits=0, near=0.3),
    GiantParams(giants=3, first_labels=4, grain=2, most_columns=2),
    GiantParams(least_share=0.3, first_labels=4, spare_bits=0, near=1),
]


def trace(size, capacity, items, **fields):
    requests = [[at, 0, item] for at, item in enumerate(items)]
    return DeliveryInstance(size=size, capacity=capacity, requests=requests, cost="bytes", **fields)


@pytest.mark.parametrize("params", [FINE, *COARSE])
def test_the_bound_holds_however_coarse_and_is_exact_when_fine(params):
    rng, searched = np.random.default_rng(0), 0
    for _ in range(30):
        instance = trace(*sizes_and_capacities(rng, 5, 1), rng.integers(5, size=16), warmup=int(rng.integers(3)))
        (cache,) = intervals_by_cache(instance)
        if giants.applies(cache, 1, params):
            best = instance.size[instance.requests.item[instance.first_scored :]].sum() - brute_force(instance)
            found = cache.size[admit(cache, giants.dive(cache, 1, Budget(60), params))].sum()
            bound = giants.most_saved(cache, 1, Budget(60), params)
            assert found == best == bound if params is FINE else found <= best <= bound
            searched += 1
    assert searched >= 10


def test_giants_among_many_small_items_are_bracketed():
    rng = np.random.default_rng(0)
    size = np.r_[9000, 8000, 3000, rng.integers(1, 100, 300)]
    popularity = np.r_[3, 2, 2, 30 / np.arange(1, 301)]
    instance = trace(size, [10_000], rng.choice(len(size), 3000, p=popularity / popularity.sum()))
    (cache,) = intervals_by_cache(instance)
    split = size[instance.requests.item].sum() - divisible.relax(cache)[0]
    objective, bound = run(lagrange, instance, Budget(60, target_gap=0.005))
    assert 1.03 * split < bound <= objective <= 1.005 * bound
