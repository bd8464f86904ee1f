"""Expiry among one cache's intervals. A run of hits lives on the copy that was fetched at its start."""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Bools, Floats
from .intervals import Intervals, Positions


class Chains(NamedTuple):
    """A chain is an item's intervals that join end to begin. `order[start[c]:start[c + 1]]` are those of chain c.

    Places count along `order`. The copy fetched at the begin of the interval at place k is fresh for the ends of those
    from k up to, but without, `stale[k]`.
    """

    order: Positions
    start: Positions
    stale: Positions


@compiled
def chains_of(intervals: Intervals) -> Chains:
    count = len(intervals.begin)
    chain_at, chain, chains = np.full(len(intervals.rows), -1, np.int32), np.empty(count, np.int32), 0
    start = np.zeros(count + 2, np.int32)
    for at in range(count):
        chain[at] = chain_at[intervals.begin[at]]
        if chain[at] < 0:
            chain[at], chains = chains, chains + 1
        chain_at[intervals.end[at]] = chain[at]
        start[chain[at] + 2] += 1
    start = np.cumsum(start[: chains + 2]).astype(np.int32)
    order, stale, end = np.empty(count, np.int32), np.empty(count, np.int32), chain_at[:count]
    for at in range(count):
        place = start[chain[at] + 1]
        order[place], end[place], stale[place] = at, intervals.end[at], intervals.expires[intervals.begin[at]]
        start[chain[at] + 1] += 1
    for c in range(chains):
        for place in range(start[c], start[c + 1]):
            stale[place] = place + np.searchsorted(end[place : start[c + 1]], stale[place], side="right")
    return Chains(order, start[:-1], stale)


@compiled
def best_runs(chains: Chains, profit: Floats, chosen: Bools) -> float:
    """Choose the intervals, by place, that earn most with no stale hit. Returns at least what they earn.

    It is a longest path over each chain's fetches. Node i of a chain is the begin of its i-th interval.
    """
    longest = np.diff(chains.start).max() + 1
    earned, value = np.zeros(longest), np.empty(longest)
    last, stack = np.empty(longest, np.int32), np.empty(longest, np.int32)
    total = 0.0
    for c in range(len(chains.start) - 1):
        first, count = chains.start[c], chains.start[c + 1] - chains.start[c]
        magnitude = 0.0
        for node in range(count):
            earned[node + 1] = earned[node] + profit[first + node]
            magnitude += abs(profit[first + node])
        # The stack has each node at which a run could end for more than at any earlier one, the best at the bottom.
        stack[0], value[0], height, found, best = count, earned[count], 1, 0, 0.0
        last[count] = count
        for node in range(count - 1, -1, -1):
            while height and value[height - 1] <= earned[node] + best:
                height -= 1
            stack[height], value[height], height = node, earned[node] + best, height + 1
            limit, found = chains.stale[first + node] - first, min(found, height - 1)
            if stack[found] > limit:
                found += 1
            if stack[found] > limit or (found and stack[found - 1] <= limit):
                found = height - np.searchsorted(stack[:height][::-1], limit, side="right")
            last[node], best = stack[found], value[found] - earned[node]
        total += best + 4 * (count + 1) * np.finfo(np.float64).eps * magnitude
        end = -1
        for node in range(count):
            end = last[node] if node > end else end
            chosen[first + node] = node < end
    return total


@compiled
def drop_stale(chains: Chains, kept: Bools) -> None:
    """A fetch takes the place of each stale hit. One that comes early may bring a copy that expires sooner."""
    for c in range(len(chains.start) - 1):
        fetch = chains.start[c]
        for place in range(chains.start[c], chains.start[c + 1]):
            if not kept[chains.order[place]] or place >= chains.stale[fetch]:
                kept[chains.order[place]], fetch = False, place + 1
