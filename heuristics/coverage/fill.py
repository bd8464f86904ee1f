"""Filling caches in a given order."""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints
from ...formulations.data.tables import Contents
from ...formulations.storing import StoringInstance


@compiled
def first_fit(cache: Ints, size: Ints, capacity: Ints, fetches: tuple[Ints, Ints] | None = None) -> Bools:
    """Take each copy in turn if its cache still has room for it.

    `fetches` are the bytes that each copy would download, and those that each cache may.
    """
    room, taken = capacity.copy(), np.zeros(len(cache), np.bool_)
    downloaded = np.zeros_like(room)
    for at in range(len(cache)):
        if size[at] > room[cache[at]]:
            continue
        if fetches is not None:
            if downloaded[cache[at]] + fetches[0][at] > fetches[1][cache[at]]:
                continue
            downloaded[cache[at]] += fetches[0][at]
        room[cache[at]] -= size[at]
        taken[at] = True
    return taken


def most_requested(instance: StoringInstance, cache: Ints, item: Ints, requests: Array) -> Contents:
    """Each cache takes the items that its own users ask for most, the lower index on a tie, skipping what won't fit."""
    keys, inverse = np.unique(cache * instance.items + item, return_inverse=True)
    total = np.bincount(inverse, requests)
    cache, item = np.divmod(keys[np.argsort(-total, kind="stable")[: np.count_nonzero(total)]], instance.items)
    taken = first_fit(cache, instance.footprint[item], instance.capacity)
    return Contents.from_pairs(instance.caches, cache[taken], item[taken])


def drawn(instance: StoringInstance, items: Ints, rng: np.random.Generator) -> Contents:
    """Each cache takes these items in a random order of its own."""
    parts = []
    for cache in range(instance.caches):
        order = rng.permutation(items)
        parts.append(
            np.sort(order[first_fit(np.full(len(order), cache), instance.footprint[order], instance.capacity)])
        )
    return Contents.joined(parts)
