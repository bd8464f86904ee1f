import numpy as np
import pytest
import torch
from cachegap.formulations import Budget, PlacementEpisode, PlacementInstance, load, score
from cachegap.formulations.data.tables import Contents
from cachegap.formulations.placement.episode import play
from cachegap.rl.meta.agent import Agent, MetaSettings, Transitions, initial_parameters, network_losses
from cachegap.rl.meta.learner import EPISODE_SLOTS, Batch, episode_of
from cachegap.rl.meta.observation import FEATURES, PARTS, Gains, decode
from cachegap.rl.meta.solver import Ddpg, MetaRL
from cachegap.rl.networks import as_tensors
from cachegap.rl.params import MetaParams
from cachegap.rl.training import train
from cachegap.rl.training_set import TrainingSet
from tiny import random_placement

HITS_MATTER, REDUNDANCY_MATTERS = [0.9, 0.05, 0.05], [0.3, 0.65, 0.05]


def run(instance, solver):
    return play(instance, solver, Budget(600), np.random.default_rng(0))


def one_station(demand, capacity, **fields):
    rows = [[slot, 0, item, p] for slot, row in enumerate(demand) for item, p in enumerate(row)]
    network = {"capacity": [capacity], "backhaul": [1e7], "links": [[0, 0, 1e7]]}
    return PlacementInstance(size=[1] * len(demand[0]), slots=len(demand), demand=rows, **network, **fields)


def toy(rng, weights):
    """The ranking is new in each slot, so the past misleads; and the device half holds the top item.

    Returns the instance and each slot's best pair of items, which has the top item only if redundancy is cheap.
    """
    rankings = [rng.permutation(6) for _ in weights]
    demand = [np.array([20, 7, 5, 3, 1, 1.0])[np.argsort(ranking)] for ranking in rankings]
    held = [[slot, 0, ranking[0], 0.5] for slot, ranking in enumerate(rankings)]
    best = [sorted(r[:2] if w == HITS_MATTER else r[1:3]) for r, w in zip(rankings, weights, strict=True)]
    return one_station(demand, 2, held=held, weights=weights, hidden_weights=True), best


def optimal_slots(solver, weights):
    instance, best = toy(np.random.default_rng(99), weights)
    return [slot == [wanted] for slot, wanted in zip(run(instance, solver).placement, best, strict=True)]


@pytest.mark.parametrize(("solver", "settings"), [(MetaRL, {}), (MetaRL, {"first_order": True}), (Ddpg, {})])
def test_it_learns_the_optimum_of_a_toy_and_untrained_it_does_not(solver, settings):
    def draw(rng):
        return toy(rng, [HITS_MATTER] * EPISODE_SLOTS)[0]

    snapshots = []
    trained = train(
        solver.name,
        TrainingSet("placement", draw, draw, True, [], "toy"),
        {"iterations": 5, "tasks": 3, "learning_rate": 0.03, **settings},
        on_iteration=lambda _, so_far: snapshots.append(so_far.parameters),
    )
    untrained = type(trained)(**vars(trained) | {"parameters": snapshots[0]})
    # Only early slots count, since in time the inner steps teach even an untrained actor.
    assert all(optimal_slots(solver(policy=trained), [REDUNDANCY_MATTERS] * 10)[3:])
    assert sum(optimal_slots(solver(policy=untrained), [REDUNDANCY_MATTERS] * 10)[3:]) <= 3


@pytest.mark.parametrize("solver", [MetaRL, Ddpg])
def test_the_shipped_policy_follows_a_switch_of_the_hidden_weights(solver):
    optimal = optimal_slots(solver(), [HITS_MATTER] * 20 + [REDUNDANCY_MATTERS] * 20)
    assert all(optimal[10:20]) and not optimal[20] and all(optimal[30:])


def test_it_pays_a_fetch_that_only_later_slots_earn_back():
    """Storing an item gains 0.3 a slot and costs 0.4 once, so a policy without foresight stores nothing."""
    instance = one_station([[3, 2, 2, 1, 1, 1]] * 20, 1, weights=[[1, 0, 0]] * 20, fetch_cost=0.4)
    assert run(instance, MetaRL()).placement[-10:] == [[[0]]] * 10


@pytest.mark.parametrize("solver", [MetaRL, Ddpg])
def test_any_tiny_instance_gets_a_feasible_placement(solver):
    rng, policy = np.random.default_rng(2), solver()
    for at in range(40):
        instance = random_placement(rng).replace(hidden_weights=at % 2 == 0)
        assert np.isfinite(score(instance, run(instance, policy)).objective)


def test_overlapping_stations_store_different_items():
    links = [[0, 0, 1e7], [0, 1, 1e7]]
    demand = [[0, 0, item, p] for item, p in enumerate([5, 4, 1])]
    instance = PlacementInstance(
        size=[1] * 3, capacity=[1, 1], backhaul=[1e7] * 2, links=links, demand=demand, weights=[[1, 0, 0]]
    )
    assert sorted(run(instance, MetaRL()).placement[0]) == [[0], [1]]


def test_a_shared_item_goes_to_the_station_that_gives_up_less_for_it():
    """If station 0 chose first it would take item 0, and neither station could then gain by changing."""
    links = [[0, 0, 1e7], [0, 1, 1e7], [1, 1, 1e7], [2, 0, 1e7]]
    demand = [[0, 0, 0, 10], [0, 1, 0, 2], [0, 1, 2, 3], [0, 2, 1, 7]]
    instance = PlacementInstance(
        size=[1] * 3, capacity=[1, 1], backhaul=[1e7] * 2, links=links, demand=demand, weights=[[1, 0, 0]]
    )
    assert run(instance, MetaRL()).placement == [[[1], [0]]]


def test_a_copys_terms_are_what_the_scorer_gains_by_it():
    instance = load("placement-small", settings={"slots": 2, "weights": "0.2,0.5,0.3", "fetch_cost": 0})
    episode = PlacementEpisode(instance)
    episode.step([[]] * instance.caches)
    slot = episode.view().expected.replace(capacity=[instance.size.sum()] * instance.caches)
    gains, rng = Gains(slot), np.random.default_rng(0)
    keys = gains.useful_keys
    stored = rng.random(len(keys)) < 0.4
    added = gains.terms(keys) * gains.uncovered(keys, stored) @ [0.2, 0.5, 0.3]

    def reward(flags):
        return PlacementEpisode(slot).step(Contents.from_pairs(slot.caches, *np.divmod(keys[flags], slot.items)))

    assert gains.overlapping
    for copy in range(0, len(keys), 3):
        this = np.arange(len(keys)) == copy
        assert added[copy] == pytest.approx(reward(stored | this) - reward(stored & ~this), abs=1e-12)


def test_the_simulator_rewards_what_the_scored_episode_does():
    rng = np.random.default_rng(0)
    settings = [{"slots": 30}, {"items": 20, "capacity": "30%"}]
    episodes = [episode_of(load("placement-small", settings=one), MetaParams().episode_copies, rng) for one in settings]
    batch, real = Batch(episodes), [PlacementEpisode(episode.instance) for episode in episodes]
    before = np.zeros(len(batch.stations.size), np.bool_)
    for slot in range(EPISODE_SLOTS):
        stored = decode(batch.stations, rng.normal(size=len(before)), MetaParams().knapsack_states)[0]
        terms, fetch_cost = batch.outcome(slot, before, stored)
        for task, (instance, keys, *_) in enumerate(episodes):
            mine = keys[stored.reshape(2, -1)[task, : len(keys)]]
            reward = real[task].step(Contents.from_pairs(instance.caches, *np.divmod(mine, instance.items)))
            assert terms[task] @ instance.weights.rows()[slot] - fetch_cost[task] == pytest.approx(reward)
        before = stored


def test_the_outer_gradient_goes_through_the_inner_step():
    """Second order matches a finite difference of the loss after adaptation, and first order does not."""
    rng = np.random.default_rng(0)
    start = initial_parameters(rng)
    start["rate.actor.last_bias"][:] = 0.3

    def batch():
        shapes = [(FEATURES,), (PARTS,), (), (), (3,), (), ()]
        columns = Transitions(*(torch.tensor(rng.random((1, 30, *shape))) for shape in shapes))
        return columns._replace(threshold=3 * columns.threshold + 1, value=3 * columns.value + 1)

    support, query = batch(), batch()

    def actor_loss(nudge, first_order):
        shared = as_tensors({name: array.astype(float) for name, array in start.items()})
        shared["actor.last_bias"].detach().add_(nudge)
        agent = Agent(
            shared,
            MetaSettings(first_order=first_order),
            1,
            np.random.default_rng(0),
            MetaParams(),
            differentiable=True,
        )
        agent.learn_transitions(support)
        loss = network_losses(agent.fast, query, 0.9)[0].sum()
        return loss.item(), torch.autograd.grad(loss, shared["actor.last_bias"])[0].sum().item()

    slope = (actor_loss(1e-6, False)[0] - actor_loss(-1e-6, False)[0]) / 2e-6
    assert actor_loss(0, False)[1] == pytest.approx(slope, rel=1e-4)
    assert actor_loss(0, True)[1] != pytest.approx(slope, rel=0.02)
