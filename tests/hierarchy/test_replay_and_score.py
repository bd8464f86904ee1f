"""Policies at two levels and the scorer, against plain Python written from the definitions."""

from collections import OrderedDict
from itertools import product

import numpy as np
import pytest
from cachegap.formulations import (
    DeliveryInstance,
    HierarchyInstance,
    HierarchySolution,
    Infeasible,
    InputError,
    load,
    score,
)
from cachegap.heuristics.replacement import POLICIES
from known import NAMES, known, replay
from tiny import random_expires


def replayed(instance, policy, **options):
    return replay(instance, POLICIES.get(policy, policy), np.random.default_rng(0), **options)


def longer(seed, parent=(3, 3, -1, -1, 5, -1)):
    rng = np.random.default_rng(seed)
    time, item = np.arange(600), rng.zipf(1.3, 600) % 12
    return HierarchyInstance(
        size=rng.integers(1, 7, 12),
        capacity=rng.integers(3, 16, len(parent)),
        parent=parent,
        requests=np.column_stack((rng.integers(len(parent), size=600), item)).tolist(),
        link_cost=rng.integers(4, size=len(parent)),
        cost="bytes" if seed % 3 else "packets",
        warmup=50,
        expires=time + 9 * (random_expires(rng, time, item) - time) if seed % 2 else None,
    )


def plainly(instance, kinds=("lru", "lru"), down=False):
    """The hops of each request, and the share of the edges' bytes that their parent holds too."""
    size, parent, hops, twice, at_edges = instance.size.tolist(), instance.parent.tolist(), [], 0, 0
    caches = [OrderedDict() for _ in parent]
    for time, (own, item) in enumerate(instance.requests.rows()):
        for held, above in zip(caches, parent, strict=True):
            if above >= 0 and time >= instance.warmup:
                at_edges += sum(size[one] for one in held)
                twice += sum(size[one] for one in held if one in caches[above])
        path = [own] if parent[own] < 0 else [own, parent[own]]
        served = next((level for level, at in enumerate(path) if caches[at].get(item, -1) >= time), len(path))
        fresh = 10**9 if instance.expires is None else instance.expires[time]
        fresh = caches[path[served]][item] if served < len(path) else fresh
        hops.append(served)
        offered = True
        for at in reversed(path[: served + 1]):
            held, fits = caches[at], size[item] <= instance.capacity[at]
            if item in held:
                held[item] = fresh
                if kinds[at in parent] == "lru":
                    held.move_to_end(item)
            elif offered and fits and fresh > time:
                held[item] = fresh
                while sum(size[one] for one in held) > instance.capacity[at]:
                    held.popitem(last=False)
            offered = not (down and fits and served == len(path))
    return hops, twice / at_edges


class MyLru:
    def __init__(self):
        self.held = OrderedDict()

    def hit(self, item):
        self.held.move_to_end(item)

    def evict(self):
        return self.held.popitem(last=False)[0]

    def admit(self, item, size):
        self.held[item] = size


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("hierarchy")])
def test_known_counts(name):
    instance = known(name)
    for policy in ("lru", "lfu", "fifo"):
        assert score(instance, replayed(instance, policy)).objective == instance.known[policy]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("policy", "options", "kinds"),
    [
        ("lru", {}, ("lru", "lru")),
        ("lru", {"parent": "fifo"}, ("lru", "fifo")),
        ("lru", {"copies": "down"}, ("lru", "lru")),
        (MyLru, {}, ("lru", "lru")),
        (MyLru, {"parent": "fifo"}, ("lru", "fifo")),
        (MyLru, {"edge": "fifo", "copies": "down"}, ("fifo", "lru")),
    ],
)
def test_a_replay_follows_the_definition(seed, policy, options, kinds):
    instance = longer(seed)
    hops, twice = plainly(instance, kinds, down="copies" in options)
    solution = replayed(instance, policy, **options)
    assert solution.hops.tolist() == hops
    assert score(instance, solution).metrics["held_twice"] == pytest.approx(twice)


def test_copies_are_left_with_the_given_probability():
    """Each item is asked for twice, and everything fits."""
    requests = [[0, item] for item in range(4000) for _ in range(2)]
    instance = HierarchyInstance(size=[1] * 4000, capacity=[4000] * 2, parent=[1, -1], requests=requests)
    served = np.bincount(replayed(instance, "lru", probability=0.3).hops[1::2]) / 4000
    assert served == pytest.approx([0.3, 0.7 * 0.3, 0.7 * 0.7], abs=0.03)


@pytest.mark.parametrize("options", [{"probability": 1.5}, {"probability": -1}, {"parent": "lur"}, {"copies": "up"}])
def test_a_bad_option_is_refused(options):
    with pytest.raises(InputError):
        replayed(longer(0), "lru", **options)


@pytest.mark.parametrize("policy", POLICIES)
def test_without_parents_every_policy_does_as_in_delivery(policy):
    for seed in range(4):
        flat = longer(seed, (-1, -1, -1)).replace(link_cost=None)
        rows = [[time, *row] for time, row in enumerate(flat.requests.rows())]
        same = {name: getattr(flat, name) for name in ("size", "capacity", "cost", "warmup", "expires")}
        delivery = DeliveryInstance(requests=rows, sharing="none", **same)
        assert score(flat, replayed(flat, policy)).objective == score(delivery, replayed(delivery, policy)).objective


def test_a_parent_without_room_changes_nothing_at_the_edges():
    instance = load("hierarchy-small", parent=0)
    for policy, copies in product(("lru", "lfu"), ("everywhere", "down")):
        alone = instance.replace(parent=[-1] * instance.caches)
        hits = [replayed(one, policy, copies=copies).hops == 0 for one in (instance, alone)]
        assert hits[0].any() and np.array_equal(*hits)


TWO_EDGES = HierarchyInstance(
    size=[2, 2],
    capacity=[2, 2, 2],
    parent=[2, 2, -1],
    link_cost=[1, 3, 10],
    requests=[[0, 0], [1, 0], [1, 0], [0, 1], [0, 0]],
    expires=[2, 9, 9, 9, 9],
    labels={"caches": ["a", "b", "shield"]},
)
GOOD = {"hops": [2, 1, 0, 2, 2], "keep": [0, 2, 2, 3, 4], "keep_parent": [1, 1, 2, 3, 4]}


def test_the_objective_and_the_metrics_by_hand():
    found = score(TWO_EDGES, HierarchySolution(**GOOD))
    assert found.objective == 11 + 3 + 0 + 11 + 11
    assert [found.metrics[name] for name in ("miss_ratio", "origin_ratio", "origin_bytes")] == [0.8, 0.6, 6]
    assert score(TWO_EDGES.replace(cost="bytes", warmup=1), HierarchySolution(**GOOD)).objective == 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keep_parent": [0, 1, 2, 3, 4]}, r"hops\[1\] has cache 2 \('shield'\) serve item 0"),
        ({"keep": [0, 1, 2, 3, 4]}, r"hops\[2\] has cache 1 \('b'\) serve item 0"),
        ({"keep_parent": [1, 4, 2, 4, 4]}, r"at time 4, cache 2 \('shield'\) holds 4 bytes"),
        ({"keep_parent": [1, 4, 2, 3, 4], "hops": [2, 1, 0, 2, 1]}, r"hops\[4\] serves a stale copy"),
        ({"hops": [3, 1, 0, 2, 2]}, "from 0 to 2"),
        ({"keep": [0, 0, 2, 3, 4]}, "before the request's own time"),
        ({"keep": [0]}, "1 entries for 5 requests"),
    ],
)
def test_a_broken_rule_is_named(change, message):
    with pytest.raises(Infeasible, match=message):
        score(TWO_EDGES, HierarchySolution(**GOOD | change))


def test_a_copy_from_the_parent_is_as_old_as_the_parents():
    with pytest.raises(Infeasible, match="left the origin with request 0, and expired after time 1"):
        score(TWO_EDGES.replace(expires=[1, 9, 9, 9, 9]), HierarchySolution(**GOOD))


@pytest.mark.parametrize(
    "change", [{"parent": [1, 2, -1]}, {"parent": [0, 2, -1]}, {"link_cost": [1, -1, 1]}, {"expires": [0] * 5}]
)
def test_a_bad_instance_is_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        TWO_EDGES.replace(**change)
