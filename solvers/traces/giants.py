"""One cache with a cost in bytes: its giant intervals are kept whole or not at all, and the rest may be cut up."""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools
from ...heuristics.traces.admission import admit
from ...heuristics.traces.intervals import Intervals
from . import divisible
from .giant_labels import best_giants
from .params import GIANTS


def applies(cache: Intervals, effort: int) -> bool:
    """Whether there are giants, each byte is worth the same, and a round of this effort can afford the search."""
    return (
        0 < len(cache.size) <= GIANTS.intervals * effort
        and not len(cache.expires)
        and cache.size.max() >= GIANTS.least_share * cache.capacity
        and np.array_equal(cache.gain, cache.size)
    )


def most_saved(cache: Intervals, effort: int, budget: Budget) -> int | None:
    """A limit on what any solution saves, or None if time ran out."""
    nothing = np.zeros(len(cache.size), np.bool_)
    found = best_giants(cache, _largest(cache, ~nothing, effort), nothing, effort, budget, relaxed=True)
    return None if found is None else found.saved


def dive(cache: Intervals, effort: int, budget: Budget) -> Array:
    """A rank for `admit`. The largest intervals are decided first, then the next largest, and the rest by Belady."""
    kept, undecided = np.zeros(len(cache.size), np.bool_), np.ones(len(cache.size), np.bool_)
    for _ in range(GIANTS.dives):
        giant, left = _largest(cache, undecided, effort), undecided | kept
        if not giant.any():
            break
        found = best_giants(cache.take(left), giant[left], kept[left], effort, budget, relaxed=False)
        if found is None:
            break
        kept[left], undecided = found.kept, undecided & ~giant
    rank, left = np.full(len(kept), 2 * len(cache.rows), np.float32), undecided | kept
    if left.any():
        rank[left] = divisible.relax(cache.take(left), kept[left])[1]
    return rank


def _largest(cache: Intervals, among: Bools, effort: int) -> Bools:
    """So few span any one step that the subsets of them can be listed."""
    share = np.where(among, cache.size / cache.capacity, 0)
    largest = np.argsort(-share, kind="stable")[: GIANTS.giants * effort]
    largest = largest[share[largest] >= GIANTS.least_share]
    rank = np.full(len(share), np.inf, np.float32)
    rank[largest] = np.arange(len(largest))
    depth = GIANTS.labels(effort).bit_length() - 1 - GIANTS.spare_bits
    return admit(cache._replace(capacity=depth, size=np.ones_like(cache.size)), rank)
