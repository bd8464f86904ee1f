"""One cache and its requests, at any capacity and with longer lifetimes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Floats, Ints, frozen, starts_of
from ...formulations.data.limits import TOTAL_BYTES
from ...formulations.delivery.instance import DeliveryInstance, Requests
from ...formulations.workloads.lifetimes import Ttl, with_lifetimes
from ...formulations.workloads.log_source import LogSource
from ...heuristics.traces.online import cache_seeds, delivery_traces
from ...heuristics.traces.policies import POLICIES
from ...heuristics.traces.replay import serve
from ...heuristics.traces.trace import Trace
from ..sizing_results import Traffic, measure_of

LONGER = 10
MOST_NAMED = 3


class Lifetimes(NamedTuple):
    """`storable` has an entry for each request. `longer` is the instance by the factor on its lifetimes, where None
    lifts them. What may not be stored stays so. `commonest` are some of the lifetimes, in seconds.
    """

    storable: Bools
    longer: dict[int | None, DeliveryInstance]
    commonest: list[float]


def lifetimes_of(instance: DeliveryInstance, source: LogSource | None) -> Lifetimes | None:
    """None where nothing expires."""
    if instance.expires is None:
        return None
    if source is None:
        slot, _, item = instance.requests.columns()
        storable = (np.bincount(item, instance.expires > slot) > 0)[item]
        return Lifetimes(storable, {None: replace(instance, expires=np.where(storable, slot[-1:], slot))}, [])
    import pandas as pd

    log = with_lifetimes(source.log, source.scenario.ttl)
    scenario = source.scenario.model_copy(update={"ttl": Ttl({})})

    def with_seconds(lifetime: Floats) -> DeliveryInstance:
        built = scenario.build(replace(log, lifetime=lifetime), source.span, [])
        assert isinstance(built, DeliveryInstance)
        return built

    seconds = source.lifetimes()
    seconds = np.full(len(instance.requests), np.inf) if seconds is None else seconds
    commonest = pd.Series(seconds[(seconds > 0) & (seconds < np.inf)]).value_counts().index[:MOST_NAMED].tolist()
    logged = np.full(len(log), np.nan) if log.lifetime is None else log.lifetime
    longer: dict[int | None, DeliveryInstance] = {LONGER: with_seconds(LONGER * logged)} if commonest else {}
    longer[None] = with_seconds(np.where(logged == 0, 0, np.inf))
    return Lifetimes(seconds > 0, longer, sorted(commonest))


class Savings(NamedTuple):
    """The distances in rising order, and what hitting the first so many of them saves."""

    distance: Ints
    saved: Ints

    def at(self, capacity: int) -> int:
        return int(self.saved[self.distance.searchsorted(capacity, "right")])


def lru_savings(trace: Trace, gain: Ints | None, largest: int) -> Savings:
    """LRU at all capacities from one pass, by stack distances that count the items up to the size `largest`.

    LRU hits a request if the item, with all others that it admitted since the item's last request, fits the capacity.
    Their bytes are the request's distance. LRU admits only what is no larger than the cache, so distances grow with
    the capacity, and a larger cache can miss more.

    At a capacity that admits just those items, the savings are LRU's. At a larger one they are no less than LRU's,
    and at a smaller one no more. A hit saves its request's `gain`, or else 1.
    """
    distance, at = _distances(trace.item, trace.updates, trace.size, trace.warmup, largest)
    if gain is None:
        return Savings(np.sort(distance), np.arange(len(distance) + 1))
    order = np.argsort(distance)
    return Savings(distance[order], starts_of(gain[at[order]]))


@compiled
def _distances(requests: Array, updates: Bools | None, size: Ints, warmup: int, largest: int) -> tuple[Ints, Array]:
    """The distance and position of each counted read that is not its item's first.

    A Fenwick tree over time holds each item's size at its latest request.
    """
    tree, latest = np.zeros(len(requests) + 1, np.int64), np.zeros(len(size), np.int32)
    distance, position = np.empty(len(requests) - len(size), np.int64), np.empty(len(requests) - len(size), np.int32)
    count, total = 0, 0
    for at, item in enumerate(requests):
        before, admitted = latest[item], size[item] if size[item] <= largest else 0
        counts = before > 0 and at >= warmup
        if updates is not None:
            counts &= not updates[at]
        if counts:
            since, node = total, before
            while node:
                since -= tree[node]
                node &= node - 1
            distance[count], position[count] = since + size[item], at
            count += 1
        if before:
            _add(tree, before, -admitted)
        else:
            total += admitted
        _add(tree, at + 1, admitted)
        latest[item] = at + 1
    return distance[:count], position[:count]


@compiled
def _add(tree: Ints, node: int, amount: int) -> None:
    while node < len(tree):
        tree[node] += amount
        node += node & -node


class Site:
    """Nothing here depends on the other sites, so a site gets the same answer in a log of its own.

    `longer` is the trace by the factor on its lifetimes. `uncacheable` are the repeats of what may never be stored.
    """

    def __init__(self, instance: DeliveryInstance, trace: Trace, seed: int, storable: Bools | None) -> None:
        self.name = instance.label("caches", trace.cache)
        self.capacity = int(instance.capacity[trace.cache])
        self.measure = measure_of(instance)
        self._paid = (
            None if instance.miss_cost is None else frozen(instance.in_cost_units(instance.miss_cost[trace.rows]))
        )
        expires, time = trace.expires, instance.requests.slot[trace.rows]
        self.expiring = expires is not None and bool((expires[:-1] < time[-1:]).any())
        self.trace, self._seed = trace if self.expiring else replace(trace, expires=None, offered=None), seed
        self.longer: dict[int | None, Trace] = {}
        self.sizes = np.unique(trace.size)
        self.footprint = int(trace.size.sum())
        # Items are numbered as they first appear.
        is_first = np.diff(np.maximum.accumulate(trace.item).astype(np.int32), prepend=np.int32(-1)) > 0
        self.asked, self.first_requests = self._traffic(np.ones_like(is_first)), self._traffic(is_first.copy())
        self.uncacheable = Traffic(0, 0)
        if storable is not None:
            is_stored = np.bincount(trace.item, storable[trace.rows], trace.items) > 0
            self.uncacheable = self._traffic(~is_first & ~is_stored[trace.item])
        gain = trace.size[trace.item] if self.measure == "bytes" else self._paid
        self._savings = lru_cache(3)(lambda largest: lru_savings(trace, gain, largest))
        self.missed = cache(lambda policy, capacity: self.replay(self.trace, policy, capacity))

    def replay(self, trace: Trace, policy: str, capacity: int) -> Traffic:
        missed = None if self._paid is None else np.zeros(len(self._paid), np.bool_)
        counts = serve(trace, POLICIES[policy], min(capacity, TOTAL_BYTES), self._seed, missed=missed)
        return Traffic(*counts) if missed is None else self._traffic(missed)

    def _traffic(self, rows: Bools) -> Traffic:
        """Of those of these requests that count. The others are cleared."""
        trace = self.trace
        rows[: trace.warmup] = False
        if trace.updates is not None:
            rows &= ~trace.updates
        at = np.flatnonzero(rows)
        paid = 0 if self._paid is None else int(self._paid[at].sum())
        return Traffic(len(at), int(trace.size[trace.item[at]].sum()), paid)

    @property
    def unlimited(self) -> Traffic:
        """What a policy misses that never has to evict."""
        return self.missed("lru", self.footprint) if self.expiring else self.first_requests

    def lru_savings(self, capacity: int) -> Savings:
        """From distances that count the items which fit this capacity. They know nothing of expiry."""
        fitting = self.sizes.searchsorted(min(capacity, self.footprint), "right")
        return self._savings(int(self.sizes[fitting - 1]) if fitting else 0)

    def alone(self, capacity: int) -> DeliveryInstance:
        trace = self.trace
        assert trace.time is not None
        return DeliveryInstance(
            size=trace.size,
            capacity=np.array([capacity]),
            requests=Requests(trace.time, frozen(np.zeros_like(trace.time)), frozen(trace.item.astype(np.int64))),
            sharing="none",
            cost="bytes" if self.measure == "bytes" else "packets",
            warmup=int(trace.time[trace.warmup - 1]) + 1 if trace.warmup else 0,
            expires=trace.expires,
            miss_cost=self._paid,
            updates=trace.updates,
        )


def sites_of(instance: DeliveryInstance, lifetimes: Lifetimes | None, seed: int) -> Iterator[Site]:
    seeds = cache_seeds(instance, np.random.default_rng(seed))
    longer = {factor: delivery_traces(other) for factor, other in lifetimes.longer.items()} if lifetimes else {}
    for trace in delivery_traces(instance):
        site = Site(instance, trace, seeds[trace.cache], lifetimes.storable if lifetimes else None)
        for factor, others in longer.items():
            other = next(others)
            site.longer[factor] = replace(trace, expires=other.expires, offered=other.offered)
        yield site
