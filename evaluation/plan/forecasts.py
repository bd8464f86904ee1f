"""Forecasts of the next period: decayed counts, each site's blended with the whole network's."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...formulations.arrays import Floats, Ints, frozen, grouped, positions, starts_of
from ...formulations.placement.instance import Demand, PlacementInstance, Weights
from ...formulations.tables import Contents
from .network import Network
from .past import Past

# So short that earlier periods only break the last one's ties.
LAST_PERIOD = 0.05
HALF_LIVES = (LAST_PERIOD, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, math.inf)
BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)
FORGOTTEN = 1e-15


class Method(NamedTuple):
    """`half_life` is in periods. `blend` is the weight of the whole network's popularity beside the site's own."""

    half_life: float
    blend: float

    def describe(self, unit: str, sites: int) -> str:
        counts = f"counts with a half-life of {self.half_life:g} {unit}{'s' * (self.half_life != 1)}"
        counts = {LAST_PERIOD: f"the last {unit}'s counts", math.inf: "all-time counts"}.get(self.half_life, counts)
        blend = f"{1 - self.blend:.0%} each site's own and {self.blend:.0%} the whole network's"
        blend = {0.0: "each site's own", 1.0: "the whole network's"}.get(self.blend, blend)
        return f"{counts}, {blend}" if sites > 1 else counts


class Counts(NamedTuple):
    """Decayed requests by site and item, and by area, with the sizes known by then."""

    site: Ints
    item: Ints
    count: Floats
    volume: Floats
    size: Ints


class Memory:
    def __init__(self, past: Past) -> None:
        self._past, instance = past, past.network.instance
        keys = instance.home[past.demand.user] * instance.items + past.demand.item
        keys, self._pair = np.unique(keys, return_inverse=True)
        self._site, self._item = np.divmod(keys, instance.items)

    def counts_before(self, periods: range, half_life: float) -> Iterator[Counts]:
        past, demand, decay = self._past, self._past.demand, 0.5 ** (1 / half_life)
        count, volume, done = np.zeros(len(self._item)), np.zeros(past.network.instance.users), 0
        for period in periods:
            for earlier in range(done, period):
                rows = past.rows(earlier, earlier + 1)
                for total, key in ((count, self._pair[rows]), (volume, demand.user[rows])):
                    total *= decay
                    np.add.at(total, key, demand.p[rows])
            done, size = period, past.sizes_before(period)
            live = np.flatnonzero((count > FORGOTTEN * count.max()) & (size[self._item] > 0))
            yield Counts(self._site[live], self._item[live], count[live], volume.copy(), frozen(size.clip(min=1)))


def expected(network: Network, counts: Counts, blend: float, held: Contents, rows: int) -> PlacementInstance:
    """The next period as an instance. Each area asks as often as it used to, for what is popular at its home site.

    A site keeps its likeliest items: several times what its areas can reach, or more while all fit in about `rows`.
    """
    base = network.instance.replace(size=counts.size)
    areas = np.flatnonzero(counts.volume > FORGOTTEN * counts.volume.max())
    everywhere = np.bincount(counts.item, counts.count, base.items) / (counts.count.sum() or 1)
    site_total = np.bincount(counts.site, counts.count, base.caches)
    own_key, own = counts.site * base.items + counts.item, counts.count / site_total[counts.site]
    mean_size = counts.count @ base.size[counts.item] / counts.count.sum() if len(own) else 1.0
    worth_a_byte = base.weights.hit[0] / base.size + base.weights.delay[0] / mean_size
    worth_a_byte *= base.size <= base.capacity.max()
    links = np.bincount(network.usable_links.user)[areas].max()
    reach, least = (2.0 + links) * base.capacity.max(), rows // len(areas)

    def likeliest(site: Ints, item: Ints, share: Floats) -> Ints:
        order = np.lexsort((item, -share * worth_a_byte[item], site))
        first, before = np.searchsorted(site[order], site[order]), np.cumsum(base.size[item[order]], dtype=float)
        before -= base.size[item[order]]
        return order[(before - before[first] < reach) | (np.arange(len(order)) - first < least)]

    seen, homes = np.flatnonzero(everywhere), np.unique(base.home[areas])
    common = seen[likeliest(np.zeros_like(seen), seen, everywhere[seen])] if blend else seen[:0]
    held_key = held.cache * base.items + held.item
    keys = np.unique(np.concatenate((own_key, (homes[:, None] * base.items + common).ravel(), held_key)), sorted=True)
    site, item = np.divmod(keys, base.items)
    share = (1 - blend) * np.append(own, 0.0)[positions(own_key, keys)] + blend * everywhere[item]
    kept = np.isin(keys, held_key)
    kept[likeliest(site, item, share)] = True
    kept &= share > 0
    demand = _spread(base, areas, counts.volume, site[kept], item[kept], share[kept])

    # The items that were cut still count as requests, so that hits keep their worth beside the fetch cost.
    own_size = np.bincount(counts.site, own * base.size[counts.item], base.caches)
    size_asked = ((1 - blend) * own_size + blend * mean_size)[base.home]
    hits = demand.p.sum() / counts.volume.sum()
    delay = demand.p @ (base.size[demand.item] * network.miss_per_bit[demand.user])
    delay /= counts.volume[areas] @ (size_asked * network.miss_per_bit)[areas] or 1
    weights = Weights(base.weights.hit * hits, base.weights.redundancy, base.weights.delay * delay)
    return base.replace(demand=demand, weights=weights, initial=held)


def _spread(base: PlacementInstance, areas: Ints, volume: Floats, site: Ints, item: Ints, share: Floats) -> Demand:
    _, start = grouped(site, base.caches)
    home = base.home[areas]
    length = np.diff(start)[home]
    row = np.repeat(start[home] - starts_of(length)[:-1], length) + np.arange(length.sum())
    user = np.repeat(areas, length)
    return Demand(*map(frozen, (np.zeros(len(row), np.int64), user, item[row], volume[user] * share[row])))
