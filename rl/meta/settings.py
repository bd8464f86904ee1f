"""The settings of `meta-rl` and `ddpg`, and the scenarios that the shipped policies learnt from."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...formulations.data.fields import Count, Positive, Share
from ..training_set import Settings, log_uniform


class MetaSettings(Settings):
    """The settings of `meta-rl` and `ddpg`.

    - `iterations`, `learning_rate`: batches of tasks, and Adam's rate, which falls to a twentieth.
    - `tasks`, `discount`: tasks a batch, and the discount a slot.
    - `buffer`, `inner_steps`: slots in a task's replay buffer, and gradient steps after each slot.
    - `first_order`: leave out the second derivatives of `meta-rl`.

    The validation score is the share reached of the gain that known demand and weights and free fetching would allow.
    """

    iterations: Count = 150
    learning_rate: Positive = 0.005
    tasks: Count = 16
    discount: Share = 0.9
    # The slots in a task's replay buffer, and the gradient steps on them after each slot.
    buffer: Annotated[Count, Field(le=1000)] = 8
    inner_steps: Count = 1
    first_order: bool = False


def mixed_settings(rng: np.random.Generator) -> dict[str, Any]:
    """A few small cells, with demand, forecasts and costs of all kinds."""
    stations = int(rng.integers(1, 4))
    return {
        "stations": stations,
        "macros": 0,
        "users": stations * int(rng.integers(4, 13)),
        "items": round(log_uniform(rng, 60, 300) / stations),
        "slots": 24,
        "requests": round(log_uniform(rng, 3, 60)),
        "capacity": f"{log_uniform(rng, 4, 30):.2f}%",
        "size_spread": log_uniform(rng, 0.2, 1.2, 0.8),
        "backhaul": f"{log_uniform(rng, 10, 200):.2f} Mbit/s",
        "zipf": rng.uniform(0.5, 1.2),
        "variety": rng.uniform(0, 0.6),
        "drift": log_uniform(rng, 0.01, 0.5, 0.7),
        "forecast_noise": log_uniform(rng, 0.15, 1.5, 0.6),
        "fetch_cost": log_uniform(rng, 0.01, 0.5, 0.6),
        "device_capacity": f"{log_uniform(rng, 15, 100):.0f} MB",
        "keep_probability": rng.uniform(0.3, 1) * (rng.random() < 0.9),
    }
