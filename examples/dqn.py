"""Train a short DQN of your own on a log, and get its gap to the optimum.

    python examples/dqn.py access.log 5%

It learns on the earlier part of the log and is scored on the later half. Only `EvictionEnv` and `compare` are
cachegap's: put any agent that speaks Gymnasium between them.
"""

import argparse
import copy
import random
from collections import deque

import numpy as np
import torch
from cachegap.evaluation import compare
from cachegap.formulations import open_source
from cachegap.rl.envs import EvictionEnv
from torch import nn

DISCOUNT = 0.9


def action_values(network: nn.Module, observations: torch.Tensor) -> torch.Tensor:
    """One network scores every row. Column 0 marks the rows that hold an item."""
    return network(observations / 4)[..., 0].masked_fill(observations[..., 0] == 0, -1e4)


def best_action(network: nn.Module, observation: np.ndarray) -> int:
    with torch.no_grad():
        return int(action_values(network, torch.as_tensor(observation)).argmax())


def train(env: EvictionEnv, steps: int) -> nn.Module:
    network = nn.Sequential(nn.Linear(env.observation_space.shape[1], 32), nn.ReLU(), nn.Linear(32, 1))
    target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 1e-3)
    replay: deque[tuple] = deque(maxlen=20_000)
    observation, info = env.reset(seed=0)
    for step in range(steps):
        explore = random.random() < max(0.05, 1 - 2 * step / steps)
        action = random.choice(np.flatnonzero(info["action_mask"])) if explore else best_action(network, observation)
        following, _, done, _, info = env.step(action)
        # Discounted by steps, every action would cost about one miss. The hits before that miss tell them apart.
        replay.append((observation, action, float(info["hits"]), following, not done))
        observation, info = env.reset() if done else (following, info)
        if step % 4 == 0 and len(replay) >= 64:
            seen, taken, gain, after, goes_on = map(torch.as_tensor, map(np.array, zip(*random.sample(replay, 64))))  # noqa: B905
            wanted = gain + DISCOUNT * goes_on * action_values(target, after).detach().amax(dim=1)
            loss = nn.functional.huber_loss(action_values(network, seen)[range(64), taken], wanted.float())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        if step % 500 == 0:
            target.load_state_dict(network.state_dict())
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("capacity")
    parser.add_argument("--steps", type=int, default=20_000)
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)

    source = open_source(arguments.log, capacity=arguments.capacity)
    env = EvictionEnv(source, "train")
    network = train(env, arguments.steps)
    dqn = env.solver(lambda observation, mask: best_action(network, observation))
    results = compare(source.part("test").instance(), {"dqn": dqn, "lru": "lru", "gdsf": "gdsf"}, time_limit=60)
    print(results.table[["solver", "objective", "bound", "gap", "captured"]].to_string(index=False))
