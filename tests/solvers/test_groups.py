"""Placement and routing where the LP relaxation is loose: groups of demands, and the search on the core."""

from itertools import product

import numpy as np
import pytest
from cachegap.formulations import Budget, PlacementInstance, gaps, load
from cachegap.formulations.problems import PROBLEMS
from cachegap.heuristics.coverage.params import AnnealParams, SearchParams
from cachegap.solvers.auto import auto
from cachegap.solvers.bracket import Bracket
from cachegap.solvers.coverage.group_multipliers import GroupMultipliers
from cachegap.solvers.coverage.groups import GroupSearch, split
from cachegap.solvers.coverage.params import DEFAULT
from cachegap.solvers.coverage.relaxation import CoreSearch
from cachegap.solvers.lagrange import lagrange
from known import run, tuned
from tiny import KINDS, brute_force


def relaxed(instance, rng):
    bracket = Bracket(instance, Budget(3600))
    multipliers = bracket.problem.own_bounds.relaxation(bracket, rng).multipliers
    multipliers.improve()
    return bracket, multipliers


def group_bound(instance, rng):
    """With random groups, and no other bound in the bracket. None if there are no demands to split."""
    bracket, multipliers = relaxed(instance, rng)
    if not multipliers.cover.demands:
        return None
    groups = split(multipliers.charged, rng.integers(rng.integers(1, 4), size=multipliers.cover.demands))
    GroupMultipliers(groups, multipliers, bracket, rng, DEFAULT.groups._replace(work=500_000)).tighten(1)
    return bracket.bound


@pytest.mark.parametrize("problem", ["placement", "routing"])
def test_the_bound_holds_for_any_groups(problem):
    tight = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        instance = KINDS[problem](rng)
        if (bound := group_bound(instance, rng)) is not None:
            optimum = brute_force(instance)
            assert bound >= optimum
            tight += gaps.equal(PROBLEMS[problem], bound, optimum)
    assert tight >= 10


def overlapping(rng, stations, items, users):
    return PlacementInstance(
        size=rng.integers(300, 1000, items) * 10**8 + 1,
        capacity=[1300 * 10**8] * stations,
        backhaul=[1e6] * stations,
        links=[[user, n, rng.uniform(1e7, 2e7)] for user in range(users) for n in rng.permutation(stations)[:2]],
        demand=[[0, user, item, rng.random()] for user in range(users) for item in range(items)],
        weights=[[1, 0, 1]],
    )


def check_search(rng):
    """Returns how often it branched."""
    _, multipliers = relaxed(overlapping(rng, stations=4, items=3, users=12), rng)
    cover = multipliers.cover
    groups = split(cover, np.zeros(cover.demands, int))
    copies = groups.original[: groups.copy_start[1]]
    charge = rng.uniform(-0.02, 0.15, len(copies))
    sets = np.zeros((2 ** len(copies), cover.copies), bool)
    sets[:, copies] = list(product([False, True], repeat=len(copies)))
    fits = (sets * cover.size @ (cover.cache[:, None] == np.arange(4)) <= cover.capacity).all(axis=1)
    served = np.maximum.reduceat(sets[:, cover.option_copy] * cover.option_value, cover.option_start[:-1], axis=1)
    optimum = (served.sum(axis=1) - sets[:, copies] @ charge)[fits].max()

    search, branched = GroupSearch(groups, 0, np.zeros(cover.demands), DEFAULT.groups.branching), 0
    search.restart(charge, 0.0)
    while search.excess():
        assert search.bound() >= optimum - 1e-12
        search.branch()
        branched += 1
    assert search.bound() == pytest.approx(optimum, abs=1e-12)
    return branched


def test_a_group_is_bounded_at_every_node_and_solved_in_the_end():
    assert sum(check_search(np.random.default_rng(seed)) for seed in range(30)) > 30


def test_auto_passes_the_linear_relaxation_where_few_items_fit():
    settings = {"variety": 0, "items": 50, "users": 300, "weights": [1, 0, 0]}
    instance = load("placement-medium", seed=1, settings=settings)
    objective, bound = run(auto, instance, Budget(3600, target_gap=0.02))
    assert bound - objective <= 0.02 * bound
    assert bound < 0.995 * run(lagrange, instance)[1]


def test_the_core_search_gains_and_ignores_what_runs_meanwhile():
    settings = {"variety": 0, "items": 500, "capacity": "5%", "users": 200, "weights": [1, 0, 0]}
    instance, found = load("placement-medium", settings=settings), []
    for improvements in (0, 20):
        bracket = Bracket(instance, Budget(3600))
        relaxation = bracket.problem.own_bounds.relaxation(bracket, np.random.default_rng(0))
        relaxation.tighten(4)
        relaxation.polish(4)
        width, multipliers = bracket.width(), relaxation.multipliers
        CoreSearch(relaxation.search, multipliers, bracket, DEFAULT.core).run(4, [multipliers.improve] * improvements)
        assert bracket.width() < 0.95 * width
        found.append(bracket.solution.placement)
    assert found[0] == found[1]


@pytest.mark.parametrize("name", ["placement-medium", "routing-medium"])
def test_parameters_reach_the_multipliers_and_the_compiled_search(name):
    instance = load(name, settings={"users": 60, "items": 200})
    problem = PROBLEMS[instance.problem]

    def first_round(params):
        bracket = Bracket(instance, Budget(3600), tuned(problem, params))
        relaxation = bracket.problem.own_bounds.relaxation(bracket, np.random.default_rng(0))
        relaxation.search.improve(8)
        annealed = bracket.objective
        relaxation.tighten(1)
        return annealed, bracket.bound

    annealed, bound = first_round(DEFAULT)
    assert first_round(DEFAULT._replace(search=SearchParams(anneal=AnnealParams(most_loss=-np.inf))))[0] != annealed
    assert first_round(DEFAULT._replace(multipliers=DEFAULT.multipliers._replace(steps=1)))[1] > bound
