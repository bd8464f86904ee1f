"""Knapsack cover inequalities, which keep the LP relaxation from holding parts of items that do not fit together.

If some items exceed a cache by λ bytes, those left out make up λ, and none need count for more than λ::

    Σ over the set of min(size, λ) · (1 − held) ≥ λ
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.delivery.sharing import Sharing

MOST_ITEMS = 48  # of a step, those that take the most room
NEGLIGIBLE = 0.02  # of a share or a violation; and of a cache, for an item that is held in part
SMALLEST = 0.001  # share of a cache, of an item in a cut


class Cuts(NamedTuple):
    """Each cut has `length` entries, and says that Σ weight · (1 − x[interval]) ≥ 1."""

    length: Ints
    interval: Ints
    weight: Floats


def cuts_can_help(shared: Sharing) -> bool:
    return bool((shared.size > NEGLIGIBLE * shared.capacity).any() and np.diff(shared.size).any())


def violated_cuts(shared: Sharing, x: Floats) -> Cuts:
    """At most one for each step."""
    steps = len(shared.row)
    cuts = Cuts(np.zeros(steps, np.int64), np.empty(MOST_ITEMS * steps, np.int64), np.empty(MOST_ITEMS * steps))
    end = _separate(
        shared,
        x,
        cuts,
        np.empty(steps, np.int64),
        np.empty(MOST_ITEMS, np.int64),
        np.empty(MOST_ITEMS),
        np.empty(MOST_ITEMS, np.bool_),
    )
    return Cuts(cuts.length[cuts.length > 0], cuts.interval[:end].copy(), cuts.weight[:end].copy())


@compiled
def _separate(shared: Sharing, x: Floats, cuts: Cuts, live: Ints, size: Ints, lacking: Floats, cover: Bools) -> int:
    """`live` has the interval that spans the step for each item with a share, in falling order of the room it takes."""
    count = end = 0
    for step in range(len(shared.row)):
        candidates, count, split = count, 0, False
        if (
            shared.interval_start[step] < shared.interval_start[step + 1]
            and shared.size[step] > SMALLEST * shared.capacity[step]
        ):
            live[candidates], candidates = shared.interval_start[step], candidates + 1
        for place in range(candidates):
            j = live[place]
            origin = shared.origin[j]
            j += shared.until[j] == step
            if j < shared.interval_start[origin + 1] and x[j] > NEGLIGIBLE:
                at, count, room = count, count + 1, shared.size[origin] * x[j]
                while at and shared.size[shared.origin[live[at - 1]]] * x[live[at - 1]] < room:
                    live[at], at = live[at - 1], at - 1
                live[at] = j
                split |= x[j] < 1 - NEGLIGIBLE and shared.size[origin] > NEGLIGIBLE * shared.capacity[step]
        items = min(count, MOST_ITEMS) if split else 0
        for at in range(items):
            size[at], lacking[at] = shared.size[shared.origin[live[at]]], 1 - x[live[at]]
        excess = _best_cover(size[:items], lacking, shared.capacity[step], cover)
        for at in range(items if excess else 0):
            if cover[at]:
                cuts.interval[end], cuts.weight[end], end = live[at], min(size[at] / excess, 1.0), end + 1
                cuts.length[step] += 1
    return end


@inlined
def _best_cover(size: Ints, lacking: Floats, capacity: int, cover: Bools) -> int:
    """Local search from the first items that overflow, and from all. Returns λ, or 0 if it finds no violation."""
    for whole in range(2):
        excess = -capacity
        for at in range(len(size)):
            cover[at] = whole or excess <= 0
            excess += size[at] * cover[at]
        if excess <= 0:
            return 0
        least, toggled = _left_out(size, lacking, cover, excess), 0
        while toggled >= 0:
            toggled = -1
            for at in range(len(size)):
                cover[at] = not cover[at]
                value = _left_out(size, lacking, cover, excess + (size[at] if cover[at] else -size[at]))
                cover[at] = not cover[at]
                if value < least:
                    least, toggled = value, at
            if toggled >= 0:
                cover[toggled] = not cover[toggled]
                excess += size[toggled] if cover[toggled] else -size[toggled]
        if least < 1 - NEGLIGIBLE:
            return excess
    return 0


@inlined
def _left_out(size: Ints, lacking: Floats, cover: Bools, excess: int) -> float:
    total = 0.0
    for at in range(len(size)):
        total += min(size[at], excess) * lacking[at] * cover[at]
    return total / excess if excess > 0 else np.inf
