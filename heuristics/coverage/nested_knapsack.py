"""The 0/1 knapsack in which the new items have a smaller limit of their own."""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Bools, Floats, Ints
from ..knapsack import knapsack


@compiled
def nested_knapsack(
    profit: Floats, size: Ints, new: Bools, capacity: int, limit: int, most_states: int, most_splits: int
) -> tuple[Bools, float]:
    """The best subset found whose new items take at most `limit`, and a bound on the profit of any such subset.

    If the best new items within a limit take b bytes, then any subset with b or more new bytes does no better than
    these with the best old items in the rest. That leaves the same question for a limit of b − 1.
    """
    chosen, ceiling = knapsack(profit, size, capacity, most_states)
    if size[chosen & new].sum() <= limit:
        return chosen, ceiling
    order = np.flatnonzero((profit > 0) & (size <= capacity))
    order = order[np.argsort(-profit[order] / size[order], kind="mergesort")]
    of_new, of_old = profit * new, profit * ~new
    best, bound = -1.0, 0.0
    for _ in range(most_splits):
        fetched, fetched_bound = knapsack(of_new, size, limit, most_states)
        used = size[fetched].sum()
        kept, kept_bound = knapsack(of_old, size, capacity - used, most_states)
        bound = max(bound, fetched_bound + kept_bound)
        both = fetched | kept
        if profit[both].sum() > best:
            chosen, best = both, profit[both].sum()
        limit = used - 1
        rest = _divisible(profit, size, new, order, capacity, limit) if used else 0.0
        if rest <= best:
            break
    return chosen, min(ceiling, max(bound, rest))


@compiled
def _divisible(profit: Floats, size: Ints, new: Bools, densest_first: Ints, capacity: int, limit: int) -> float:
    """The optimum if items could be split. One limit lies inside the other, so taking the densest first is exact."""
    value, spare = 0.0, limit
    for item in densest_first:
        if new[item] and size[item] > limit:
            continue
        taken = min(size[item], capacity, spare if new[item] else capacity)
        value += profit[item] * (taken / size[item])
        capacity, spare = capacity - taken, spare - taken * new[item]
    return value
