"""Policies under costs, updates and admission rules, against a plain statement of each; and what a policy is told."""

from collections import Counter
from functools import partial
from math import inf

import numpy as np
import pytest
from cachegap.formulations import (
    DELIVERY,
    Budget,
    DeliveryInstance,
    DeliverySolution,
    HierarchyInstance,
    HierarchySolution,
    Infeasible,
    InputError,
    from_hits,
    read_instance,
    score,
    write,
)
from cachegap.heuristics.replacement import POLICIES, Cache, count_misses
from cachegap.heuristics.traces.belady import belady
from cachegap.heuristics.traces.libcachesim import LibCacheSim
from cachegap.rl.marl.solver import Marl
from cachegap.solvers.coded.best_fixed import best_fixed
from known import replay
from stepwise import StepwiseLru, longer
from tiny import KINDS, brute_force

RNG = partial(np.random.default_rng, 0)


def costly(seed):
    rng, instance = np.random.default_rng(seed), longer(seed)
    fields = {"miss_cost": rng.integers(0, 30, 400) / 4, "updates": rng.random(400) < 0.2, "warmup": 50}
    return instance.replace(**fields, expires=instance.expires if seed % 2 else None)


def plain(instance, policy, min_uses=1):
    """The cost and the bytes written. GDSF ranks a missed item before it evicts, so that one may be the first to go."""
    rows, size, cost, written = instance.requests.rows(), instance.size.tolist(), 0, 0
    caches, age, uses = [{} for _ in instance.capacity], Counter(), Counter()
    for at, (slot, user, item) in enumerate(rows):
        held, expires = caches[user], inf if instance.expires is None else instance.expires[at]
        uses[user, item] += 1
        _, _, count, fresh = held.get(item, (0, 0, 0, -1))
        sent = fresh < slot or instance.updates[at]
        if count or (expires > slot and size[item] <= instance.capacity[user] and uses[user, item] >= min_uses):
            worth = age[user] + (count + 1) * (1e6 * instance.miss_cost[at]) / size[item] if policy == "gdsf" else 0
            held[item] = worth, at, count + 1, expires if sent else fresh
        while sum(size[one] for one in held) > instance.capacity[user]:
            age[user] = held.pop(min(held, key=held.get))[0]
        if sent and slot >= instance.warmup:
            cost += instance.miss_cost[at] * (not instance.updates[at])
            written += size[item] * (item in held and slot < rows[-1][0])
    return cost, written


def outcome(instance, solution):
    found = score(instance, solution)
    return found.objective, found.metrics["written_bytes"]


@pytest.mark.parametrize("min_uses", [1, 3])
@pytest.mark.parametrize("policy", ["lru", "gdsf"])
def test_costs_updates_and_admission_in_delivery_and_at_the_top_of_a_hierarchy(policy, min_uses):
    for instance in map(costly, range(10)):
        assert outcome(instance, replay(instance, POLICIES[policy], RNG(), min_uses=min_uses)) == plain(
            instance, policy, min_uses
        )
        # One request after another, which a hierarchy without parents can say too.
        _, user, item = instance.requests.columns()
        fields = {name: getattr(instance, name) for name in ("size", "capacity", "miss_cost", "updates", "warmup")}
        fields["expires"] = None if instance.expires is None else instance.expires + 1
        serial = DeliveryInstance(requests=np.column_stack((range(400), user, item)), sharing="none", **fields)
        flat = HierarchyInstance(requests=np.column_stack((user, item)), parent=[-1, -1], **fields)
        assert outcome(flat, replay(flat, POLICIES[policy], RNG(), min_uses=min_uses)) == plain(
            serial, policy, min_uses
        )


@pytest.mark.parametrize("min_uses", [1, 2])
def test_a_policy_that_decides_slot_by_slot_and_one_of_libcachesim_agree(min_uses):
    for instance in map(costly, range(4)):
        expected = plain(instance, "lru", min_uses)
        assert (
            outcome(instance, DELIVERY.play(instance, StepwiseLru(), Budget(60), RNG(), min_uses=min_uses)) == expected
        )
        pytest.importorskip("libcachesim")
        assert outcome(instance, LibCacheSim(min_uses=min_uses).simulate(instance, RNG())) == expected


def test_a_probability_is_the_share_of_the_misses_that_are_written():
    instance = DeliveryInstance(size=[1] * 4000, capacity=[5], requests=[[at, 0, at] for at in range(4000)])
    for probability in (0, 0.25):
        written = outcome(instance, replay(instance, POLICIES["fifo"], RNG(), probability=probability))[1]
        assert written == pytest.approx(4000 * probability, rel=0.1)
    assert outcome(instance, DELIVERY.play(instance, Marl(), Budget(60), RNG(), probability=0))[1] == 0
    for options in ({"probability": 1.5}, {"min_uses": 0}):
        with pytest.raises(InputError, match=next(iter(options))):
            replay(instance, POLICIES["fifo"], RNG(), **options)


def test_a_parent_counts_only_the_requests_that_reach_it_and_an_update_passes_both():
    instance = HierarchyInstance(size=[1], capacity=[1] * 3, parent=[2, 2, -1], requests=[[0, 0], [1, 0]] * 3)
    assert replay(instance, POLICIES["lru"], RNG(), min_uses=2).hops.tolist() == [2, 2, 1, 1, 0, 0]
    updated = instance.replace(updates=[0, 0, 1, 0, 0, 0], miss_cost=[1, 2, 4, 8, 16, 32])
    solution = replay(updated, POLICIES["lru"], RNG())
    assert solution.hops.tolist() == [2, 1, 2, 0, 0, 0] and outcome(updated, solution) == (4, 5)
    assert score(updated, solution).metrics["miss_ratio"] == 2 / 5
    with pytest.raises(Infeasible, match="is an update"):
        score(updated, HierarchySolution([2, 1, 1, 0, 0, 0], solution.keep, solution.keep_parent))


def test_an_update_is_never_a_hit_and_counts_nowhere():
    instance = DeliveryInstance(size=[3], capacity=[3], requests=[[at, 0, 0] for at in range(3)], updates=[1, 1, 0])
    with pytest.raises(Infeasible, match="is an update"):
        score(instance, DeliverySolution([2, 2, 2], [0, -1, -1]))
    found = score(instance, from_hits(instance, [0, 1, 1]))
    assert (found.objective, found.metrics["local_requests"], found.metrics["written_bytes"]) == (0, 1, 3)
    assert count_misses(instance, ["lru"], [0, 3]).misses.ravel().tolist() == [1, 0]


def test_belady_is_optimal_for_equal_sizes_with_updates_and_best_fixed_keeps_its_bound():
    for seed in range(60):
        instance = KINDS["costs"](np.random.default_rng(seed))
        budget = Budget(60)
        fixed = score(instance, best_fixed(instance, budget, RNG())).objective
        assert budget.metrics["best_fixed_bound"] == pytest.approx(fixed, abs=1e-9 * fixed + 1e-9)
        unit = instance.replace(
            size=[1] * instance.items, capacity=[2] * instance.users, warmup=0, expires=None, miss_cost=None
        )
        assert score(unit, belady(unit, budget, RNG(), decline=True)).objective == brute_force(unit)


@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_the_fields_are_stored_and_checked(tmp_path, suffix):
    write(instance := costly(1), tmp_path / f"it.{suffix}")
    again = read_instance(tmp_path / f"it.{suffix}")
    assert (
        again.miss_cost.tolist() == instance.miss_cost.tolist() and again.updates.tolist() == instance.updates.tolist()
    )
    assert not DELIVERY.on(again).integral and DELIVERY.on(again.replace(miss_cost=again.miss_cost * 4)).integral
    for fields, fault in (
        ({"miss_cost": [1]}, "1 entries for 400"),
        ({"miss_cost": [-1] * 400}, "0 or more"),
        ({"miss_cost": [1e17] * 400}, "larger unit"),
        ({"updates": [2] * 400}, "0 or 1"),
        ({"sharing": "xor", "expires": None}, "sharing=none"),
    ):
        with pytest.raises(InputError, match=fault):
            instance.replace(**fields)


class Listening:
    """It holds one item, and writes down all that it is told."""

    def __init__(self, heard):
        self.heard = heard

    def hit(self, item, expires, *, cost, time=None):
        self.heard.append(("hit", expires, cost, time))

    def admit(self, item, size, time, index, cost, expires):
        self.item = item
        self.heard.append(("admit", time, index, cost, expires))

    def evict(self, time):
        self.heard.append(("evict", time))
        return self.item


def test_a_policy_is_told_what_it_asks_for_and_a_default_stays():
    requests, heard = [[0, 1, 0], [3, 0, 0], [5, 0, 0], [8, 0, 0], [9, 0, 1]], []
    instance = DeliveryInstance(
        size=[2, 3], capacity=[3, 0], requests=requests, sharing="none", cost="bytes", expires=[7, 6, 20, 30, 40]
    )
    replay(instance, partial(Listening, heard), RNG())
    assert heard == [
        ("admit", 3, 1, 2, 6),
        ("hit", 6, 2, None),
        ("hit", 30, 2, None),
        ("evict", 9),
        ("admit", 9, 4, 3, 40),
    ]

    heard.clear()
    two_edges = HierarchyInstance(
        size=[1], capacity=[1] * 3, parent=[2, 2, -1], requests=[[0, 0], [1, 0]], miss_cost=[0.5, 7], expires=[4, 9]
    )
    replay(two_edges, partial(Listening, heard), RNG())
    assert heard == [("admit", 0, 0, 0.5, 4)] * 2 + [("hit", 4, 7, None), ("admit", 1, 1, 7, 4)]

    heard.clear()
    Cache(partial(Listening, heard), [1], 1, RNG(), requests=1).request(0)
    assert heard == [("admit", 0, 0, 1, inf)]


def test_a_parameter_that_nothing_fills_is_named():
    class Asking(Listening):
        def evict(self, now):
            return 0

    with pytest.raises(InputError, match=r"evict\(\) of the policy: unknown parameter 'now'"):
        replay(costly(0), partial(Asking, []), RNG())
