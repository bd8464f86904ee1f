"""The misses of many policies at many capacities, on all cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...formulations.data.arrays import Ints, whole_number
from ...formulations.data.limits import cores
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.errors import unknown
from ..replacement.loop import serve
from ..replacement.policies import POLICIES
from .online import cache_seeds, delivery_traces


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
