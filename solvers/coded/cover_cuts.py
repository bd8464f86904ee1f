"""Knapsack cover inequalities, which keep the LP relaxation from holding parts of items that do not fit together.

docs/reference/proofs.md has the inequality, in which λ is the bytes by which a set of items exceeds the cache.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.delivery.sharing import Sharing
from .params import CutParams


class Cuts(NamedTuple):
    """Each cut has `length` entries, and says that Σ weight · (1 − x[interval]) ≥ 1."""

    length: Ints
    interval: Ints
    weight: Floats


def cuts_can_help(shared: Sharing, params: CutParams) -> bool:
    return bool((shared.size > params.negligible * shared.capacity).any() and np.diff(shared.size).any())


def violated_cuts(shared: Sharing, x: Floats, params: CutParams) -> Cuts:
    """At most one for each step."""
    steps, items = len(shared.row), params.most_items
    cuts = Cuts(np.zeros(steps, np.int64), np.empty(items * steps, np.int64), np.empty(items * steps))
    workspace = np.empty(steps, np.int64), np.empty(items, np.int64), np.empty(items), np.empty(items, np.bool_)
    end = _separate(shared, x, params, cuts, *workspace)
    return Cuts(cuts.length[cuts.length > 0], cuts.interval[:end].copy(), cuts.weight[:end].copy())


@compiled
def _separate(
    shared: Sharing, x: Floats, params: CutParams, cuts: Cuts, live: Ints, size: Ints, lacking: Floats, cover: Bools
) -> int:
    """`live` has the interval that spans the step for each item with a share, in falling order of the room it takes."""
    count = end = 0
    for step in range(len(shared.row)):
        candidates, count, fractional = count, 0, False
        has_intervals = shared.interval_start[step] < shared.interval_start[step + 1]
        if has_intervals and shared.size[step] > params.smallest * shared.capacity[step]:
            live[candidates], candidates = shared.interval_start[step], candidates + 1
        for place in range(candidates):
            j = live[place]
            origin = shared.origin[j]
            j += shared.until[j] == step  # Where an interval ends, its item's next one takes over.
            if j < shared.interval_start[origin + 1] and x[j] > params.negligible:
                at, count, room = count, count + 1, shared.size[origin] * x[j]
                while at and shared.size[shared.origin[live[at - 1]]] * x[live[at - 1]] < room:
                    live[at], at = live[at - 1], at - 1
                live[at] = j
                large = shared.size[origin] > params.negligible * shared.capacity[step]
                fractional |= large and x[j] < 1 - params.negligible
        items = min(count, params.most_items) if fractional else 0
        for at in range(items):
            size[at], lacking[at] = shared.size[shared.origin[live[at]]], 1 - x[live[at]]
        excess = _best_cover(size[:items], lacking, shared.capacity[step], params.negligible, cover)
        for at in range(items if excess else 0):
            if cover[at]:
                cuts.interval[end], cuts.weight[end], end = live[at], min(size[at] / excess, 1.0), end + 1
                cuts.length[step] += 1
    return end


@inlined
def _best_cover(size: Ints, lacking: Floats, capacity: int, least_violation: float, cover: Bools) -> int:
    """Local search from the first items that overflow, and from all. Returns λ, or 0 if it finds no violation."""
    for from_all in range(2):
        excess = -capacity
        for at in range(len(size)):
            cover[at] = from_all or excess <= 0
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
        if least < 1 - least_violation:
            return excess
    return 0


@inlined
def _left_out(size: Ints, lacking: Floats, cover: Bools, excess: int) -> float:
    total = 0.0
    for at in range(len(size)):
        total += min(size[at], excess) * lacking[at] * cover[at]
    return total / excess if excess > 0 else np.inf
