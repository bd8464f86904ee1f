"""The best fixed set of items for each cache, in hindsight. It keeps each of them from the first request on.

It starts empty like every other solver, and fetches a stale item again when it is next asked for. Separate caches are
proven by a knapsack each, and shared transmissions where all sets can be tried.
"""

import math

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Ints, frozen
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.score import score
from ...formulations.delivery.solution import HIT, DeliverySolution
from ...heuristics.coded.static.expectation import MOST_CODED_USERS
from ...heuristics.coded.static.hindsight import Hindsight
from ...heuristics.coded.static.search import search
from ...heuristics.knapsack import knapsack
from ...heuristics.packets import MOST_EXACT_USERS, with_packets
from ..yardsticks import FIXED_BOUND, PRELOADED, PRELOADED_BOUND, ROUNDS

KNAPSACK_STATES = 2_000_000
# The search under sharing keeps a table of users × items.
MOST_CELLS = 20_000_000
SEARCH_SHARE = 0.8


def best_fixed(instance: DeliveryInstance, budget: Budget, rng: np.random.Generator) -> DeliverySolution:
    """The best unchanging contents in hindsight, against which regret is measured."""
    requests, scored = instance.requests, slice(instance.first_scored, None)
    pairs, pair = np.unique(requests.user * instance.items + requests.item, return_inverse=True)
    user, item = np.divmod(pairs, instance.items)
    last = requests.slot.max(initial=0)

    def keeping(held: Bools) -> DeliverySolution:
        return with_packets(instance, frozen(np.where(held[pair], last, requests.slot)))

    def counted(rows: Ints) -> Ints:
        return np.bincount(rows, minlength=len(pairs))

    # Whether a request hits an item that is never dropped does not depend on the other items, even under expiry.
    hits = counted(pair[scored][keeping(np.ones(len(pairs), bool)).packet[scored] == HIT])
    cost, asked = instance.item_cost[item], counted(pair[scored])
    held, most_saved = _knapsacks(instance, user, item, hits * cost)
    solution = keeping(held)
    budget.metrics[ROUNDS] = int(asked.sum())
    if instance.independent:
        empty = int(asked @ cost)
        budget.metrics[FIXED_BOUND] = empty - most_saved
        if instance.expires is None:
            loaded, most_saved = _knapsacks(instance, user, item, asked * cost)
            budget.metrics |= {PRELOADED: int(asked[~loaded] @ cost[~loaded]), PRELOADED_BOUND: empty - most_saved}
        return solution
    too_many = instance.sharing == "xor" and instance.users > MOST_CODED_USERS
    if too_many or instance.users * instance.items > MOST_CELLS:
        return solution
    budget.report(solution)
    seen = Hindsight(instance, user, item, pair, hits.astype(float))
    held, exhaustive = search(seen, seen.slots, lambda: seen.slots, budget.share(SEARCH_SHARE))
    solution = min(keeping(held), solution, key=lambda one: score(instance, one).objective)
    if exhaustive and (instance.sharing != "xor" or instance.users <= MOST_EXACT_USERS):
        budget.metrics[FIXED_BOUND] = score(instance, solution).objective
    return solution


def _knapsacks(instance: DeliveryInstance, user: Ints, item: Ints, saving: Array) -> tuple[Bools, int]:
    """The pairs that save most in each cache, and a limit on what any choice saves in all."""
    held, limit = np.zeros(len(user), bool), 0
    start = np.searchsorted(user, np.arange(instance.users + 1))
    for cache in np.flatnonzero(np.diff(start)):
        rows, capacity = slice(*start[cache : cache + 2]), int(instance.capacity[cache])
        held[rows], most = knapsack(saving[rows].astype(float), instance.size[item[rows]], capacity, KNAPSACK_STATES)
        found = int(saving[rows][held[rows]].sum())
        # Floats are exact on whole numbers of this size, and else the limit is rounded safely.
        limit += found if most == found < 2**50 else math.floor(most * (1 + 1e-9) + 1e-4)
    return held, limit
