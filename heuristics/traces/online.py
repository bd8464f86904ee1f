"""Online policies on a delivery instance: replayed, played slot by slot, or only counted at many capacities."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Ints, frozen, number, whole_number
from ...formulations.data.limits import cores
from ...formulations.delivery import episode
from ...formulations.delivery.instance import DeliveryInstance, DeliverySolution
from ...formulations.errors import InputError, unknown
from ..packets import Grouping, grouper_for, with_packets
from .policies import POLICIES
from .replay import own_seeds, serve, stay_ends
from .trace import Trace, fields_of, traces


def replay(
    instance: DeliveryInstance,
    policy: Any,
    rng: np.random.Generator,
    *,
    grouping: Grouping = "auto",
    probability: float = 1.0,
    min_uses: int = 1,
) -> DeliverySolution:
    requests, seeds = instance.requests, cache_seeds(instance, rng)
    caches = delivery_traces(instance, offered_rows(instance, rng, probability, min_uses))
    ends = stay_ends(instance, caches, len(requests), policy, seeds)
    keep = frozen(requests.slot[np.minimum(ends, len(ends) - 1, out=ends)])
    del ends  # A long trace needs the memory for its packets.
    return with_packets(instance, keep, grouping)


def play(
    instance: DeliveryInstance,
    policy: Any,
    budget: Budget,
    rng: np.random.Generator,
    *,
    grouping: Grouping = "auto",
    probability: float = 1.0,
    min_uses: int = 1,
) -> DeliverySolution:
    offered = offered_rows(instance, rng, probability, min_uses)
    # A built-in policy may serve a whole trace in compiled code, which is many times faster than an episode.
    if hasattr(policy, "_whole_run") and (keep := policy._whole_run(instance, offered, budget, rng)) is not None:
        return with_packets(instance, keep, grouping)
    return episode.play(instance, policy, grouper_for(instance, grouping), budget, rng, offered)


def check_admission(probability: float, min_uses: int) -> None:
    whole_number("min_uses", min_uses, 1)
    if number("probability", probability) > 1:
        raise InputError(f"probability must be from 0 to 1, not {probability}")


def offered_rows(
    instance: DeliveryInstance, rng: np.random.Generator, probability: float, min_uses: int
) -> Bools | None:
    """Whether each request's item is offered to the policy if it is not held, or None if all are.

    It is from its `min_uses`-th request at that cache on, each time with this `probability`, if it may be stored.
    """
    check_admission(probability, min_uses)
    slot, user, item = instance.requests.columns()
    if probability == 1 and min_uses == 1:
        return instance.storable
    offered = rng.random(len(slot)) < probability
    for trace in traces(user, item, instance.size, instance.caches) if min_uses > 1 else ():
        offered[trace.rows] &= _uses(trace.item, trace.items) >= min_uses
    return offered if instance.storable is None else offered & instance.storable


@compiled
def _uses(item: Array, items: int) -> Array:
    uses, so_far = np.empty(len(item), np.int32), np.zeros(items, np.int32)
    for at in range(len(item)):
        so_far[item[at]] += 1
        uses[at] = so_far[item[at]]
    return uses


def delivery_traces(instance: DeliveryInstance, offered: Bools | None = None) -> Iterator[Trace]:
    """By default, all that may be stored is `offered`."""
    (slot, user, item), offered = instance.requests.columns(), instance.storable if offered is None else offered
    for trace in traces(user, item, instance.size, instance.caches, instance.first_scored):
        own = None if offered is None else frozen(offered[trace.rows])
        yield replace(trace, offered=own, **fields_of(instance, trace.rows, slot[trace.rows]))


def cache_seeds(instance: DeliveryInstance, rng: np.random.Generator) -> list[int]:
    """Caches on separate links share one seed, so that each does what it would do in a run of its own."""
    return [int(rng.integers(2**62))] * instance.caches if instance.sharing == "none" else own_seeds(instance, rng)


class MissCounts(NamedTuple):
    """Both are indexed by policy, capacity and cache."""

    misses: Ints
    missed_bytes: Ints


def count_misses(
    instance: DeliveryInstance,
    policies: Sequence[Any],
    capacities: Sequence[int],
    *,
    seed: int = 0,
    threads: int | None = None,
) -> MissCounts:
    """Replay each policy with each capacity in every cache, and count what is missed after the warm-up.

    A policy is a name in `POLICIES` or a `ReplacementPolicy`. Transmissions are not grouped.
    """
    for name in policies:
        if isinstance(name, str) and name not in POLICIES:
            raise unknown("replacement policy", name, POLICIES)
    chosen = [POLICIES[policy] if isinstance(policy, str) else policy for policy in policies]
    sizes = [whole_number("a capacity", capacity, 0) for capacity in capacities]
    seeds = cache_seeds(instance, np.random.default_rng(seed))
    caches = list(delivery_traces(instance))
    with ThreadPoolExecutor(threads or cores()) as pool:
        runs = product(chosen, sizes, caches)
        counts = list(pool.map(lambda run: serve(run[2], run[0], run[1], seeds[run[2].cache]), runs))
    table = np.array(counts, np.int64).reshape(len(chosen), len(sizes), len(caches), 2)
    return MissCounts(table[..., 0], table[..., 1])
