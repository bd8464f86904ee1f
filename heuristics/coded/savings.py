"""What one slot of delivery costs, and what each held item saves in it.

A slot is given by the `item` and `cost` of each request, and by `holds[a, b]`: whether the user of request a holds the
item of request b. So the diagonal marks the hits.
"""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Bools, Ints
from ...formulations.delivery.instance import SHARING
from ..packets import optimal

XOR, MULTICAST, NONE = map(SHARING.index, ("xor", "multicast", "none"))


@compiled
def slot_cost(item: Ints, cost: Ints, holds: Bools, sharing: int) -> int:
    """The cost of the best transmissions. `sharing` is an index into `SHARING`."""
    total, coded = 0, False
    for a in range(len(item)):
        opens = not holds[a, a]
        for b in range(a if opens and sharing != NONE else 0):
            if not holds[b, b]:
                opens &= item[a] != item[b]
                coded |= holds[a, b] and holds[b, a]
        total += cost[a] * opens
    return _coded_cost(item, cost, holds) if coded and sharing == XOR else total


@compiled
def holding_savings(item: Ints, cost: Ints, holds: Bools, sharing: int, users: int) -> Ints:
    """`saving[a, b]`: the slot's cost if user a lacks the item of request b, less its cost if it holds it.

    It is worked out for the first `users` requests a, with all other contents as they are. An item that several users
    ask for has its saving at the first of them.
    """
    saving = np.zeros((users, len(item)), np.int64)
    actual = slot_cost(item, cost, holds, sharing)
    for b in range(len(item)):
        askers = np.flatnonzero(item == item[b])
        for a in range(users if askers[0] == b else 0):
            matters = item[a] == item[b]
            for asker in askers:
                matters |= sharing == XOR and not holds[a, a] and not holds[asker, asker] and holds[asker, a]
            if matters:
                held = holds[a, b]
                for asker in askers:
                    holds[a, asker] = not held
                other = slot_cost(item, cost, holds, sharing)
                for asker in askers:
                    holds[a, asker] = held
                saving[a, b] = other - actual if held else actual - other
    return saving


@compiled
def _coded_cost(item: Ints, cost: Ints, holds: Bools) -> int:
    missing = np.flatnonzero(~np.diag(holds))
    together = np.empty((len(missing), len(missing)), np.bool_)
    for at, a in enumerate(missing):
        for other, b in enumerate(missing):
            together[at, other] = item[a] == item[b] or (holds[a, b] and holds[b, a])
    dearest = np.zeros(len(missing), np.int64)
    for at, label in enumerate(optimal(item[missing], cost[missing], together)):
        dearest[label] = max(dearest[label], cost[missing[at]])
    return dearest.sum()
