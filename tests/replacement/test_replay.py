"""Replay on the three problems, and users' own policies."""

import subprocess
import sys
from collections import OrderedDict

import numpy as np
import pytest
from cachegap.formulations import DeliveryInstance, Infeasible, InputError, Skipped, score
from cachegap.formulations.delivery.instance import Requests
from cachegap.heuristics.coverage.baselines import contents_after_history
from cachegap.heuristics.replacement import POLICIES, count_misses
from known import replay
from tiny import random_delivery, random_placement, random_routing


class MyLru:
    def __init__(self):
        self.order = OrderedDict()

    def hit(self, item):
        self.order.move_to_end(item)

    def evict(self):
        return self.order.popitem(last=False)[0]

    def admit(self, item, size):
        self.order[item] = size


def run(instance, policy, seed=0):
    return replay(instance, policy, np.random.default_rng(seed))


def lru_contents(requests, size, capacity):
    held = []
    for item in requests:
        if size[item] <= capacity:
            held = [old for old in held if old != item] + [item]
            while sum(size[held]) > capacity:
                held.pop(0)
    return sorted(held)


def with_history(make, count=40):
    rng = np.random.default_rng(3)
    instances = [instance for instance in (make(rng) for _ in range(count)) if getattr(instance, "history", [0])]
    assert len(instances) > count // 3
    return instances


def separate_caches(user, item, size, capacity, **fields):
    requests = Requests(np.arange(len(item)), np.array(user), np.array(item))
    return DeliveryInstance(size=size, capacity=capacity, requests=requests, sharing="none", **fields)


@pytest.mark.parametrize("make", [random_placement, random_routing, random_delivery])
def test_every_policy_is_feasible_and_a_users_lru_equals_ours(make):
    for instance in with_history(make):
        scores = {name: score(instance, run(instance, policy)) for name, policy in POLICIES.items()}
        for given in (MyLru(), MyLru, lambda: MyLru()):
            assert score(instance, run(instance, given)) == scores["lru"]


def test_a_slot_is_placed_from_the_history_before_it():
    for instance in with_history(random_placement):
        history, placement = instance.history, run(instance, POLICIES["lru"]).placement
        for slot, station in np.ndindex(instance.slots, instance.caches):
            seen = history.item[(history.slot < slot) & (instance.home[history.user] == station)]
            assert placement[slot][station] == lru_contents(seen, instance.size, instance.capacity[station])


def test_a_server_holds_what_its_history_leaves_unless_pinned():
    for instance in with_history(random_routing):
        history = instance.history
        expected = [
            lru_contents(history.item[instance.server[history.user] == server], instance.size, capacity)
            for server, capacity in enumerate(instance.capacity)
        ]
        contents = contents_after_history(instance, POLICIES["lru"], np.random.default_rng(0))
        assert contents.lists() == (expected if instance.pinned is None else instance.pinned.lists())
        assert run(instance, POLICIES["lru"]).routes.item.tolist() == instance.demand.item.tolist()


@pytest.mark.parametrize("make", [random_placement, random_routing])
def test_skipped_without_a_history_but_not_with_an_empty_one(make):
    instance = make(np.random.default_rng(0))
    with pytest.raises(Skipped, match="history"):
        run(instance.replace(history=None), POLICIES["lru"])
    score(instance, run(instance.replace(history=[]), POLICIES["lfu"]))


def test_a_users_policy_sees_real_items_and_may_decline():
    calls = []

    class Picky(MyLru):
        def setup(self, capacity, rng):
            calls.append(("setup", capacity))

        def miss(self, item, size):
            calls.append((item, size))
            return item != 1

    instance = separate_caches([0] * 5, [3, 1, 1, 2, 3], size=[1, 2, 99, 4], capacity=[10])
    assert score(instance, run(instance, Picky())).objective == 4
    assert calls == [("setup", 10), (3, 4), (1, 2), (1, 2)]


@pytest.mark.parametrize(
    ("method", "returned", "error", "message"),
    [
        ("evict", 2, Infeasible, "returned item 2, which cache 0 does not hold"),
        ("evict", None, Infeasible, "returned None; it must return the item"),
        ("miss", None, Infeasible, "must return True"),
    ],
)
def test_a_wrong_answer_is_named(method, returned, error, message):
    broken = type("Broken", (MyLru,), {method: lambda *_: returned})
    with pytest.raises(error, match=message):
        run(separate_caches([0, 0], [0, 1], size=[1, 1, 1], capacity=[1]), broken)


def test_a_missing_method_is_named():
    with pytest.raises(InputError, match="admit is missing"):
        run(separate_caches([0], [0], size=[1], capacity=[1]), type("Partial", (MyLru,), {"admit": None}))


def test_counts_equal_the_scorers():
    rng = np.random.default_rng(4)
    user, item = rng.integers(0, 3, 3000), rng.integers(0, 60, 3000)
    instance = separate_caches(user, item, rng.integers(1, 9, 60), [0] * 4, cost="bytes", warmup=500)
    policies, capacities = [*POLICIES, MyLru], [0, 30, 200]
    counts = count_misses(instance, policies, capacities, seed=5)
    for p, c in np.ndindex(len(policies), len(capacities)):
        sized = instance.replace(capacity=[capacities[c]] * 4)
        scored = score(sized, run(sized, POLICIES.get(policies[p], MyLru), seed=5))
        assert counts.misses[p, c].sum() == scored.metrics["transmissions"]
        assert counts.missed_bytes[p, c].sum() == scored.objective


def test_ten_thousand_caches_and_a_million_items():
    user, item = np.tile(np.arange(10_000), 3), np.tile(np.arange(10_000) * 100, 3)
    instance = separate_caches(user, item, np.ones(1_000_000, int), [2] * 10_000)
    assert score(instance, run(instance, POLICIES["arc"])).objective == 10_000


def test_another_process_loads_the_compiled_loop():
    run(separate_caches([0], [0], size=[1], capacity=[1]), POLICIES["sieve"])
    script = """
from cachegap.formulations import DeliveryInstance
from cachegap.heuristics.replacement import POLICIES, count_misses
from cachegap.heuristics.traces.replay import compiled_for, loop_of
count_misses(DeliveryInstance(size=[1], capacity=[1], requests=[[0, 0, 0]]), ["sieve"], [1])
stats = compiled_for(POLICIES["sieve"], loop_of).stats
assert stats.cache_hits and not stats.cache_misses, stats
"""
    subprocess.run([sys.executable, "-c", script], check=True)
