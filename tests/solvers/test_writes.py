"""Rules on the hits and writes of a trace, against an exhaustive search that shares nothing with the package."""

from contextlib import suppress
from itertools import product
from math import inf

import numpy as np
import pyomo.environ as pyo
import pytest
from cachegap.formulations import DELIVERY, HIERARCHY, Budget, Infeasible, Skipped, build_model, gaps, load
from cachegap.formulations.delivery import model as delivery_model
from cachegap.formulations.problems import problem_for
from cachegap.heuristics.replacement import POLICIES
from cachegap.solvers.auto import auto
from cachegap.solvers.exact import exact
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from exhaustive import example
from known import replay, ticking
from tiny import KINDS, fitting, miss_costs


def steps(instance):
    """Each request's time, path, item, expiry, whether it is scored, and the weight of each link of its path."""
    expires = [inf] * len(instance.requests) if instance.expires is None else instance.expires.tolist()
    for i, row in enumerate(instance.requests.rows()):
        if instance.problem == "delivery":
            yield row[0], [row[1]], row[2], expires[i], row[0] >= instance.warmup, [1]
        else:
            path = [row[0], *([instance.parent[row[0]]] if instance.parent[row[0]] >= 0 else [])]
            yield i, path, row[1], expires[i], i >= instance.warmup, instance.uplink[path].tolist()


def least_costs(instance, weights):
    """For each value of Σ weights[i] · (hit, write at its cache, write at the parent), the least cost of the misses."""
    size, rows = instance.size.tolist(), list(steps(instance))
    best = {((frozenset(),) * instance.caches, 0): 0}
    for (time, path, item, expires, scored, links), cost, update, weight in zip(
        rows, *miss_costs(instance), weights, strict=True
    ):
        following = {}
        for ((state, total), so_far), hops in product(best.items(), range(len(path) + 1)):
            fresh = expires if hops == len(path) else dict(state[path[hops]]).get(item, -1)
            if fresh < time or (update and hops < len(path)):
                continue
            choices = [[held] for held in state]
            for at in path[:hops]:
                copies = dict(state[at]) | {item: fresh}
                subsets = fitting(size, instance.capacity[at], copies)
                choices[at] = [frozenset((one, copies[one]) for one in kept) for kept in subsets]
            for after in product(*choices):
                writes = sum(
                    weight[1 + up] for up in range(hops) if item in dict(after[path[up]]) and time < rows[-1][0]
                )
                key = after, total + weight[0] * (hops == 0) + writes
                following[key] = min(following.get(key, inf), so_far + scored * cost * sum(links[:hops]))
        best = following
    return {total: min(cost for (_, own), cost in best.items() if own == total) for _, total in best}


def random_rule(instance, rng):
    """A budget on writes, or a row with any signs; as a limit, a price, or a soft limit. And its optimum."""
    count = len(instance.requests)
    weights = np.tile([0, 1, 1], (count, 1)) * rng.integers(1, 3, (count, 1))
    weights = weights if rng.random() < 0.5 else rng.integers(-1, 3, (count, 3))
    weights[:, 2] *= instance.problem == "hierarchy"
    costs = least_costs(instance, weights.tolist())
    limit, kind = int(rng.integers(min(costs) - 1, max(*costs, 0) // 2 + 2)), rng.integers(3)
    price = max(miss_costs(instance)[0]) * [1, 0.25][rng.integers(2)]

    def rule(instance, model):
        variables = [model.hit, model.admit, *([model.admit_parent] if instance.problem == "hierarchy" else [])]
        total = sum(int(weights[i, at]) * one[i] for i in model.REQUESTS for at, one in enumerate(variables))
        if kind == 0:
            return price * total
        model.excess = pyo.Var(bounds=(0, 0 if kind == 1 else None))
        model.limit = pyo.Constraint(expr=total - model.excess <= limit)
        return price * model.excess if kind == 2 else None

    def charge(total):
        return price * total if kind == 0 else price * max(total - limit, 0) if kind == 2 or total <= limit else inf

    problem = (DELIVERY if instance.problem == "delivery" else HIERARCHY).variant("ruled", rule)
    return problem, min(cost + charge(total) for total, cost in costs.items())


def short(instance):
    if instance.problem == "delivery":
        return instance.excerpt(slice(11), instance.warmup)
    own = {name: getattr(instance, name) for name in ("expires", "miss_cost", "updates")}
    own = {name: column[:8] for name, column in own.items() if column is not None}
    return instance.replace(requests=instance.requests.take(slice(8)), **own)


@pytest.mark.parametrize("kind", ["expiry", "costs", "hierarchy", "costs with a parent"])
@pytest.mark.parametrize("seed", range(25))
def test_any_rule_on_hits_and_writes(kind, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    instance = short(KINDS[kind](rng))
    problem, optimum = random_rule(instance, rng)
    posed = problem.on(instance)
    if optimum == inf:
        with pytest.raises(Infeasible):
            exact(instance, Budget(3600), rng, problem=posed)
        return

    def bracket(solver, budget):
        solution = solver(instance, budget, rng, problem=posed)
        objective = inf if solution is None else posed.scored(instance, solution).objective
        assert budget.bound is None or not gaps.beats(posed, budget.bound, optimum)
        assert not gaps.beats(posed, optimum, objective)
        return budget.bound, objective

    for solver in (exact, auto):
        assert bracket(solver, Budget(3600)) == pytest.approx((optimum, optimum), rel=1e-6, abs=1e-9)
    for ticks in (5, 300):
        with suppress(Skipped):  # Where nothing can hit.
            bracket(lagrange, ticking(ticks))
    if instance.problem == "delivery":
        monkeypatch.setattr(delivery_model, "FEW_HOLDS", 0)  # As a long trace, whose model has no `hold`.
        bracket(lp, Budget(3600))
        without_hold = bracket(exact, Budget(3600))
        assert instance.size.max() > 100 or without_hold == pytest.approx((optimum, optimum), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("kind", ["delivery", "costs", "costs with a parent"])
def test_written_bytes_are_the_models_writes(kind):
    def written(instance, model):
        scored = [i for i, (*_, is_scored, _) in enumerate(steps(instance)) if is_scored]
        levels = [model.admit, *([model.admit_parent] if instance.problem == "hierarchy" else [])]
        return sum(int(instance.size[instance.requests.item[i]]) * one[i] for i in scored for one in levels)

    rng, total = np.random.default_rng(0), 0
    for _ in range(40):
        instance = KINDS[kind](rng)
        found = (
            problem_for(instance).variant("priced", written).scored(instance, replay(instance, POLICIES["lru"], rng))
        )
        assert found.metrics.get("charged", 0) == found.metrics["written_bytes"]
        total += found.metrics["written_bytes"]
    assert total


def trace(**settings):
    keys = {"users": 1, "sharing": "none", "items": 300, "slots": 3000, "size": 50, "size_spread": 1, "capacity": "8%"}
    return load("delivery-small", settings=keys | settings)


@pytest.mark.parametrize(
    "settings", [{}, {"users": 3, "slots": 1000, "ttl": "20..400"}, {"miss_cost_spread": 1, "warmup": 500}]
)
def test_the_lagrangian_meets_the_lp_and_its_solution_the_budget(settings):
    instance = trace(**settings)
    posed = example("flash_wear")["wearing"].with_options(written=12_000 // instance.users).on(instance)
    priced, relaxed, rng = Budget(3600), Budget(3600), np.random.default_rng(0)
    found = posed.scored(instance, lagrange(instance, priced, rng, problem=posed))
    lp(instance, relaxed, rng, problem=posed)
    assert 0.995 * relaxed.bound <= priced.bound <= found.objective <= 1.04 * priced.bound
    assert (
        found.metrics["written_bytes"]
        <= 12_000
        < DELIVERY.score(instance, lagrange(instance, Budget(3600), rng)).metrics["written_bytes"]
    )


def test_a_rule_may_ask_for_hits_bar_writes_and_name_sums():
    instance = trace()
    size = instance.size[instance.requests.item]
    large, barred = np.flatnonzero(size > 150).tolist(), np.flatnonzero(size < 20).tolist()

    def rule(instance, model):
        model.large_hits = pyo.Var()
        model.counted = pyo.Constraint(expr=model.large_hits == sum(model.hit[i] for i in large))
        model.enough = pyo.Constraint(expr=model.large_hits >= 0.5 * len(large))
        for i in barred:
            model.admit[i].fix(0)

    budget, free = ticking(5000), Budget(3600)
    solution = lagrange(instance, budget, np.random.default_rng(0), problem=DELIVERY.variant("ruled", rule))
    lagrange(instance, free, np.random.default_rng(0))
    assert (solution.packet[large] == -1).mean() >= 0.5 and (solution.packet[barred] >= 0).all()
    assert 1.01 * free.bound < budget.bound <= (solution.packet >= 0).sum() <= 1.04 * budget.bound


@pytest.mark.parametrize("settings", [{}, {"ttl": "100..3000"}, {"parents": 2, "miss_cost_spread": 1, "warmup": 500}])
def test_a_budget_for_both_levels_of_a_hierarchy_is_priced(settings):
    instance = load(
        "hierarchy-medium", settings={"edges": 4, "items": 500, "requests": 8000, "size_spread": 0.5} | settings
    )
    size = instance.size[instance.requests.item].tolist()

    def rule(instance, model):
        written = sum(size[i] * (model.admit[i] + model.admit_parent[i]) for i in range(instance.warmup, len(size)))
        model.budget = pyo.Constraint(expr=written <= sum(size) // 100)

    posed = HIERARCHY.variant("ruled", rule).on(instance)
    budget, rng = Budget(120, target_gap=0.1), np.random.default_rng(0)
    found = posed.scored(instance, lagrange(instance, budget, rng, problem=posed))
    free = HIERARCHY.scored(instance, lagrange(instance, Budget(3600, target_gap=0.05), rng))
    assert 1.03 * free.objective < budget.bound <= found.objective <= 1.1 * budget.bound
    assert found.metrics["written_bytes"] <= sum(size) // 100


def test_hold_is_built_only_for_a_rule_that_reads_it():
    instance = trace(slots=20_000, items=5000)
    assert example("flash_wear")["wearing"].with_options(written=1).on(instance).extension.addition.decided == 40_000
    assert len(build_model(trace(slots=10, items=5)).hold) == 50


def test_cloudphysics_with_200_mib_written(data):
    instance = load(data / "cloudphysics" / "cloudPhysicsIO.oracleGeneral.bin", capacity="128MiB")
    posed = example("flash_wear")["wearing"].with_options(written=200 * 2**20).on(instance)
    budget = Budget(3600, target_gap=0.003)
    found = posed.scored(instance, lagrange(instance, budget, np.random.default_rng(0), problem=posed))
    assert budget.bound <= 74_168 <= found.objective <= 1.003 * budget.bound  # That is the LP's bound.
