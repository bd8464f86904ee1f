"""The settings of `marl`, and the scenarios that the shipped policy learnt from."""

from typing import Any

import numpy as np

from ...formulations.data.fields import Count, Number, Positive, Share
from ..training_set import Settings, log_uniform


class MarlSettings(Settings):
    """The settings of `marl`.

    - `iterations`, `learning_rate`: batches of episodes, and Adam's rate, which falls to a twentieth.
    - `episodes`, `decisions`, `minibatch`: episodes a batch, decisions sampled from each, and decisions a step.
    - `entropy`: the bonus for exploring.
    - `selfishness`: under XOR, the share of an agent's credit that is for its own hits. Without it, all may settle on
      one poor item, which none gains by dropping first.
    - `separate`: an actor and a critic for each user, where transmissions are shared. With more users than in training,
      they repeat.

    The validation score is the share saved of the cost without caches.
    """

    iterations: Count = 60
    learning_rate: Positive = 0.004
    # Episodes in an iteration, the decisions sampled from each, and the decisions in one gradient step.
    episodes: Count = 18
    decisions: Count = 800
    minibatch: Count = 256
    entropy: Number = 0.04
    # Under XOR, the share of an agent's credit that is for its own hits alone.
    selfishness: Share = 0.8
    # One actor and one critic for each user, in place of shared ones.
    separate: bool = False


def mixed_settings(rng: np.random.Generator) -> dict[str, Any]:
    """A third are traces of separate caches, a third alike users with small caches and XOR, and the rest anything."""
    return _trace(rng) if rng.random() < 1 / 3 else _shared(rng, close=rng.random() < 0.5)


def _trace(rng: np.random.Generator) -> dict[str, Any]:
    users = int(rng.choice([1, 1, 1, 2, 6]))
    held, size_spread = round(log_uniform(rng, 3, 1500 / users)), log_uniform(rng, 0.3, 2, 0.4)
    return {
        "users": users,
        "slots": int(np.clip(held * users * log_uniform(rng, 20, 300), 6000, 60_000)) // users,
        "items": round(held * log_uniform(rng, 4, 200)),
        "size": 1000,
        "size_spread": size_spread,
        "capacity": round(1000 * held * np.exp(size_spread**2 / 2)),
        "sharing": "none",
        "zipf": rng.uniform(0.3, 1.2),
        "variety": log_uniform(rng, 0.1, 1, 0.4),
        "drift": log_uniform(rng, 0.001, 0.2, 0.5) / held,
        "locality": log_uniform(rng, 0.05, 0.5, 0.3),
        "locality_depth": round(held * log_uniform(rng, 0.1, 5)) + 1,
        "scans": log_uniform(rng, 0.03, 0.4, 0.4),
        "loops": log_uniform(rng, 0.03, 0.6, 0.4),
        "bursts": log_uniform(rng, 0.1, 0.8, 0.7),
        "pattern_length": round(held * users * log_uniform(rng, 0.1, 10)) + 1,
    }


def _shared(rng: np.random.Generator, *, close: bool) -> dict[str, Any]:
    users = int(rng.integers(3, 9) if close else rng.choice([2, 4, 6, 12]))
    held = round(log_uniform(rng, 2, 16) if close else log_uniform(rng, 2, 200 / users**0.7))
    size_spread = 0.0 if close else log_uniform(rng, 0.3, 1.5, 0.5)
    slots = 9000 // users
    return {
        "users": users,
        "slots": slots,
        "warmup": slots // 5,
        "items": round(held * (log_uniform(rng, 1.5, 6) if close else log_uniform(rng, 2, 100))),
        "size": 1000,
        "size_spread": size_spread,
        "capacity": round(1000 * held * np.exp(size_spread**2 / 2)),
        "cost": rng.choice(["packets", "bytes"]),
        "sharing": "xor" if close else rng.choice(["xor", "multicast"]),
        "zipf": rng.uniform(0.5, 1.2),
        "variety": log_uniform(rng, 0.1, 1, 0.1 if close else 0.5),
        "drift": log_uniform(rng, 0.001, 0.2, 0.7) / held,
        "activity": 1.0 if close else rng.choice([1.0, 1.0, 0.5]),
        "locality": log_uniform(rng, 0.05, 0.6, 0.5),
        "locality_depth": round(held * log_uniform(rng, 0.3, 5)) + 1,
        "bursts": log_uniform(rng, 0.1, 0.6, 0.3),
        "pattern_length": round(held * users * log_uniform(rng, 0.1, 10)) + 1,
    }
