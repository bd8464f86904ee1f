"""The cheapest way to serve each item's requests in one family, when the caches charge for their bytes over time.

A path is a row of stretches. Each begins with a fetch from the origin. The parent then holds the copy for a while, and
each request is an edge's hit or climbs to it. After that, only edges' hits are left. A stretch ends with its copy.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats, Ints

# The cost of a part of a stretch, by whether the parent holds the copy before and after it: held and held, held and
# not, not and not. The last two are the least cost of all that is left if the stretch ends within: held, and not.
Part = tuple[float, float, float, float, float]
NOTHING = (0.0, 0.0, 0.0, np.inf, np.inf)


class Items(NamedTuple):
    """Places count the requests item by item; those of one item are `start[f]` to `start[f + 1]`.

    By place: what the edge's uplink and the parent's cost, and the last place at which a copy fetched there is fresh,
    which never falls within an item.
    """

    start: Ints
    up: Floats
    origin: Floats
    last: Array


@compiled
def cheapest_paths(items: Items, edge: Floats, parent: Floats, at_edge: Bools, at_parent: Bools) -> float:
    """`edge[k]` and `parent[k]` are the charges for holding the item up to place k since the request before.

    Writes where the paths do so, and returns their cost.
    """
    longest = np.diff(items.start).max() + 1
    # `least[k]` is the cost from a fetch at place k on, and `held[k]` and `gone[k]` that from `middle` up to a limit k.
    least, held, gone = np.empty(longest), np.empty(longest), np.empty(longest)
    total = 0.0
    for item in range(len(items.start) - 1):
        first, count = items.start[item], items.start[item + 1] - items.start[item]
        least[count], middle, front = 0.0, count, NOTHING
        for k in range(count - 1, -1, -1):
            limit = items.last[first + k] - first
            if limit < middle:
                # As in a queue of two stacks, each place is gone through only once more.
                middle, front, part = k, NOTHING, NOTHING
                for end in range(k, limit + 1):
                    if end > k:
                        part = _then(part, _step(items, edge, parent, first + end, least[end]))
                    held[end] = min(part[3], part[1] + least[end + 1])
                    gone[end] = min(part[4], part[2] + least[end + 1])
            else:
                front = _then(_step(items, edge, parent, first + k + 1, least[k + 1]), front)
            rest = min(front[3], front[0] + held[limit], front[1] + gone[limit])
            least[k] = items.up[first + k] + items.origin[first + k] + rest
        total += least[0]
        k = 0
        while k < count:
            k = _write_stretch(items, edge, parent, first, k, least, at_edge, at_parent)
    return total


@inlined
def _step(items: Items, edge: Floats, parent: Floats, place: int, fetched: float) -> Part:
    both = parent[place] + min(edge[place], items.up[place])
    return both, min(both, edge[place]), edge[place], fetched, fetched


@inlined
def _then(a: Part, b: Part) -> Part:
    ended = min(a[3], a[0] + b[3], a[1] + b[4])
    return a[0] + b[0], min(a[0] + b[1], a[1] + b[2]), a[2] + b[2], ended, min(a[4], a[2] + b[4])


@inlined
def _write_stretch(
    items: Items, edge: Floats, parent: Floats, first: int, k: int, least: Floats, at_edge: Bools, at_parent: Bools
) -> int:
    """Follow the stretch from a fetch at k until it has cost what it should. Returns the next fetch."""
    held = gone = items.up[first + k] + items.origin[first + k]
    end = dropped = k
    while gone + least[end + 1] > least[k] * (1 + 1e-10) and first + end < items.last[first + k]:
        end += 1
        held += parent[first + end] + min(edge[first + end], items.up[first + end])
        gone += edge[first + end]
        if held < gone:
            gone, dropped = held, end
    at_edge[first + k] = at_parent[first + k] = False
    for place in range(first + k + 1, first + end + 1):
        at_parent[place] = place <= first + dropped
        at_edge[place] = not at_parent[place] or edge[place] < items.up[place]
    return end + 1
