"""Placement under a limit on downloads, against exhaustive search."""

from itertools import product

import numpy as np
import pytest
from cachegap.formulations import Budget, PlacementSolution, load, score
from cachegap.heuristics.knapsack import nested_knapsack
from cachegap.solvers.coverage.fetch_limits import bracket_limited, solve_limited
from tiny import fitting, random_placement


def fetched(instance, station, items):
    return sum(int(instance.size[item]) for item in items if item not in instance.initial_contents[station])


@pytest.mark.parametrize(("states", "splits"), [(10_000, 1000), (10_000, 1), (3, 2)])
def test_the_knapsack_keeps_both_limits_and_brackets_the_optimum(states, splits):
    rng = np.random.default_rng(states + splits)
    subsets = np.array(list(product([False, True], repeat=9)))
    for _ in range(500):
        size = rng.integers(1, rng.choice([2, 8, 10**12]), 9)
        profit = size / size.max() + rng.normal(0, rng.choice([0, 0.05, 1]), 9)
        new, capacity = rng.random(9) < 0.6, int(rng.integers(size.sum()))
        fetch_limit = int(rng.integers(capacity + 1))
        best = (subsets @ profit)[(subsets @ size <= capacity) & (subsets @ (size * new) <= fetch_limit)].max()
        chosen, bound = nested_knapsack(profit, size, new, capacity, fetch_limit, states, splits)
        assert size[chosen].sum() <= capacity
        assert size[chosen & new].sum() <= fetch_limit
        assert bound >= best - 1e-9
        if splits == 1000:
            assert profit[chosen].sum() == pytest.approx(best) == pytest.approx(bound)


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_finds_and_proves_the_optimum_under_the_limit(seed):
    rng, binding = np.random.default_rng(seed), 0
    for _ in range(40):
        while (instance := random_placement(rng)).slots > 1 or instance.caches * instance.items > 9:
            pass
        fetch_limit = (instance.capacity * rng.choice([0, 0.3, 0.5, 0.8, 1], instance.caches)).astype(np.int64)
        allowed, best = [], -np.inf
        for plan in product(*(fitting(instance.size.tolist(), room) for room in instance.capacity)):
            value = score(instance, PlacementSolution([plan])).objective
            best = max(best, value)
            if all(fetched(instance, station, items) <= fetch_limit[station] for station, items in enumerate(plan)):
                allowed.append(value)
        optimum, slack = max(allowed), 2e-6 * abs(max(allowed)) + 1e-12
        binding += optimum < best - slack

        full, quick = (
            solve_limited(instance, fetch_limit, Budget(60), rng),
            bracket_limited(instance, fetch_limit, Budget(60), 1),
        )
        for solution, objective, bound in (full, quick):
            assert score(instance, solution).objective == objective
            assert all(fetched(instance, n, items) <= fetch_limit[n] for n, items in enumerate(solution.placement[0]))
            assert bound >= optimum - slack
        assert full.bound - slack <= optimum <= full.objective + slack
    assert binding >= 5


def test_the_bound_is_tight_where_cells_overlap_and_the_limit_binds():
    def network(seed):
        settings = {"stations": 8, "macros": 1, "users": 100, "items": 400, "requests": 40}
        return load("placement-medium", seed=seed, capacity="8%", settings=settings)

    instance = network(0)
    rng = np.random.default_rng(0)
    initial = [
        order[np.cumsum(instance.size[order]) <= room] for room in instance.capacity for order in [rng.permutation(400)]
    ]
    instance = instance.replace(initial=initial)
    free = bracket_limited(instance, instance.capacity, Budget(600), 4)
    limited = bracket_limited(instance, instance.capacity // 4, Budget(600), 4)
    assert 0.98 * limited.bound <= limited.objective <= limited.bound < 0.9 * free.objective


def test_with_no_time_there_is_still_a_plan_within_the_limit_and_a_bound():
    instance = load("placement-small", settings={"slots": 1})
    limit = instance.capacity // 2
    hurried, full = (solve_limited(instance, limit, Budget(time), np.random.default_rng(0)) for time in (0, 60))
    assert all(fetched(instance, n, items) <= limit[n] for n, items in enumerate(hurried.solution.placement[0]))
    assert 0 < hurried.objective <= full.objective <= hurried.bound
