"""Online policies on a delivery instance: those that replace items, and those that decide slot by slot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import frozen
from ...formulations.delivery import episode
from ...formulations.delivery.instance import DeliveryInstance, DeliverySolution
from ..packets import Grouping, grouper_for, with_packets
from ..replacement.stays import own_seeds, stay_ends
from ..replacement.traces import Trace, traces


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
