"""A replacement policy run in every cache, and how long each requested item then stays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...formulations.data.arrays import Array, Ints
from ...formulations.instance import Instance
from ...formulations.progress import METER
from .loop import serve
from .traces import Trace, traces

NO_HISTORY = "a replacement policy replays the instance's history, and this one has none"


def own_seeds(instance: Instance, rng: np.random.Generator) -> list[int]:
    return rng.integers(2**62, size=instance.caches).tolist()


def stay_ends(instance: Instance, caches: Iterable[Trace], rows: int, policy: Any, seeds: list[int]) -> Array:
    """For each request, the row at which its item is next asked for or dropped, or else the number of rows."""
    ends = np.empty(rows, np.int32)
    with METER.replaying(rows):
        for trace in caches:
            until = np.full(len(trace.item), len(trace.item), np.int32)
            serve(trace, policy, int(instance.capacity[trace.cache]), seeds[trace.cache], until)
            ends[trace.rows] = until if isinstance(trace.rows, slice) else np.append(trace.rows, rows)[until]
    return ends


def stay_ends_of_history(instance: Instance, cache: Ints, item: Ints, policy: Any, rng: np.random.Generator) -> Array:
    caches = traces(cache, item, instance.size, instance.caches)
    return stay_ends(instance, caches, len(item), policy, own_seeds(instance, rng))
