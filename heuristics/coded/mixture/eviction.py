"""A user's decision on a miss, by any score of its items."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ....formulations.compiled import compiled, inlined
from ....formulations.data.arrays import Array, Ints
from ...sorting import sort_by
from .memory import NEIGHBOURHOOD, Memory, observe

# The most items that a decision weighs, the new one included.
CANDIDATES = 48


@inlined
def uniform(random: Ints) -> float:
    """A number between 0 and 1 from a 64-bit linear congruential generator, whose state is `random[0]`."""
    random[0] = random[0] * 6364136223846793005 + 1442695040888963407
    return ((random[0] >> 12 & 2**52 - 1) + 0.5) / 2**52


def deciding(
    score: Callable[..., tuple[Array, Array]],
) -> tuple[Callable[..., Any], Callable[..., list[tuple[int, int]]]]:
    """`act`, for compiled code to call, and `decide_slot`. The item with the lowest score is dropped first.

    `score(memory, scorer, user, records)` returns the records' scores, and the features that they came from.
    """

    @register_jitable
    def act(
        memory: Memory, scorer: Any, user: int, record: int, candidates: int, explore: bool, random: Ints
    ) -> tuple[Ints, Ints, Array]:
        """Admit the missed record, or decline it. Returns the records dropped, and the last weighed, with features.

        A large cache weighs a random sample of its items, and draws another if dropping all of that made no room.
        """
        held, size, item = memory.held[user], memory.size, memory.item
        count, short = memory.held_count[user], size[item[record]] - memory.free[user]
        weighed, features = np.empty(0, np.int64), np.empty((0, 0), np.float32)
        # Items to drop gather at held[kept:count], so nothing is lost if the new item turns out to be the next to go.
        kept, declined, bit = count, False, 1 << user % NEIGHBOURHOOD
        while short > 0 and kept > 0 and not declined:
            drawn = min(kept, candidates - 1)
            for at in range(kept - 1, kept - 1 - drawn if drawn < kept else kept - 1, -1):
                other = int(uniform(random) * (at + 1))
                held[at], held[other] = held[other], held[at]
            weighed = np.empty(drawn + 1, np.int64)
            for at in range(drawn + 1):
                weighed[at] = held[kept - drawn + at] if at < drawn else record
            scores, features = score(memory, scorer, user, weighed)
            for at in range(len(scores) if explore else 0):
                scores[at] += np.log(-np.log(uniform(random)))  # Gumbel noise: dropping the lowest samples the softmax.
            # Only the worse half of a sample may go, lest a large item push out good ones that happened to be drawn.
            first, ranked = kept - drawn, weighed.copy()
            sort_by(scores, ranked)
            for chosen in ranked[: len(ranked) if first == 0 else len(ranked) // 2]:
                declined = chosen == record
                if declined:
                    break
                at = first
                while held[at] != chosen:
                    at += 1
                kept -= 1
                held[at], held[kept] = held[kept], held[at]
                short -= size[item[held[kept]]]
                if short <= 0:
                    break
        if short > 0:
            memory.dropped[user] = memory.pooled[record]
            return np.full(1, record), weighed, features

        dropped = held[kept:count].copy()
        for gone in dropped:
            memory.holders[memory.pooled[gone]] ^= bit
        memory.dropped[user] = memory.pooled[dropped[-1]] if len(dropped) else -1
        memory.holders[memory.pooled[record]] |= bit
        held[kept], memory.held_count[user], memory.free[user] = record, kept + 1, -short
        return dropped, weighed, features

    def decide_slot(
        memory: Memory, scorer: Any, requests: Ints, candidates: int, random: Ints
    ) -> list[tuple[int, int]]:
        """From the four rows of users, items, own records and pooled records, each user and item to drop."""
        user, own = requests[0], requests[2]
        missed, drops = observe(memory, user, requests[1], own, requests[3]), []
        for at in range(len(user)):
            if missed[at]:
                for record in act(memory, scorer, user[at], own[at], candidates, False, random)[0]:
                    drops.append((user[at], memory.item[record]))
        return drops

    decide_slot.__qualname__ = score.__name__
    return act, compiled(decide_slot, inspect.getfile(score))
