"""An agent's decision on a miss, compiled. It needs no PyTorch."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Ints
from ...heuristics.coded.mixture.eviction import deciding
from ...heuristics.coded.mixture.memory import NEIGHBOURHOOD, Memory
from .observation import describe

# It outweighs any score, so the actor decides only among the items of the joint plan, or among the others.
PLANNED = 1000


class Actor(NamedTuple):
    """The layers of `rl.layers`, each with one entry for every agent, or one for all."""

    first: Array
    first_bias: Array
    second: Array
    second_bias: Array
    last: Array
    last_bias: Array
    direct: Array

    @classmethod
    def among(cls, parameters: dict[str, Array]) -> "Actor":
        return cls(*(np.array(parameters[f"actor.{name}"], np.float32) for name in cls._fields))


@compiled
def keep_scores(actor: Actor, user: int, features: Array) -> Array:
    """The item with the lowest score is dropped first."""
    agent = user % len(actor.first)
    hidden = _activated(features @ actor.first[agent], actor.first_bias[agent, 0])
    hidden = _activated(hidden @ actor.second[agent], actor.second_bias[agent, 0])
    scores = hidden @ actor.last[agent].ravel() + features @ actor.direct[agent].ravel()
    return scores + actor.last_bias[agent, 0, 0]


@compiled
def _activated(values: Array, bias: Array) -> Array:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            values[row, column] = max(values[row, column] + bias[column], np.float32(0))
    return values


@register_jitable
def _by_actor(memory: Memory, actor: Actor, user: int, records: Ints) -> tuple[Array, Array]:
    features = describe(memory, user, records)
    scores = keep_scores(actor, user, features)
    for at, record in enumerate(records):
        scores[at] += PLANNED * (memory.wanted[memory.pooled[record]] >> user % NEIGHBOURHOOD & 1)
    return scores, features


act, decide_slot = deciding(_by_actor)
