"""The most that separate caches can expect to save: in each slot, a knapsack over the items asked for so far."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Floats, Ints
from ...heuristics.coded.static.expectation import Law
from ...heuristics.knapsack import knapsack

KNAPSACK_STATES = 20_000
# The exact knapsacks of all caches together look at about so many items.
KNAPSACK_WORK = 200_000


class Stays(NamedTuple):
    """A `row` of the law is held at the start of the slots from `first` to before `stop`, of `slots` scored ones."""

    row: Ints
    first: Ints
    stop: Ints
    slots: int


def knapsack_bound(law: Law, seen: Stays) -> float:
    """`seen` has each row once, in the law's order, from the first slot in which it can be held."""
    start, total = np.searchsorted(law.user[seen.row], np.arange(law.users + 1)), 0.0
    exact = max(KNAPSACK_WORK // max(len(seen.row), 1), 1)
    for user in np.flatnonzero(np.diff(start)):
        arrivals = start[user] + np.argsort(seen.first[start[user] : start[user + 1]], kind="stable")
        row, lasts = seen.row[arrivals], np.diff(seen.first[arrivals], append=seen.slots)
        total += (
            _prefix_bounds(law.p[row] * law.cost[row], law.size[row], int(law.capacity[user]), lasts, exact) @ lasts
        )
    return float(total)


def _prefix_bounds(profit: Floats, size: Ints, capacity: int, lasts: Ints, exact: int) -> Floats:
    """A limit on the knapsack over the first 1, 2, … items. The `exact` ones that last longest are solved."""
    capacity -= capacity % int(np.gcd.reduce(size))
    bounds = _fractional(profit, size, capacity)
    if size.min() < size.max():
        for at in np.argsort(-lasts, kind="stable")[: min(exact, np.count_nonzero(lasts))]:
            bounds[at] = min(bounds[at], knapsack(profit[: at + 1], size[: at + 1], capacity, KNAPSACK_STATES)[1])
    return np.minimum.accumulate(bounds[::-1])[::-1]  # Fewer items are never worth more.


@compiled
def _fractional(profit: Floats, size: Ints, capacity: int) -> Floats:
    """The LP relaxation for each prefix. With equal sizes and no room to spare, it takes whole items only."""
    bounds, taken, used, value = np.zeros(len(size)), [(np.inf, -1)], 0, 0.0
    for item in range(len(size)):
        if size[item] <= capacity:
            heappush(taken, (profit[item] / size[item], item))
            used, value = used + size[item], value + profit[item]
            while used - size[taken[0][1]] >= capacity:
                worst = heappop(taken)[1]
                used, value = used - size[worst], value - profit[worst]
        bounds[item] = value - (used - capacity) * taken[0][0] if used > capacity else value
    return bounds
