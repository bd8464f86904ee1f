"""The 0/1 knapsack with real profits and exact integer sizes, and with a second limit on its new items."""

import numpy as np

from ..formulations.compiled import compiled
from ..formulations.data.arrays import Bools, Floats, Ints

# A search also ends once it has gone over this many states for each that it may keep.
VISITS_A_STATE = 50


@compiled
def knapsack(profit: Floats, size: Ints, capacity: int, most_states: int) -> tuple[Bools, float]:
    """The best subset found, and a limit on the profit of any subset.

    The two agree unless the search needs over `most_states` states. It starts from the densest items that fit, and
    reconsiders items outwards from the first that does not, the critical one. It keeps the undominated (bytes, profit)
    pairs that could still win.
    """
    chosen = np.zeros(len(profit), np.bool_)
    order = np.flatnonzero((profit > 0) & (size <= capacity))
    if not len(order):
        return chosen, 0.0
    density = profit[order] / size[order]
    ranks = np.argsort(-density, kind="mergesort")
    order, density = order[ranks], density[ranks]
    unit = 0
    for item in order:
        unit = np.gcd(unit, size[item])
    capacity -= capacity % unit

    critical, used, value = 0, 0, 0.0
    while critical < len(order) and used + size[order[critical]] <= capacity:
        chosen[order[critical]] = True
        used, value, critical = used + size[order[critical]], value + profit[order[critical]], critical + 1
    if critical == len(order):
        return chosen, value
    bound = value + (capacity - used) * density[critical]

    # A state is a node of a tree whose path from the root lists the items that it toggles.
    parent, toggled = np.empty(most_states + 1, np.int32), np.empty(most_states + 1, np.int32)
    bytes_of, value_of = np.empty(most_states + 1, np.int64), np.empty(most_states + 1)
    live, merged = np.empty(most_states + 1, np.int32), np.empty(most_states + 1, np.int32)
    parent[0], bytes_of[0], value_of[0], live[0] = -1, used, value, 0
    states, alive, best, work = 1, 1, 0, 0
    to_add, to_drop = critical, critical - 1
    while alive and states + alive <= most_states and work < VISITS_A_STATE * most_states + len(order):
        # Of the next item on either side, take the one whose toggling costs less at the critical density.
        adding = to_drop < 0 or (
            to_add < len(order)
            and (density[critical] - density[to_add]) * size[order[to_add]]
            <= (density[to_drop] - density[critical]) * size[order[to_drop]]
        )
        rank = to_add if adding else to_drop
        to_add, to_drop = to_add + adding, to_drop - (not adding)
        item, sign = order[rank], 1 if adding else -1
        reduced_cost = abs(profit[item] - density[critical] * size[item])
        is_last = to_drop < 0 and to_add >= len(order)
        if bound - reduced_cost <= value_of[best] and not is_last:
            continue
        gain_rate = density[to_add] if to_add < len(order) else 0.0
        loss_rate = density[to_drop] if to_drop >= 0 else np.inf
        # Merge the live states as they are (`old`) and with the item toggled (`new`), in the order of their bytes.
        old = new = kept = 0
        dominating = -np.inf
        while old < alive or new < alive:
            toggles = old == alive or (new < alive and bytes_of[live[new]] + sign * size[item] < bytes_of[live[old]])
            state = live[new] if toggles else live[old]
            old, new = old + (not toggles), new + toggles
            used, value = bytes_of[state] + toggles * sign * size[item], value_of[state] + toggles * sign * profit[item]
            if value <= dominating:
                continue
            dominating = value
            improves = used <= capacity and value > value_of[best]
            upper = value + (capacity - used) * (gain_rate if used <= capacity else loss_rate)
            if not improves and upper <= value_of[best]:
                continue
            if toggles:
                parent[states], toggled[states], bytes_of[states], value_of[states] = state, item, used, value
                state, states = states, states + 1
            if improves:
                best = state
            if upper > value_of[best]:
                merged[kept], kept = state, kept + 1
        live, merged, alive, work = merged, live, kept, work + alive

    bound = value_of[best]
    for state in live[:alive]:
        spare = capacity - bytes_of[state]
        if spare >= 0:
            bound = max(bound, value_of[state] + spare * (density[to_add] if to_add < len(order) else 0.0))
        elif to_drop >= 0:
            bound = max(bound, value_of[state] + spare * density[to_drop])
    while parent[best] >= 0:
        chosen[toggled[best]] = not chosen[toggled[best]]
        best = parent[best]
    return chosen, bound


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
