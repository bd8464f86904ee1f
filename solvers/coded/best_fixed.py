"""The best fixed set of items for each cache, in hindsight. docs/reference/solvers.md has the rules."""

import math

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Floats, Ints, frozen
from ...formulations.delivery.instance import HIT, SHARING, DeliveryInstance, DeliverySolution, Probabilities
from ...formulations.delivery.score import score
from ...formulations.milp.standard_form import ROUNDING
from ...heuristics.coded.request_law import MOST_CODED_USERS, Law, Outcomes
from ...heuristics.coded.savings import holding_savings, slot_cost
from ...heuristics.coded.static import FixedSearch
from ...heuristics.knapsack import knapsack
from ...heuristics.packets import MOST_EXACT_USERS, with_packets
from ..yardsticks import FIXED_BOUND, PRELOADED, PRELOADED_BOUND, ROUNDS
from .params import DEFAULT, CodedParams


def best_fixed(
    instance: DeliveryInstance, budget: Budget, rng: np.random.Generator, *, params: CodedParams = DEFAULT
) -> DeliverySolution:
    """The best unchanging contents in hindsight, against which regret is measured."""
    requests, scored = instance.requests, instance.reads(instance.first_scored)
    pairs, pair = np.unique(requests.user * instance.items + requests.item, return_inverse=True)
    user, item = np.divmod(pairs, instance.items)
    last, states = requests.slot.max(initial=0), params.best_fixed.knapsack_states

    def keeping(held: Bools) -> DeliverySolution:
        return with_packets(instance, frozen(np.where(held[pair], last, requests.slot)))

    def total(cost: Array) -> Array:
        by_pair = np.zeros(len(pairs), cost.dtype)
        np.add.at(by_pair, pair[scored], cost)
        return by_pair

    # Whether a request hits an item that is never dropped does not depend on the other items, even under expiry.
    hits, cost = keeping(np.ones(len(pairs), bool)).packet[scored] == HIT, instance.cost_of(scored)
    held, most_saved = _knapsacks(instance, user, item, total(cost * hits), states)
    solution, asked = keeping(held), total(cost)
    budget.metrics[ROUNDS] = len(cost)
    if instance.independent:
        budget.metrics[FIXED_BOUND] = max(asked.sum().item() - most_saved, 0)
        if instance.expires is None:
            loaded, most_saved = _knapsacks(instance, user, item, asked, states)
            budget.metrics[PRELOADED] = asked[~loaded].sum().item()
            budget.metrics[PRELOADED_BOUND] = max(asked.sum().item() - most_saved, 0)
        return solution
    too_many = instance.sharing == "xor" and instance.users > MOST_CODED_USERS
    if too_many or instance.users * instance.items > params.best_fixed.most_cells:
        return solution
    budget.report(solution)
    seen = Hindsight(instance, user, item, pair, total(hits.astype(float)))
    search = FixedSearch(seen, seen.slots, params.search.static)
    held, exhaustive = search.best(lambda: seen.slots, budget.share(params.best_fixed.time_share))
    solution = min(keeping(held), solution, key=lambda one: score(instance, one).objective)
    if exhaustive and (instance.sharing != "xor" or instance.users <= MOST_EXACT_USERS):
        budget.metrics[FIXED_BOUND] = score(instance, solution).objective
    return solution


def _knapsacks(instance: DeliveryInstance, user: Ints, item: Ints, saving: Array, states: int) -> tuple[Bools, float]:
    """The pairs that save most in each cache, and a limit on what any choice saves in all."""
    held = np.zeros(len(user), bool)
    limit: float = 0
    start = np.searchsorted(user, np.arange(instance.users + 1))
    for cache in np.flatnonzero(np.diff(start)):
        rows, capacity = slice(*start[cache : cache + 2]), int(instance.capacity[cache])
        held[rows], most = knapsack(saving[rows].astype(float), instance.size[item[rows]], capacity, states)
        found = saving[rows][held[rows]].sum().item()
        if instance.has_whole_costs:  # Floats are exact on whole numbers of this size. Else it is rounded safely.
            limit += found if most == found < 2**50 else math.floor(most * (1 + 1e-9) + 1e-4)
        else:
            limit += most * (1 + ROUNDING)
    return held, limit


class Hindsight(Law):
    """The requests that came, in the place of a law: a row for each user and item that it asks for.

    `p` counts hits, where an item is held from its first request on. An outcome is a scored slot, as its first row of
    `requests` and the one after its last.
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
