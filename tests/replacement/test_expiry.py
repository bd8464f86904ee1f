"""Replacement policies, the episode and the scorer where copies expire."""

from collections import OrderedDict

import numpy as np
import pytest
from cachegap.formulations import Budget, DeliveryInstance, DeliverySolution, Infeasible, InputError, score
from cachegap.formulations.files import instance_from, to_json
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces.belady import Belady, DecliningBelady
from cachegap.heuristics.traces.online import count_misses, play, replay
from known import NAMES, known
from stepwise import StepwiseLru, longer
from tiny import random_expiry


def replayed(instance, policy):
    return score(instance, replay(instance, policy, np.random.default_rng(0))).objective


def plain_misses(instance, belady):
    rows, misses = instance.requests.rows(), 0
    caches = [OrderedDict() for _ in instance.capacity]
    for at, ((slot, user, item), expires) in enumerate(zip(rows, instance.expires.tolist(), strict=True)):
        held = caches[user]

        def next_hit(one, held=held, user=user, at=at):
            following = next((t for t, u, f in rows[at + 1 :] if (u, f) == (user, one)), np.inf)
            return following if following <= held[one] else np.inf

        if item in held:
            held.move_to_end(item)
        if held.get(item, -1) < slot:
            misses += 1
            if item in held or (expires > slot and instance.size[item] <= instance.capacity[user]):
                while sum(instance.size[one] for one in {*held, item}) > instance.capacity[user]:
                    del held[max(held, key=next_hit) if belady else next(iter(held))]
                held[item] = expires
    return misses


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("expiry")])
def test_known_counts(name):
    instance = known(name)
    for policy in ("lru", "lfu", "fifo"):
        assert replayed(instance, POLICIES[policy]) == instance.known[policy]


@pytest.mark.parametrize("seed", range(10))
def test_lru_and_belady_follow_the_definition(seed):
    instance = longer(seed)
    assert replayed(instance, Belady) == plain_misses(instance, belady=True)
    stepped = play(instance, StepwiseLru(), Budget(60), np.random.default_rng(0))
    assert replayed(instance, POLICIES["lru"]) == score(instance, stepped).objective == plain_misses(instance, False)


@pytest.mark.parametrize("policy", [*POLICIES.values(), Belady, DecliningBelady], ids=lambda kind: kind.__name__)
def test_a_policy_counts_what_the_scorer_counts(policy):
    for instance in (longer(0).replace(capacity=[9, 9]), longer(1).replace(capacity=[9, 9], warmup=100)):
        assert count_misses(instance, [policy], [9]).misses.sum() == replayed(instance, policy)
        never = instance.replace(expires=instance.expires + 10**6)
        assert replayed(never, policy) == replayed(instance.replace(expires=None), policy) < replayed(instance, policy)


ONE_ITEM = DeliveryInstance(size=[1], capacity=[1], requests=[[t, 0, 0] for t in range(4)], expires=[2, 1, 9, 9])


def test_a_hit_does_not_renew_and_a_transmission_replaces_the_expiry():
    assert score(ONE_ITEM, DeliverySolution([9] * 4, [0, -1, 0, -1])).objective == 2
    for packet, message in (([0, -1, -1, -1], "request 0 expired after slot 2"), ([0, 0, -1, 0], "request 1 expired")):
        with pytest.raises(Infeasible, match=message):
            score(ONE_ITEM, DeliverySolution([9] * 4, packet))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"expires": [2, 0, 9, 9]}, r"expires\[1\] must be at least"),
        ({"expires": [2]}, "1 entries for 4 requests"),
        ({"capacity": [1, 1]}, "sharing=none"),
    ],
)
def test_bad_expiries_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ONE_ITEM.replace(**changes)


def test_expiries_are_stored():
    instance = random_expiry(np.random.default_rng(0))
    assert instance_from(to_json(instance)).expires.tolist() == instance.expires.tolist()
