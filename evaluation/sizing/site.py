"""One cache and its requests, at any capacity."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from ...formulations.data.arrays import Bools, frozen
from ...formulations.data.limits import TOTAL_BYTES
from ...formulations.delivery.instance import DeliveryInstance, Requests
from ...heuristics.replacement import POLICIES
from ...heuristics.replacement.loop import serve
from ...heuristics.replacement.traces import Trace
from ...heuristics.traces.online import cache_seeds, delivery_traces
from ..sizing_results import Traffic
from .distances import Savings, lru_savings
from .lifetimes import Lifetimes


class Site:
    """Nothing here depends on the other sites, so a site gets the same answer in a log of its own.

    `longer` is the trace by the factor on its lifetimes. `uncacheable` are the repeats of what may never be stored.
    """

    def __init__(self, instance: DeliveryInstance, trace: Trace, seed: int, storable: Bools | None) -> None:
        self.name = instance.label("caches", trace.cache)
        self.capacity = int(instance.capacity[trace.cache])
        self.in_bytes = instance.cost == "bytes"
        self.expiring = trace.expires is not None and bool((trace.expires[:-1] < len(trace.item) - 1).any())
        self.trace, self._seed = trace if self.expiring else replace(trace, expires=None), seed
        self.longer: dict[int | None, Trace] = {}
        self.sizes = np.unique(trace.size)
        self.footprint = int(trace.size.sum())
        scored = trace.item[trace.warmup :]
        self.asked = Traffic(len(scored), int(trace.size[scored].sum()))
        old = int(trace.item[: trace.warmup].max()) + 1 if trace.warmup else 0
        self.first_requests = Traffic(trace.items - old, int(trace.size[old:].sum()))
        self.uncacheable = Traffic(0, 0)
        if storable is not None:
            repeats = np.bincount(scored, minlength=trace.items) - (np.arange(trace.items) >= old)
            repeats[trace.item[storable[trace.rows]]] = 0
            self.uncacheable = Traffic(int(repeats.sum()), int(repeats @ trace.size))
        self._savings = lru_cache(3)(lambda largest: lru_savings(trace, self.in_bytes, largest))
        self.missed = cache(lambda policy, capacity: self.replay(self.trace, policy, capacity))

    def replay(self, trace: Trace, policy: str, capacity: int) -> Traffic:
        return Traffic(*serve(trace, POLICIES[policy], min(capacity, TOTAL_BYTES), self._seed))

    @property
    def unlimited(self) -> Traffic:
        """What a policy misses that never has to evict."""
        return self.missed("lru", self.footprint) if self.expiring else self.first_requests

    def lru_savings(self, capacity: int) -> Savings:
        """From distances that count the items which fit this capacity. They know nothing of expiry."""
        fitting = self.sizes.searchsorted(min(capacity, self.footprint), "right")
        return self._savings(int(self.sizes[fitting - 1]) if fitting else 0)

    def alone(self, capacity: int) -> DeliveryInstance:
        item, expires = self.trace.item, self.trace.expires
        columns = np.arange(len(item)), np.zeros(len(item), np.int64), item.astype(np.int64)
        return DeliveryInstance(
            size=self.trace.size,
            capacity=np.array([capacity]),
            requests=Requests(*map(frozen, columns)),
            sharing="none",
            cost="bytes" if self.in_bytes else "packets",
            warmup=self.trace.warmup,
            expires=None if expires is None else frozen(np.maximum(expires, columns[0])),
        )


def sites_of(instance: DeliveryInstance, lifetimes: Lifetimes | None, seed: int) -> Iterator[Site]:
    seeds = cache_seeds(instance, np.random.default_rng(seed))
    longer = {factor: delivery_traces(other) for factor, other in lifetimes.longer.items()} if lifetimes else {}
    for trace in delivery_traces(instance):
        site = Site(instance, trace, seeds[trace.cache], lifetimes.storable if lifetimes else None)
        site.longer = {factor: replace(trace, expires=next(others).expires) for factor, others in longer.items()}
        yield site
