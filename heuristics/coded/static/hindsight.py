"""Fixed caches judged by the requests that came, where transmissions are shared."""

import numpy as np

from ....formulations.compiled import compiled
from ....formulations.data.arrays import Bools, Floats, Ints
from ....formulations.delivery.instance import SHARING, DeliveryInstance, Probabilities
from ..savings import holding_savings, slot_cost
from .expectation import Law, Outcomes


class Hindsight(Law):
    """A row for each user and item that it asks for. `p` counts hits: an item is held from its first request on.

    An outcome is a scored slot, as its first row of `requests` and the one after its last.
    """

    def __init__(self, instance: DeliveryInstance, user: Ints, item: Ints, row: Ints, hits: Floats) -> None:
        """`user` and `item` are the sorted pairs, and `row` has the pair of each request."""
        super().__init__(instance.replace(probabilities=Probabilities(user, item, np.full(len(user), 1 / len(user)))))
        self.p = hits
        slot, asker, _ = instance.requests.columns()
        first = np.full((self.users, len(self.kind_cost)), slot[-1])
        np.minimum.at(first, (asker, self.kind[row]), slot)
        self._requests = slot.copy(), asker.copy(), self.kind[row], self.cost[row], first, SHARING.index(self.sharing)
        starts = instance.slot_starts()
        starts = starts[starts >= instance.first_scored]
        self.slots = Outcomes(np.column_stack((starts[:-1], starts[1:])), np.ones(len(starts) - 1), True)

    def expected_cost(self, held: Bools, outcomes: Outcomes) -> tuple[float, float]:
        return _cost_or_gain(outcomes.rows, *self._requests, self.by_kind(held), -1)[0], 0.0

    def gain(self, user: int, held: Bools, outcomes: Outcomes) -> Floats:
        gain = _cost_or_gain(outcomes.rows, *self._requests, self.by_kind(held), user)[1]
        return gain[self.kind[self.rows_of(user)]]


@compiled
def _cost_or_gain(
    spans: Ints, slot: Ints, user: Ints, kind: Ints, cost: Ints, first: Ints, sharing: int, table: Bools, whose: int
) -> tuple[int, Floats]:
    """The cost of all slots if `whose` is -1, and else what holding each kind of item saves that user."""
    total, gain = 0, np.zeros(table.shape[1])
    for span in range(len(spans)):
        rows, asks = np.arange(spans[span, 0], spans[span, 1]), False
        for at in range(len(rows)):
            if user[rows[at]] == whose:
                rows[0], rows[at], asks = rows[at], rows[0], True
        if whose >= 0 and not asks:
            continue
        now, item, item_cost = slot[rows[0]], kind[rows], cost[rows]
        holds = np.empty((len(rows), len(rows)), np.bool_)
        for a in range(len(rows)):
            for b in range(len(rows)):
                holds[a, b] = table[user[rows[a]], item[b]] and first[user[rows[a]], item[b]] < now
        if asks:
            saving = holding_savings(item, item_cost, holds, sharing, 1)
            for b in range(len(rows)):
                gain[item[b]] += saving[0, b] * (first[whose, item[b]] < now)
        else:
            total += slot_cost(item, item_cost, holds, sharing)
    return total, gain
