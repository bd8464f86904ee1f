"""Online policies on a delivery instance: replayed, played slot by slot, or only counted at many capacities."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Ints, frozen, whole_number
from ...formulations.data.limits import cores
from ...formulations.delivery import episode
from ...formulations.delivery.instance import DeliveryInstance, DeliverySolution
from ...formulations.errors import unknown
from ..packets import Grouping, grouper_for, with_packets
from .policies import POLICIES
from .replay import own_seeds, serve, stay_ends
from .trace import Trace, traces


def replay(
    instance: DeliveryInstance, policy: Any, rng: np.random.Generator, *, grouping: Grouping = "auto"
) -> DeliverySolution:
    requests = instance.requests
    ends = stay_ends(instance, delivery_traces(instance), len(requests), policy, cache_seeds(instance, rng))
    keep = frozen(requests.slot[np.minimum(ends, len(ends) - 1, out=ends)])
    del ends  # A long trace needs the memory for its packets.
    return with_packets(instance, keep, grouping)


def play(
    instance: DeliveryInstance, policy: Any, budget: Budget, rng: np.random.Generator, *, grouping: Grouping = "auto"
) -> DeliverySolution:
    # A built-in policy may serve a whole trace in compiled code, which is many times faster than an episode.
    if hasattr(policy, "_whole_run") and (keep := policy._whole_run(instance, budget, rng)) is not None:
        return with_packets(instance, keep, grouping)
    return episode.play(instance, policy, grouper_for(instance, grouping), budget, rng)


def delivery_traces(instance: DeliveryInstance) -> Iterator[Trace]:
    slot, user, item = instance.requests.columns()
    return traces(
        user, item, instance.size, instance.caches, instance.first_scored, slot=slot, expires=instance.expires
    )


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
