"""A `Coverage` split into groups of demands, each of which fills the caches in its own way."""

from typing import NamedTuple

import numpy as np

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Ints, grouped, starts_of
from .params import GROUPS


class Groups(NamedTuple):
    """In `cover`, each group has caches and copies of its own. Its copy c stands for `original[c]`.

    Group g has the caches from `cache_start[g]`, the copies from `copy_start[g]`, and the demands from
    `demand_start[g]`, of which d stands for `demand[d]`. The last groups are the original caches, without demands.
    """

    cover: Coverage
    original: Ints
    demand: Ints
    cache_start: Ints
    copy_start: Ints
    demand_start: Ints


def split(cover: Coverage, label: Ints) -> Groups:
    """Demands with the same label form a group. Only the options have a value there."""
    labels, group = np.unique(label, return_inverse=True)
    caches, count = len(cover.capacity), np.diff(cover.option_start)
    groups = len(labels) + caches
    demand, demand_start = grouped(group, groups)
    option_group = np.repeat(group, count)
    option, _ = grouped(option_group, groups)
    wanted = option_group[option] * cover.copies + cover.option_copy[option]
    whole_caches = (len(labels) + cover.cache) * cover.copies + np.arange(cover.copies)
    keys, copy = np.unique(np.append(wanted, whole_caches), return_inverse=True)
    copy_group, original = np.divmod(keys, cover.copies)
    cache_keys, cache = np.unique(copy_group * caches + cover.cache[original], return_inverse=True)
    apart = cover._replace(
        base=0.0,
        capacity=cover.capacity[cache_keys % caches],
        copy_start=starts_of(np.bincount(cache)),
        cache=cache,
        item=cover.item[original],
        size=cover.size[original],
        linear_profit=np.zeros(len(keys)),
        fetch=np.zeros(len(keys)),
        before=np.full(len(keys), -1),
        after=np.full(len(keys), -1),
        option_start=starts_of(count[demand]),
        option_copy=copy[: len(option)].astype(np.int32),
        option_value=cover.option_value[option],
    )
    cache_start = starts_of(np.bincount(cache_keys // caches, minlength=groups))
    return Groups(apart, original, demand, cache_start, apart.copy_start[cache_start], demand_start)


def least_split(cover: Coverage, caches_in_a_slot: int) -> Groups | None:
    """By the item or by the cache of each demand's best option, whichever repeats fewer copies.

    Without substitutes that is by item, which repeats none. None if there is nothing to split, or too much.
    """
    if not 0 < len(cover.option_copy) <= GROUPS.most_options:
        return None
    best = cover.option_copy[cover.option_start[:-1]]
    item, cache = cover.item[best], cover.cache[best]
    labels = (item * len(cover.capacity) + cache // caches_in_a_slot, cache)
    groups = min((split(cover, label) for label in labels), key=lambda groups: groups.cover.copies)
    cells = np.diff(groups.copy_start) @ (np.diff(groups.demand_start) + GROUPS.columns // 8)
    return groups if cells <= GROUPS.most_cells else None
