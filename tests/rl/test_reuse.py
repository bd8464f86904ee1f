"""How `marl` serves separate caches."""

import numpy as np
import pytest
import torch
from cachegap.formulations import Budget, DeliveryInstance, load, score
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces.online import play, replay
from cachegap.rl.marl.reuse import (
    BUCKETS,
    FEATURES,
    NAME,
    Critic,
    hit_densities,
    initial_critic,
    new_history,
    observe,
    outcomes,
)
from cachegap.rl.marl.solver import Marl
from cachegap.rl.networks import as_tensors, forward
from cachegap.rl.params import ReuseParams
from tiny import random_expiry
from torch.nn.functional import binary_cross_entropy_with_logits


def played(instance, budget=None, **options):
    return play(instance, Marl(**options), budget or Budget(600), np.random.default_rng(0))


def trace(items, capacity, **fields):
    requests = [[slot, 0, item] for slot, item in enumerate(items)]
    return DeliveryInstance(size=[1] * (max(items) + 1), capacity=[capacity], requests=requests, **fields)


def test_the_gradient_is_pytorchs():
    rng = np.random.default_rng(0)
    layers = {name: rng.normal(0, 0.3, a.shape).astype(np.float32) for name, a in initial_critic(rng).items()}
    features, at_risk = rng.normal(size=(9, FEATURES)).astype(np.float32), rng.random((9, BUCKETS)) < 0.7
    came, tensors = at_risk & (rng.random(at_risk.shape) < 0.2), as_tensors(layers)
    logits = forward(tensors, NAME, torch.tensor(features)[None])[0]
    binary_cross_entropy_with_logits(
        logits, *torch.tensor(np.array([came, at_risk])).float(), reduction="sum"
    ).backward()
    expected = np.concatenate([tensor.grad.ravel() for tensor in tensors.values()]) / 9
    assert Critic(layers, ReuseParams()).gradient(features, came, at_risk) == pytest.approx(expected, abs=1e-4)


def test_an_items_value_is_that_of_its_best_time_to_give_up():
    rng = np.random.default_rng(0)
    hazard, edges, value = rng.random(BUCKETS) ** 4, np.cumsum(rng.integers(1, 9, BUCKETS + 1)), np.empty(BUCKETS)
    hit_densities(hazard, edges, 3.0, value, np.empty((BUCKETS, 3)))
    for first in range(BUCKETS):
        width, ends = np.diff(edges)[first:], hazard[first:]
        reached = np.cumprod([1, *(1 - ends[:-1])])
        time = reached * ((1 - ends) * width + ends * (width + 1) / 2)
        assert value[first] == pytest.approx(3 * max(np.cumsum(reached * ends) / np.cumsum(time)))


def test_a_bucket_of_age_counts_only_once_it_has_passed():
    history = new_history(trace([0, 1, 2, 0, 3], capacity=1))
    observe(history, 0, 5)
    came, at_risk = outcomes(history, np.array([0, 1, 4]))
    assert history.edges[0, :5].tolist() == [0, 1, 2, 3, 4]
    assert (came.sum(axis=1).tolist(), at_risk.sum(axis=1).tolist(), came[0].argmax()) == ([1, 0, 0], [3, 3, 0], 2)


def test_no_decision_depends_on_a_later_request():
    settings = {"users": 2, "sharing": "none", "items": 300, "slots": 1000, "bursts": 0.3, "pattern_length": 20}
    instance, other = (load("delivery-medium", seed=seed, settings=settings) for seed in (0, 1))
    for cut in (450, 700):  # Neither is the end of a chunk.
        rows = instance.requests.rows()[: 2 * cut] + other.requests.rows()[2 * cut :]
        plain, changed = (played(one).keep[: 2 * cut] for one in (instance, instance.replace(requests=rows)))
        assert (plain != changed).any()
        assert np.array_equal(np.minimum(plain, cut), np.minimum(changed, cut))


def test_it_learns_a_loop_from_the_traces_own_past():
    """The loop is twice the cache, so at best half of it hits. Every other request is for a new item."""
    items = [item for at in range(6000) for item in (at % 200, 200 + at)]
    instance = trace(items, capacity=100, warmup=6000)
    adapted, frozen = (6000 - score(instance, played(instance, adapt=adapt)).objective for adapt in (True, False))
    assert adapted > max(0.9 * 1500, frozen)


def test_any_sizes_and_expiries_give_a_feasible_solution():
    for instance in map(random_expiry, map(np.random.default_rng, range(60))):
        score(instance, played(instance))


def test_the_time_limit_changes_no_decision():
    instance = trace([at % 5 for at in range(2000)], capacity=5)
    assert score(instance, played(instance, Budget(0))).objective == 5


def test_it_beats_every_built_in_policy_on_a_real_trace(data):
    instance = load(data / "cache2k" / "web07.txt.gz", capacity=1000)
    classical = [score(instance, replay(instance, p, np.random.default_rng(0))).objective for p in POLICIES.values()]
    assert score(instance, played(instance)).objective < min(classical)
