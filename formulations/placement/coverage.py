"""Placement in the form of `Coverage`. Cache `slot × stations + station` is a station in one slot."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..coverage import Coverage, Options, all_keys, assemble, check_copies, gather
from ..data.arrays import Array, Bools, Floats, Ints, grouped, positions, starts_of
from .instance import USABLE_TOLERANCE, Links, PlacementInstance, PlacementSolution

ROWS_IN_A_BLOCK = 500_000


class Radio(NamedTuple):
    """Each user's home and its seconds for a bit that misses; and the usable links by user, fastest first."""

    home: Ints
    miss_per_bit: Floats
    links: Links


def radio(instance: PlacementInstance) -> Radio:
    links = instance.ranked_links
    fastest = links.rate[np.searchsorted(links.user, np.arange(instance.users))]
    miss_per_bit = 1 / fastest + instance.backhaul_factor / instance.backhaul[instance.home]
    usable = 1 / links.rate <= miss_per_bit[links.user] * (1 + USABLE_TOLERANCE)
    return Radio(instance.home, miss_per_bit, links.take(usable))


def coverage(
    instance: PlacementInstance,
    *,
    every_copy: bool = False,
    every_option: bool = False,
    fixed: bool = False,
    delay_demand: Floats | None = None,
) -> Coverage:
    """With `every_copy`, copy `cache × items + item` exists for every cache and item, linked through the slots.

    With `every_option`, the options are the Pyomo model's, in its order: none is pruned and no demands are merged.
    With `fixed`, a cache is a station in all slots at once. `delay_demand` takes the place of `demand.p` in E.
    """
    stride = 0 if fixed else instance.caches
    demand, held, weights, items = instance.demand, instance.held, instance.weights, instance.items
    home, miss_per_bit, _ = radio(instance)

    def key(slot: Ints, user: Ints, item: Ints) -> Ints:
        return (slot * instance.users + user) * items + item

    found = positions(key(held.slot, held.user, held.item), key(demand.slot, demand.user, demand.item))
    h = np.append(held.h, 0.0)[found]
    delay_demand = demand.p if delay_demand is None else delay_demand
    miss = delay_demand * instance.size[demand.item] * miss_per_bit[demand.user]
    hit_value = _weighted_shares(instance, weights.hit, demand.slot, demand.p)
    delay_value = _weighted_shares(instance, weights.delay, demand.slot, miss)
    blocks = _blocks(instance, hit_value * (1 - h), delay_value * (1 - h), stride, every_option)
    gathered = gather(blocks, merge=not every_option)

    capacity = np.tile(instance.capacity, 1 if fixed else instance.slots)
    if every_copy:
        keys = all_keys(len(capacity), items)
    else:
        keys = _with_idle_slots(instance, gathered.keys()) if instance.fetch_cost else gathered.keys()
    cover = assemble((delay_value * h).sum(), capacity, instance.footprint, keys, gathered)

    redundancy = _weighted_shares(instance, weights.redundancy, held.slot, instance.size[held.item] * held.h)
    at_home = positions(keys, (held.slot * stride + home[held.user]) * items + held.item)
    np.subtract.at(cover.linear_profit, at_home[at_home >= 0], redundancy[at_home >= 0])
    return _with_fetches(instance, cover, keys) if instance.fetch_cost or every_copy else cover


def with_fetch_limit(instance: PlacementInstance, cover: Coverage, fetch_limit: Ints) -> Coverage:
    """Such a limit never calls for a copy that gains nothing, so the pruned copies may stay out."""
    assert instance.slots == 1
    new = ~cover.stored_in(instance.initial_contents)
    return cover._replace(new=new, fetch_limit=np.minimum(fetch_limit, instance.capacity))


def solution_of(instance: PlacementInstance, cover: Coverage, stored: Bools) -> PlacementSolution:
    return PlacementSolution.from_contents(instance.slots, cover.contents(stored))


def _weighted_shares(instance: PlacementInstance, weight: Floats, slot: Ints, amount: Array) -> Floats:
    """Each row's share of its slot's total, times the slot's weight in the mean over slots."""
    total = np.bincount(slot, amount, instance.slots)[slot]
    return np.divide(amount, total, out=np.zeros(len(slot)), where=total > 0) * weight[slot] / instance.slots


def _blocks(
    instance: PlacementInstance, hit_value: Floats, delay_value: Floats, stride: int, every_option: bool
) -> Iterator[Options]:
    demand, (_, miss_per_bit, links) = instance.demand, radio(instance)
    link_start = starts_of(np.bincount(links.user, minlength=instance.users))
    delay_saved = 1 - 1 / (links.rate * miss_per_bit[links.user])
    if every_option:
        order, _ = grouped(demand.slot, instance.slots)
    else:
        # Only demands of one slot, home and item can be equal; this order keeps them in one block and near in memory.
        order, _ = grouped(demand.item, instance.items)
        home = demand.slot * stride + instance.home[demand.user]
        order = order[grouped(home[order], instance.slots * instance.caches)[0]]
    for first in range(0, len(order), ROWS_IN_A_BLOCK):
        rows = order[first : first + ROWS_IN_A_BLOCK]
        count = np.diff(link_start)[demand.user[rows]]
        member = np.repeat(np.arange(len(rows)), count)
        row = rows[member]
        link = link_start[demand.user[row]] + np.arange(len(row)) - starts_of(count)[member]
        station, item = links.station[link], demand.item[row]
        value = hit_value[row] + delay_value[row] * delay_saved[link]
        useful = every_option | (value > 0) & (instance.footprint[item] <= instance.capacity[station])
        key = (demand.slot[row] * stride + station) * instance.items + item
        yield Options(np.bincount(member[useful], minlength=len(rows)), key[useful], value[useful])


def _with_idle_slots(instance: PlacementInstance, keys: Ints) -> Ints:
    """Add the copies that serve nobody but save a later fetch."""
    keys_in_a_slot = instance.caches * instance.items
    slot, pair = np.divmod(keys, keys_in_a_slot)
    pairs, first_use = np.unique(pair, return_index=True)
    last_slot = slot[::-1][np.unique(pair[::-1], return_index=True)[1]]
    first_slot = np.where(np.isin(pairs, instance.initial_contents.keys(instance.items)), 0, slot[first_use])
    span = last_slot - first_slot + 1
    check_copies(int(span.sum()))
    slots = np.repeat(first_slot - starts_of(span)[:-1], span) + np.arange(span.sum())
    return np.sort(slots * keys_in_a_slot + np.repeat(pairs, span))


def _with_fetches(instance: PlacementInstance, cover: Coverage, keys: Ints) -> Coverage:
    room = max(int(instance.capacity.sum()), 1)
    is_new = ~np.isin(keys, instance.initial_contents.keys(instance.items))
    fetch = instance.fetch_cost / instance.slots * (cover.size / room) * is_new
    keys_in_a_slot = instance.caches * instance.items
    before, after = positions(keys, keys - keys_in_a_slot), positions(keys, keys + keys_in_a_slot)
    return cover._replace(fetch=fetch, before=before, after=after)
