"""Steps a second of the environments under random actions, on one thread. Resets are timed apart.

Run it alone with `python benchmarks/envs.py`.
"""

import time
from collections.abc import Iterator
from itertools import cycle, islice

import gymnasium
from cachegap.rl.envs import EvictionEnv, PlacementEnv

ACTIONS = 50


def run() -> Iterator[str]:
    yield _timed("PlacementEnv, placement-medium", PlacementEnv("placement-medium"), 10)
    yield _timed("PlacementEnv, the same with 20 slots", PlacementEnv("placement-medium", settings={"slots": 20}), 20)
    one_cache = {"users": 1, "slots": 100_000, "items": 10_000, "capacity": 500}
    yield _timed("EvictionEnv, 500 of 10,000 items", EvictionEnv("delivery-medium", settings=one_cache), 50_000)


def _timed(name: str, env: gymnasium.Env, steps: int) -> str:
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(ACTIONS)]
    env.reset(seed=0)
    env.step(actions[0])  # Compiles.
    done, resets = True, []
    start = time.process_time()
    for action in islice(cycle(actions), steps):
        if done:
            before = time.process_time()
            env.reset()
            resets.append(time.process_time() - before)
        done = env.step(action)[2]
    stepping = time.process_time() - start - sum(resets)
    return f"{name}: {steps / stepping:,.0f} steps a second; {sum(resets) / len(resets):.2f} s a reset"


if __name__ == "__main__":
    print(*run(), sep="\n")
