"""What `PlacementEnv` shows of each station and item."""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Floats, Ints, positions, starts_of
from ...formulations.placement.coverage import radio
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import Demand

# What storing the item adds to each term by the forecast; its share of the hits in the slot before; whether the station
# has it; and its share of the station's capacity.
COPY_COLUMNS = ("hit", "redundancy", "delay", "last_hit", "in_place", "size")


def copy_columns(view: PlacementView) -> Array:
    """The gains are those of a copy that no other station holds, so they are plain sums over the demand."""
    slot, demand, held = view.expected, view.expected.demand, view.expected.held
    home, miss_per_bit, links = radio(slot)
    link_start = starts_of(np.bincount(links.user, minlength=slot.users))
    fits = slot.footprint <= slot.capacity[:, None]

    def served(rows: Demand, amount: Floats, total: float, by_link: Floats) -> Floats:
        sums = np.zeros(fits.shape)
        _add_by_link(rows.user, rows.item, amount, link_start, links.station, by_link, sums)
        return sums * fits / (total or 1)

    columns = np.zeros((*fits.shape, len(COPY_COLUMNS)), np.float32)
    hit, redundancy, delay, last_hit, in_place, size = np.moveaxis(columns, -1, 0)
    found = positions(held.user * slot.items + held.item, demand.user * slot.items + demand.item)
    asked, miss = demand.p * np.append(1 - held.h, 1)[found], slot.size[demand.item] * miss_per_bit[demand.user]
    whole, delay_saved = np.ones(len(links)), 1 - 1 / (links.rate * miss_per_bit[links.user])
    hit[:] = served(demand, asked, demand.p.sum(), whole)
    delay[:] = served(demand, asked * miss, (demand.p * miss).sum(), delay_saved)
    if (last := view.last_demand) is not None:
        last_hit[:] = served(last, last.p.copy(), last.p.sum(), whole)  # Writable, so that Numba compiles once.
    on_devices = slot.size[held.item] * held.h
    at_home = np.bincount(home[held.user] * slot.items + held.item, on_devices, fits.size)
    redundancy[:] = at_home.reshape(fits.shape) / (on_devices.sum() or 1)
    in_place[slot.initial_contents.cache, slot.initial_contents.item] = 1
    size[:] = slot.size / np.maximum(slot.capacity, 1)[:, None]
    return columns.clip(0, 1, out=columns)


@compiled
def _add_by_link(
    user: Ints, item: Ints, amount: Floats, link_start: Ints, station: Ints, by_link: Floats, sums: Floats
) -> None:
    for row in range(len(user)):
        for link in range(link_start[user[row]], link_start[user[row] + 1]):
            sums[station[link], item[row]] += amount[row] * by_link[link]
