"""Serving a whole trace in order, while the critic learns from the part that is past."""

import numpy as np

from ....formulations.data.arrays import Array, Ints
from ....formulations.delivery.instance import DeliveryInstance
from ....formulations.progress import METER
from .critic import ONLINE, Critic
from .eviction import empty_caches, serve
from .history import FEATURES, new_history, observe, outcomes

# The critic remembers at least so many units of each cache's requests.
REMEMBERED_UNITS = 64


def keeps(
    instance: DeliveryInstance,
    parameters: dict[str, Array],
    rng: np.random.Generator,
    *,
    adapts: bool = True,
) -> Ints:
    """The `keep` of a solution. No decision depends on a later request."""
    history, critic = new_history(instance), Critic(parameters)
    caches, count = empty_caches(instance, history, rng), len(instance.requests)
    stride = min(int(REMEMBERED_UNITS * history.unit.sum() / ONLINE.remembered) + 1, ONLINE.chunk)
    past = np.empty((min(ONLINE.remembered, count + 1), FEATURES), np.float32)
    chunks = -(-count // ONLINE.chunk)
    with METER.replaying(chunks):
        for chunk in METER.counted(chunks):
            first = chunk * ONLINE.chunk
            features = observe(history, first, stop := min(first + ONLINE.chunk, count))
            serve(caches, history, first, critic.hazards(features))
            if adapts:
                kept = np.arange(-(-first // stride), stored := -(-stop // stride))
                past[kept % len(past)] = features[kept * stride - first]
                for _ in range(ONLINE.early_updates if first < ONLINE.early_chunks * ONLINE.chunk else 1):
                    drawn = stored - _ages(min(stored, len(past)), rng)
                    critic.learn(past[drawn % len(past)], *outcomes(history, drawn * stride))
    return caches.keep


def _ages(most: int, rng: np.random.Generator) -> Ints:
    """Recent requests tell how the trace runs now, and only old ones what comes after a long time."""
    share, recent = rng.random(ONLINE.batch), int(ONLINE.recent_share * ONLINE.batch)
    least = min(ONLINE.chunk, most)
    return (
        np.concatenate((least * (most / least) ** share[:recent], most * share[recent:])).astype(np.int64).clip(1, most)
    )
