"""Greedy and local search for delivery, with each cache on its own."""

import numpy as np

from ...formulations.data import shared
from ...formulations.data.arrays import frozen
from ...formulations.delivery.instance import DeliveryInstance
from ..incumbent import Incumbent
from ..packets import with_packets
from .intervals import intervals_by_cache
from .one_cache import CacheSearch


class SeparateSearch:
    """`offer` puts the caches' best intervals together, with the best packets for them."""

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator) -> None:
        instance = incumbent.instance
        assert isinstance(instance, DeliveryInstance)
        self.instance, self.incumbent, self.rng = instance, incumbent, rng
        self.caches = [CacheSearch(cache) for cache in intervals_by_cache(instance) if len(cache.size)]
        self._offered: list[np.ndarray] | None = None

    def greedy(self, *, perturbed: bool = False) -> None:
        for cache in self.caches:
            cache.greedy(self.rng if perturbed else None)
        self.offer()

    def improve(self, sweeps: int) -> None:
        for cache in self.caches:
            cache.anneal(sweeps, self.rng, self.incumbent.budget)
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
            exact = self.instance.independent and self.instance.expires is None
            cost = self.incumbent.empty - sum(cache.saved for cache in self.caches)
            self.incumbent.offer(with_packets(self.instance, frozen(keep)), cost if exact else None)
            self._offered = kept
