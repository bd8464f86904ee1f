import numpy as np
import pytest
from cachegap.formulations import Budget, DeliveryEpisode, Infeasible, PlacementEpisode, score
from cachegap.formulations.files import fingerprint
from cachegap.formulations.placement.episode import play
from cachegap.heuristics.coverage.baselines import Popular, RandomFill
from cachegap.heuristics.packets import optimal
from cachegap.solvers.coverage.rolling import Rolling
from known import known
from tiny import fitting, random_delivery, random_placement


def test_placement_rewards_average_to_the_objective():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        instance = random_placement(rng)
        choices = [fitting(instance.size, room) for room in instance.capacity]
        episode, rewards = PlacementEpisode(instance), []
        while not episode.done:
            rewards.append(episode.step([subsets[rng.integers(len(subsets))] for subsets in choices]))
        assert np.mean(rewards) == pytest.approx(score(instance, episode.solution()).objective)


def with_another_future(instance, slot, rng):
    """The true demand and the requests differ from `slot` on, and all else from the slot after."""

    def shuffled(table, first):
        renamed = rng.permutation(instance.items)
        return [[t, user, renamed[item] if t >= first else item, *rest] for t, user, item, *rest in table.rows()]

    seen = slot if instance.hidden_weights else slot + 1
    return instance.replace(
        demand=shuffled(instance.demand, slot),
        history=shuffled(instance.history, slot),
        forecast=shuffled(instance.shown_demand, slot + 1),
        held=shuffled(instance.held, slot + 1),
        weights=instance.weights.rows()[:seen] + rng.random((instance.slots - seen, 3)).tolist(),
    )


@pytest.mark.parametrize("policy", [Popular, RandomFill, Rolling])
def test_the_future_changes_no_placement(policy):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        instance = random_placement(rng)
        slot = int(rng.integers(instance.slots))
        first, second = (
            play(one, policy(), Budget(3600), np.random.default_rng(0)).placement[: slot + 1]
            for one in (instance, with_another_future(instance, slot, rng))
        )
        assert first == second, seed


def test_a_placement_view_holds_nothing_of_the_future():
    instance = known("placement-09").replace(hidden_weights=True)
    views = [
        PlacementEpisode(one).view() for one in (instance, with_another_future(instance, 0, np.random.default_rng(1)))
    ]
    assert fingerprint(views[0].expected) == fingerprint(views[1].expected)
    assert views[0].requests.rows() == [row for row in instance.history.rows() if row[0] == -1]
    assert views[0].requests.item.base is None


def test_delivery_costs_add_up_to_the_objective():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        instance = random_delivery(rng)
        episode, total = DeliveryEpisode(instance, optimal), 0
        while not episode.done:
            view = episode.view()
            assert not len(view.setting.requests)
            total += view.cost * (view.slot >= instance.warmup)
            dropped = {}
            for user, item in view.requests.items():
                held = {*view.caches[user], item}
                subsets = fitting(instance.size, instance.capacity[user], held)
                dropped[user] = held - set(subsets[rng.integers(len(subsets) // 2, len(subsets))])
            episode.step(dropped)
        assert total == score(instance, episode.solution()).objective


@pytest.mark.parametrize(("dropped", "message"), [({}, "2 bytes over its capacity"), ({0: [1]}, "does not hold")])
def test_a_delivery_step_that_breaks_a_rule_is_refused(dropped, message):
    with pytest.raises(Infeasible, match=message):
        DeliveryEpisode(known("delivery-no-room"), optimal).step(dropped)
