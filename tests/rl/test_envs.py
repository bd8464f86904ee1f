import copy
import pickle

import gymnasium
import numpy as np
import pytest
from cachegap.formulations import Budget, InputError, load, open_source, score
from cachegap.formulations.data.tables import Contents
from cachegap.formulations.delivery import episode as delivery
from cachegap.formulations.placement import episode as placement
from cachegap.formulations.placement.score import slot_terms
from cachegap.formulations.workloads.provenance import refuse_overlap
from cachegap.heuristics.packets import optimal
from cachegap.heuristics.replacement import POLICIES
from cachegap.rl.envs import DeliveryEnv, EvictionEnv, PlacementEnv
from cachegap.rl.envs.delivery import COLUMNS
from cachegap.rl.envs.placement import COPY_COLUMNS
from gymnasium.utils.env_checker import check_env
from known import replay
from pettingzoo.test import parallel_api_test, parallel_seed_test
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env

SIZED = {"size": 100, "size_spread": 1, "items": 40, "capacity": "25%", "cost": "bytes", "slots": 120, "warmup": 20}


def oldest(observation, mask):
    return int(np.argmax(observation[:, COLUMNS.index("age")]))


@pytest.fixture
def log(tmp_path):
    items = np.random.default_rng(0).zipf(1.3, 600) % 50
    path = tmp_path / "requests.csv"
    path.write_text("time,item\n" + "".join(f"{1_700_000_000 + time},/{item}\n" for time, item in enumerate(items)))
    return path


@pytest.mark.filterwarnings("error")
def test_conformance(log):
    check_env(gymnasium.make("cachegap/Placement-v0", source="placement-small").unwrapped)
    check_env(gymnasium.make("cachegap/Eviction-v0", source=log, capacity=5).unwrapped)
    parallel_api_test(DeliveryEnv("delivery-medium", settings=SIZED))
    parallel_seed_test(lambda: DeliveryEnv("delivery-small"))


# Its checker advises flat arrays, and takes any of three dimensions for an image.
@pytest.mark.filterwarnings("error", "ignore:.*(unconventional shape|image)")
@pytest.mark.parametrize(("name", "policy"), [("Eviction", "MlpPolicy"), ("Placement", "MultiInputPolicy")])
def test_stable_baselines_checks_and_trains(log, name, policy):
    options = {"source": log, "capacity": 5} if name == "Eviction" else {"source": "placement-small"}
    envs = make_vec_env(f"cachegap/{name}-v0", 2, seed=0, env_kwargs=options)
    env_checker.check_env(envs.envs[0].unwrapped, skip_render_check=False)
    PPO(policy, envs, n_steps=8, batch_size=16, n_epochs=1, seed=0).learn(16)
    assert envs.render().max() == 255


ENVS = {
    "eviction": lambda **options: EvictionEnv("delivery-medium", settings=SIZED | {"users": 1}, **options),
    "delivery": lambda **options: DeliveryEnv("delivery-small", **options),
    "placement": lambda **options: PlacementEnv("placement-small", **options),
}


def random_steps(env, most=10_000):
    """What the steps return. The actions are drawn by the environment's own spaces, which a copy takes along."""
    steps = []
    while len(steps) < most and not (steps and ended(steps[-1][2])):
        if isinstance(env, DeliveryEnv):
            steps.append(env.step({agent: env.action_space(agent).sample() for agent in env.agents}))
        else:
            steps.append(env.step(env.action_space.sample()))
    return steps


def ended(done):
    return all(done.values()) if isinstance(done, dict) else done


@pytest.mark.parametrize("name", ENVS)
def test_a_copy_goes_on_as_the_original_would_and_apart_from_it(name):
    env = copy.deepcopy(ENVS[name]())
    env.reset(seed=0)
    random_steps(env, 1 if name == "placement" else 5)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = random_steps(env)
    assert len(expected) > 1
    for other in copies:
        np.testing.assert_equal(random_steps(other), expected)
        assert score(other.instance, other.solution()) == score(env.instance, env.solution())


def test_an_environment_on_a_log_can_be_copied(log):
    env = EvictionEnv(log, capacity=5)
    np.testing.assert_equal(copy.deepcopy(env).reset(seed=0), env.reset(seed=0))


@pytest.mark.parametrize("name", ENVS)
def test_render_modes(name):
    envs = [ENVS[name](render_mode=mode) for mode in (None, "ansi", "rgb_array")]
    for env in envs:
        env.reset(seed=0)
    nothing, text, image = (env.render() for env in envs)
    assert nothing is None
    assert "item" in text
    assert (image.dtype, image.shape[2]) == (np.uint8, 3)
    with pytest.raises(InputError, match="ansi, rgb_array"):
        ENVS[name](render_mode="human")


def test_the_info_names_the_requests_and_the_items_of_the_rows():
    env = ENVS["eviction"]()
    infos = [env.reset(seed=0)[1], *(step[4] for step in random_steps(env))]
    requested = []
    for info in infos[:-1]:
        requested += info["requested"]
        assert info["items"][0] == requested[-1]
        assert ((info["items"] >= 0) == info["action_mask"]).all()
    assert requested + infos[-1]["requested"] == env.instance.requests.item.tolist()


@pytest.mark.parametrize("capacity", ["25%", "100%", 0])
def test_eviction_rewards_add_up_to_the_objective_whatever_is_played(capacity):
    env = EvictionEnv("delivery-medium", candidates=5, settings=SIZED | {"users": 1, "capacity": capacity})
    env.reset(seed=0)
    env.action_space.seed(0)
    total, done = 0, False
    while not done:
        observation, reward, done, _, info = env.step(env.action_space.sample())
        assert observation in env.observation_space
        assert (info["action_mask"] == env.action_masks()).all()
        total += reward
    assert total == -score(env.instance, env.solution()).objective < 0


def test_dropping_the_oldest_is_lru_in_the_environment_and_as_a_solver():
    env = DeliveryEnv("delivery-medium", "test", candidates=41, settings=SIZED)
    observations, _ = env.reset(seed=3)
    total = 0
    while env.agents:
        observations, rewards, *_ = env.step({agent: oldest(*seen.values()) for agent, seen in observations.items()})
        total += rewards["user_0"]
    instance, rng = load("delivery-medium", seed=3, settings=SIZED), np.random.default_rng(0)
    as_solver = delivery.play(instance, env.solver(oldest), optimal, Budget(60), rng)
    lru = score(instance, replay(instance, POLICIES["lru"], rng)).objective
    assert -total == score(instance, env.solution()).objective == score(instance, as_solver).objective == lru


def test_placement_rewards_average_to_the_objective_and_the_solver_repeats_them():
    def by_hits(observation, mask):
        return observation["copies"][..., 0] * mask

    env = PlacementEnv("placement-small", "test")
    observation, info = env.reset(seed=2)
    rewards, done = [], False
    while not done:
        observation, reward, done, _, info = env.step(by_hits(observation, info["action_mask"]))
        rewards.append(reward)
    instance = load("placement-small", seed=2)
    assert np.mean(rewards) == pytest.approx(score(instance, env.solution()).objective)
    as_solver = placement.play(instance, env.solver(by_hits), Budget(60), np.random.default_rng(0))
    assert as_solver.placement == env.solution().placement
    assert all(any(slot) for slot in as_solver.placement)


def test_a_copy_is_shown_with_what_it_would_add_alone():
    instance = load("placement-small", settings={"capacity": "12MB"})
    env, episode = PlacementEnv(instance), placement.PlacementEpisode(instance)
    env.reset()
    copies = env.step(-np.ones(env.action_space.shape))[0]["copies"]
    episode.step([[]] * instance.caches)
    slot, last = episode.view().expected, episode.view().last_demand

    def terms(demand, held, *pair):
        stored = Contents.from_pairs(slot.caches, *np.array(pair, int).reshape(2, -1))
        return np.array(slot_terms(slot, demand, held, stored, stored)[:3])

    fits, no_devices = env.action_masks(), slot.held.take(slice(0))
    for pair in zip(*np.nonzero(fits), strict=True):
        added = terms(slot.demand, slot.held, *pair) - terms(slot.demand, slot.held)
        assert copies[pair][:4] == pytest.approx([*added, terms(last, no_devices, *pair)[0]], abs=1e-7)
    assert copies[fits].any(axis=0)[:4].all()
    assert copies[~fits, COPY_COLUMNS.index("hit")].max() == 0


def test_hidden_weights_stay_hidden():
    env = PlacementEnv("placement-small", settings={"hidden_weights": True, "weights": "0.7,0.2,0.1"})
    assert env.reset(seed=0)[0]["slot"][:4] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 1])


def test_an_agent_is_not_scored_on_the_part_that_it_learnt_from(log):
    source = open_source(log, capacity=5)
    agent = EvictionEnv(source).solver(oldest)
    refuse_overlap(agent.trained_on, source.part("test").instance())
    with pytest.raises(InputError, match="--warmup"):
        refuse_overlap(agent.trained_on, source.instance())


def test_wrong_sources_and_actions_are_named():
    with pytest.raises(InputError, match="4 caches"):
        EvictionEnv("delivery-small")
    with pytest.raises(InputError, match="placement"):
        DeliveryEnv("placement-small")
    env = PlacementEnv("placement-small")
    env.reset(seed=0)
    with pytest.raises(InputError, match="finite numbers"):
        env.step(np.full(env.action_space.shape, np.nan))
