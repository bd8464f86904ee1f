"""A trace of 400 requests with expiry, and LRU as a policy that decides slot by slot."""

from collections import OrderedDict

import numpy as np
from cachegap.formulations import DeliveryInstance
from tiny import random_expires


def longer(seed):
    rng = np.random.default_rng(seed)
    slot, user, item = np.arange(400) // 2 * 2, np.arange(400) % 2, rng.zipf(1.3, 400) % 12
    return DeliveryInstance(
        size=rng.integers(1, 5, 12),
        capacity=[9, 4],
        requests=np.column_stack((slot, user, item)).tolist(),
        sharing="none",
        expires=slot + 4 * (random_expires(rng, slot, item) - slot) + rng.integers(0, 2, 400),
    )


class StepwiseLru:
    def __init__(self):
        self.order = {}

    def decide(self, view):
        drops = {}
        for user, item in view.requests.items():
            order, size = self.order.setdefault(user, OrderedDict()), view.setting.size
            assert (item in order) == (user not in view.missed)
            assert user not in view.renewed or item in order
            order[item] = order.pop(item, None)
            while sum(size[one] for one in order) > view.setting.capacity[user]:
                victim = item if size[item] > view.setting.capacity[user] else next(iter(order))
                drops.setdefault(user, []).append(victim)
                del order[victim]
        return drops
