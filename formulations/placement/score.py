"""The placement scorer. It works from the instance's own fields, apart from the model and the solvers."""

from typing import NamedTuple

import numpy as np

from ..compiled import compiled
from ..data.arrays import Floats, Ints, grouped, positions
from ..data.tables import Contents
from ..errors import Infeasible
from ..solution import Score, share
from .instance import USABLE_TOLERANCE, Demand, Held, PlacementInstance, PlacementSolution

ITEM_BUCKETS = 2**12


class Terms(NamedTuple):
    """H, R, E and M of one slot, and the mean delay of a request in seconds."""

    hit_ratio: float
    redundancy: float
    delay_efficiency: float
    refill: float
    mean_delay: float

    def value(self, instance: PlacementInstance, slot: int) -> float:
        weights = instance.weights
        return float(
            weights.hit[slot] * self.hit_ratio
            - weights.redundancy[slot] * self.redundancy
            + weights.delay[slot] * self.delay_efficiency
            - instance.fetch_cost * self.refill
        )


def score(instance: PlacementInstance, solution: PlacementSolution, station: Ints | None = None) -> Score:
    """`station` serves each demand, slot by slot, and is -1 for a miss. Without it, the fastest holder does."""
    if (solution.slots, solution.stations) != (instance.slots, instance.caches):
        raise Infeasible(
            f"placement has {solution.slots} slots of {solution.stations} stations, "
            f"but the instance has {instance.slots} of {instance.caches}"
        )
    demand_order, demand_start = grouped(instance.demand.slot, instance.slots)
    held_order, held_start = grouped(instance.held.slot, instance.slots)
    terms, before = [], instance.initial_contents
    for slot in range(instance.slots):
        now = solution.in_slot(slot)
        check_slot(instance, slot, now)
        if fault := instance.uncacheable_in(now):
            raise Infeasible(f"in slot {slot}, station {instance.describe('caches', fault[0])} {fault[1]}")
        rows = slice(demand_start[slot], demand_start[slot + 1])
        demand = instance.demand.take(demand_order[rows])
        held = instance.held.take(held_order[held_start[slot] : held_start[slot + 1]])
        terms.append(slot_terms(instance, demand, held, before, now, None if station is None else station[rows]))
        before = now
    objective = np.mean([slot_term.value(instance, slot) for slot, slot_term in enumerate(terms)])
    return Score(float(objective), dict(zip(Terms._fields, np.mean(terms, axis=0).tolist(), strict=True)))


def empty_solution(instance: PlacementInstance) -> PlacementSolution:
    return PlacementSolution.from_contents(instance.slots, Contents.empty(instance.slots * instance.caches))


def check_slot(instance: PlacementInstance, slot: int, contents: Contents) -> None:
    if len(contents) != instance.caches:
        raise Infeasible(f"placement has {len(contents)} stations in slot {slot}, not {instance.caches}")
    if fault := contents.fault(instance.size, instance.capacity):
        raise Infeasible(f"in slot {slot}, station {instance.describe('caches', fault[0])} {fault[1]}")


def slot_terms(
    instance: PlacementInstance,
    demand: Demand,
    held: Held,
    before: Contents,
    now: Contents,
    station: Ints | None = None,
) -> Terms:
    """The terms of one slot, for that slot's rows of demand and `held`. Only the network is read from `instance`."""
    items, links = instance.items, instance.links
    stored = np.sort(now.cache * items + now.item)
    fastest, home = np.zeros(instance.users), np.full(instance.users, instance.caches)
    np.maximum.at(fastest, links.user, links.rate)
    np.minimum.at(home, links.user, np.where(links.rate == fastest[links.user], links.station, instance.caches))
    miss_per_bit = 1 / fastest + instance.backhaul_factor / instance.backhaul[home]
    order, link_start = grouped(links.user, instance.users)
    by_user = link_start, links.station[order], links.rate[order]
    hit_rate = _hit_rates(demand.user, demand.item, *by_user, miss_per_bit, now.start, stored, items)
    if station is not None:
        link = positions(links.station * instance.users + links.user, station * instance.users + demand.user)
        hit_rate = np.append(links.rate, 0.0)[link]
        usable = hit_rate * miss_per_bit[demand.user] * (1 + 2 * USABLE_TOLERANCE) >= 1
        assert ((station < 0) | usable & (positions(stored, station * items + demand.item) >= 0)).all()
    hit = hit_rate > 0
    bits = 8.0 * instance.size[demand.item]
    miss = bits * miss_per_bit[demand.user]
    delay = np.divide(bits, hit_rate, out=miss.copy(), where=hit)
    h = np.append(held.h, 0.0)[positions(held.user * items + held.item, demand.user * items + demand.item)]

    on_devices = instance.size[held.item] * held.h
    at_home = positions(stored, home[held.user] * items + held.item) >= 0
    fetched = stored[positions(before.cache * items + before.item, stored) < 0] % items
    return Terms(
        hit_ratio=share((demand.p * (1 - h))[hit].sum(), demand.p.sum()),
        redundancy=share(on_devices[at_home].sum(), on_devices.sum()),
        delay_efficiency=share((demand.p * (miss - (1 - h) * delay)).sum(), (demand.p * miss).sum()),
        refill=share(int(instance.size[fetched].sum()), int(instance.capacity.sum())),
        mean_delay=share((demand.p * (1 - h) * delay).sum(), demand.p.sum()),
    )


@compiled
def _hit_rates(
    user: Ints,
    item: Ints,
    link_start: Ints,
    station: Ints,
    rate: Floats,
    miss_per_bit: Floats,
    stored_start: Ints,
    stored: Ints,
    items: int,
) -> Floats:
    """For each demand, the rate of the fastest usable station that holds its item, or 0."""
    found, somewhere = np.zeros(len(user)), np.zeros(ITEM_BUCKETS, np.int64)
    for key in stored:  # A bit for each station, modulo 64, spares most of the searches below.
        somewhere[key % items % ITEM_BUCKETS] |= 1 << key // items % 64
    for row in range(len(user)):
        for link in range(link_start[user[row]], link_start[user[row] + 1]):
            if not somewhere[item[row] % ITEM_BUCKETS] >> station[link] % 64 & 1:
                continue
            if rate[link] <= found[row] or 1 / rate[link] > miss_per_bit[user[row]] * (1 + USABLE_TOLERANCE):
                continue
            there = stored[stored_start[station[link]] : stored_start[station[link] + 1]]
            key = station[link] * items + item[row]
            at = np.searchsorted(there, key)
            if at < len(there) and there[at] == key:
                found[row] = rate[link]
    return found
