"""Evicting by the popularity mixture alone. Nothing is trained, so it shows what learning adds in `marl`."""

import numpy as np
from numba.extending import register_jitable

from ....formulations.budget import Budget
from ....formulations.data.arrays import Array, Ints
from ....formulations.delivery.episode import DeliveryView
from .eviction import CANDIDATES, deciding
from .memory import NEIGHBOURHOOD, Memory, chance, neighbourhoods, new_memory, with_longer_caches, with_more_records


class Mixture:
    """Evicts what saves least a byte, by a mixture of fading request counts that adapts to the trace."""

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._memory: Memory | None = None
        self._records: dict[int, int] = {}
        # Numba unpacks a generator on each call, which takes longer than a decision; so it gets a state of our own.
        self._random = rng.integers(1, 2**62, 1)

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        if not view.requests:
            return {}
        users, items, records = view.setting.users, len(view.setting.size), self._records
        owners = users + neighbourhoods(users)
        memory = self._memory or new_memory(view.setting, 2 * owners, 1)
        requests = []
        for user, item in view.requests.items():
            own = records.setdefault(user * items + item, owners + len(records))
            pooled = records.setdefault((users + user // NEIGHBOURHOOD) * items + item, owners + len(records))
            requests.append((user, item, own, pooled))
            if len(view.caches[user]) == memory.held.shape[1]:
                memory = with_longer_caches(memory)
        while owners + len(records) > len(memory.seen):
            memory = with_more_records(memory)
        self._memory = memory

        drops: dict[int, list[int]] = {}
        for user, item in self._drops(memory, np.array(requests).T.copy()):
            drops.setdefault(user, []).append(item)
        return drops

    def _drops(self, memory: Memory, requests: Ints) -> list[tuple[int, int]]:
        return _decide_slot(memory, 0, requests, CANDIDATES, self._random)


@register_jitable
def _densities(memory: Memory, _: int, user: int, records: Ints) -> tuple[Array, Array]:
    scores = np.empty(len(records), np.float32)
    for at, record in enumerate(records):
        scores[at] = np.log(chance(memory, user, record)) + memory.log_density[memory.item[record]]
    return scores, np.empty((0, 0), np.float32)


_, _decide_slot = deciding(_densities)
