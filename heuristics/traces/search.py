"""Greedy and local search for one cache, and for delivery with each cache on its own."""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data import shared
from ...formulations.data.arrays import Array, Bools, frozen
from ...formulations.delivery.instance import DeliveryInstance
from ..incumbent import Incumbent
from ..packets import with_packets
from .admission import admit, by_area, readmit, typical_cutoff
from .intervals import Intervals, best_runs, drop_stale, expiring_chains, intervals_by_cache
from .loads import tree_of
from .params import DEFAULT, SearchParams

MOST_CHARGE = 1e4  # for a unit of gain; it keeps the sums along a run finite and exact enough


class CacheSearch:
    """`kept` are the best intervals so far. They fit, and none of them ends in a stale hit."""

    def __init__(self, intervals: Intervals, params: SearchParams) -> None:
        self.intervals, self._params = intervals, params
        self.chains = expiring_chains(intervals)
        self.kept, self.saved = np.zeros(len(intervals.size), np.bool_), 0
        # Under expiry, the search stays among intervals that could all be hits if there were room.
        self._among: Bools | None = None

    def admit(self, rank: Array, charge: Array | None = None) -> None:
        """Try the intervals in this order. Under expiry, `charge` is each one's estimated cost for a unit of gain."""
        if self.chains is None:
            return self.consider(admit(self.intervals, rank))
        charge = by_area(self.intervals) / typical_cutoff(self.intervals) if charge is None else charge
        for _ in range(self._params.expiry_passes):
            # The runs that pay most, and then as many other intervals as their copies can serve.
            planned = self._best_runs(1 - np.minimum(charge, MOST_CHARGE))
            among = self._best_runs(np.where(planned, 1, 1e-3 / (1 + charge) ** 2))
            # What does not pay comes last. A planned interval that only bridges two others comes just before that.
            last = rank.max(where=planned & (charge < 1), initial=0)
            rank = np.where(planned, rank / np.clip(charge, 1, MOST_CHARGE), np.maximum(rank, last))
            kept = admit(self.intervals, np.where(among, rank, np.inf))
            self.consider(kept, among)
            # Where an interval found no room, a fetch renews the copy, which may let others last.
            charge, rank = np.where(kept, 0, np.where(among, np.inf, charge)), np.where(kept, 0, rank)
        return None

    def greedy(self, rng: np.random.Generator | None = None) -> None:
        """With `rng`, in a perturbed order."""
        rank, size = by_area(self.intervals), self.intervals.size
        self.admit(rank if rng is None else rank * (size / size.max()) ** rng.normal(0, self._params.greedy_noise))

    def improve(self, sweeps: int, rng: np.random.Generator, budget: Budget) -> None:
        among = slice(None) if self._among is None else self._among
        cache, kept = self.intervals.take(among), self.kept[among].copy()
        rank, tree, effort = by_area(cache), tree_of(cache, kept), sweeps * len(kept) // 4 + 1
        while effort > 0 and not kept.all() and not budget.expired():
            at_once, seed = min(effort, self._params.intervals_a_call), int(rng.integers(2**31))
            readmit(cache, rank, tree, kept, at_once, seed, self._params)
            effort -= at_once
        whole = np.zeros_like(self.kept)
        whole[among] = kept
        self.consider(whole, self._among, on_a_tie=True)

    def consider(self, kept: Bools, among: Bools | None = None, *, on_a_tie: bool = False) -> None:
        """Take these intervals, which fit, if they save more."""
        if self.chains is not None:
            drop_stale(self.chains, kept)
        if (saved := int(self.intervals.gain.sum(where=kept))) + on_a_tie > self.saved:
            self.kept, self.saved, self._among = kept, saved, among

    def _best_runs(self, profit: Array) -> Bools:
        """`profit` is for each unit of gain. An interval without gain counts as one of a small gain."""
        assert self.chains is not None
        order = self.chains.order
        chosen, by_interval = np.empty(len(order), np.bool_), np.empty(len(order), np.bool_)
        profit = np.maximum(self.intervals.gain, 1e-3, dtype=np.float32) * profit.astype(np.float32, copy=False)
        best_runs(self.chains, profit[order].astype(float), chosen)
        by_interval[order] = chosen
        return by_interval


class SeparateSearch:
    """`offer` puts the caches' best intervals together, with the best packets for them."""

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator, params: SearchParams = DEFAULT) -> None:
        instance = incumbent.instance
        assert isinstance(instance, DeliveryInstance)
        self.instance, self.incumbent, self.rng = instance, incumbent, rng
        self.caches = [CacheSearch(cache, params) for cache in intervals_by_cache(instance) if len(cache.size)]
        self._offered: list[np.ndarray] | None = None

    def greedy(self, *, perturbed: bool = False) -> None:
        for cache in self.caches:
            cache.greedy(self.rng if perturbed else None)
        self.offer()

    def improve(self, sweeps: int) -> None:
        for cache in self.caches:
            cache.improve(sweeps, self.rng, self.incumbent.budget)
        self.offer()

    def offer(self) -> None:
        kept = [cache.kept for cache in self.caches]
        if self._offered is None or any(now is not before for now, before in zip(kept, self._offered, strict=True)):
            slot = self.instance.requests.slot
            keep = shared.empty(len(slot))
            keep[:] = slot
            for cache in self.caches:
                cache.intervals.keep(slot, cache.kept, keep)
            # Sharing, or a copy that outlives its run, would save more than the intervals do.
            exact = self.instance.independent and self.instance.expires is None and self.instance.has_whole_costs
            cost = self.incumbent.empty - sum(cache.saved for cache in self.caches)
            self.incumbent.offer(with_packets(self.instance, frozen(keep)), cost if exact else None)
            self._offered = kept
