"""`maml-ddpg` and `maa2c`, and the time limit of the learned solvers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from cachegap.formulations import Budget, InputError, PlacementInstance, Skipped, load, open_source, score
from cachegap.formulations.files import fingerprint
from cachegap.formulations.placement import episode
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces import online
from cachegap.rl import maml_ddpg
from cachegap.rl.maa2c import Maa2c
from cachegap.rl.maml_ddpg import MamlDdpg
from cachegap.rl.meta.solver import Ddpg, MetaRL
from cachegap.rl.networks import as_tensors
from cachegap.rl.policy import read_policy, write_policy
from cachegap.rl.problems import METHODS
from cachegap.rl.training import train
from cachegap.rl.training_set import TrainingSet, training_set_from

SOLVERS = {"maml-ddpg": MamlDdpg, "maa2c": Maa2c}
QUICK = {"maml-ddpg": {"iterations": 1, "tasks": 2, "buffer": 2}, "maa2c": {"iterations": 1, "episodes": 2}}


def run(instance, solver, budget=None):
    play = episode.play if instance.problem == "placement" else online.play
    return play(instance, solver, budget or Budget(600), np.random.default_rng(0))


def small(name):
    return f"{METHODS[name].problem}-small"


def quick(name, settings=None, **changes):
    return train(name, training_set_from(open_source(small(name), settings=settings)), QUICK[name] | changes)


def trained_and_untrained(name, training_set, settings):
    snapshots = []
    policy = train(name, training_set, settings, on_iteration=lambda _, so_far: snapshots.append(so_far.parameters))
    return policy, replace(policy, parameters=snapshots[0])


def test_maa2c_learns_to_keep_the_popular_items():
    source = open_source("delivery-small", settings={"users": 2, "items": 5, "capacity": 2, "zipf": 1.5, "slots": 150})
    policies = trained_and_untrained(
        "maa2c", training_set_from(source), {"iterations": 4, "episodes": 8, "learning_rate": 0.01}
    )
    instance = source.with_settings({"slots": 600}).instance(0)
    trained, untrained = (score(instance, run(instance, Maa2c(policy=policy))).objective for policy in policies)
    lru = score(instance, online.replay(instance, POLICIES["lru"], np.random.default_rng(0))).objective
    assert trained < 0.9 * min(untrained, lru)


def test_maa2c_has_networks_for_each_user_and_fits_unequal_sizes_under_expiry():
    settings = {"size": 100, "size_spread": 1, "capacity": 250, "sharing": "none", "ttl": 5, "activity": 0.7}
    policy = quick("maa2c", settings)
    for network in ("actor", "critic"):
        assert len({own.tobytes() for own in policy.parameters[f"{network}.first"]}) == 4
    instance = load("delivery-small", settings=settings | {"slots": 200})
    assert score(instance, run(instance, Maa2c(policy=policy))).metrics["miss_ratio"] < 1


def toy(rng):
    """One place for four items, whose ranking is new in each slot. Returns the best item of each slot too."""
    counts = [rng.permutation([12, 4, 2, 1]) for _ in range(12)]
    demand = [[slot, 0, item, p] for slot, row in enumerate(counts) for item, p in enumerate(row.tolist())]
    network = {"size": [1] * 4, "capacity": [1], "backhaul": [1e7], "links": [[0, 0, 1e7]]}
    return PlacementInstance(slots=12, demand=demand, weights=[[1, 0, 0]] * 12, **network), np.argmax(counts, axis=1)


@pytest.mark.parametrize("settings", [{}, {"outer_loop": False}, {"dense": True}])
def test_maml_ddpg_learns_the_optimum_of_a_toy(settings):
    training_set = TrainingSet("placement", lambda rng: toy(rng)[0], lambda rng: toy(rng)[0], False, [], "toy")
    settings = settings | {"iterations": 12, "tasks": 4, "buffer": 6, "updates": 3, "learning_rate": 0.03}
    instance, best = toy(np.random.default_rng(99))
    trained, untrained = (
        [slot == [[item]] for slot, item in zip(run(instance, MamlDdpg(policy=policy)).placement, best, strict=True)]
        for policy in trained_and_untrained("maml-ddpg", training_set, settings)
    )
    assert all(trained) and not all(untrained)


def test_the_inner_loop_follows_each_tasks_own_rewards():
    """Two tasks see the same states and actions, and opposite rewards for the first copy."""
    rng, settings = np.random.default_rng(0), maml_ddpg.MamlDdpgSettings(discount=0, inner_steps=10)
    initial = as_tensors(maml_ddpg.initial_parameters(rng, False, 1, 2))
    state, action = torch.eye(2, 4).expand(2, 2, 2, 4), torch.eye(2).expand(2, 2, 2)
    buffer = maml_ddpg.Transitions(state, action, torch.eye(2), state)
    adapted = maml_ddpg.adapted(initial, buffer, settings, differentiable=False)
    before, after = (
        maml_ddpg.act(one, state[:, 0].numpy(), 0, rng) for one in (maml_ddpg.for_tasks(initial, 2), adapted)
    )
    assert (after - before).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("outer_loop", [True, False])
def test_only_the_outer_loop_trains_through_the_inner_step(outer_loop):
    first, other = (quick("maml-ddpg", outer_loop=outer_loop, actor_rate=rate).parameters for rate in (0.1, 0.5))
    assert (first["actor.first"] != other["actor.first"]).any() == outer_loop


def test_maml_ddpg_is_blind_to_the_weights_but_for_its_rewards():
    solver, instance = partial(MamlDdpg, policy=quick("maml-ddpg")), load("placement-small", settings={"slots": 10})
    hits, redundancy = (run(instance.replace(weights=[w] * 10), solver()).placement for w in ([1, 0, 0], [0, 1, 0]))
    assert hits[:2] == redundancy[:2] and hits != redundancy


@pytest.mark.parametrize("name", SOLVERS)
def test_without_a_fitting_policy_it_is_skipped_with_the_command_to_train_one(name, tmp_path):
    with pytest.raises(Skipped, match=f"cachegap train SOURCE --solver {name}"):
        SOLVERS[name]()
    with pytest.raises(InputError, match=f"cachegap train {small(name)}"):
        METHODS[name].mixed_training_set()
    policy, path = quick(name), tmp_path / "policy.npz"
    write_policy(policy, path)
    assert read_policy(path).shape == policy.shape
    with pytest.raises(Skipped, match=f"not .* and 11 items: run  cachegap train SOURCE --solver {name}"):
        run(load(small(name), settings={"items": 11}), SOLVERS[name](policy=path))
    for shape in ({}, policy.shape | {"items": -1}, policy.shape | {"items": 10**12}):
        write_policy(replace(policy, shape=shape), path)
        with pytest.raises(InputError, match="damaged"):
            SOLVERS[name](policy=path)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_source_of_several_shapes_is_refused(name):
    one, other = (training_set_from(open_source(small(name), settings={"items": items})) for items in (20, 21))
    with pytest.raises(InputError, match=r"20 items and with .* 21 items"):
        train(name, one._replace(validation=other.validation), QUICK[name])


@pytest.mark.parametrize("name", ["meta-rl", "ddpg", *SOLVERS])
def test_the_time_limit_changes_no_decision(name):
    solver = SOLVERS[name](policy=quick(name)) if name in SOLVERS else {"meta-rl": MetaRL, "ddpg": Ddpg}[name]()
    instance = load(small(name))
    assert fingerprint(run(instance, solver, Budget(0))) == fingerprint(run(instance, solver, Budget(1e6)))
