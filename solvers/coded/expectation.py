"""The contents of caches by their expected cost under a known law, and the bound on that.

Contents must fit, and hold only items that their user has asked for. The bound takes the least expected cost over all
such contents in each slot. For separate caches that is a knapsack; where those are many, some give way to their LP
relaxation. With equal sizes, keeping the likeliest items seen so far attains the bound in every slot. Otherwise it is
attained in the long run.

With shared transmissions all contents are tried, where they are few. Else `static` stands in, marked as not proven, and
what XOR saves is a mean over drawn slots, the same for all solvers. Slots count up to the last that has a request.
"""

import numpy as np

from ...formulations.data.arrays import Ints, grouped, positions
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.score import score
from ...formulations.delivery.solution import DeliverySolution
from ...formulations.errors import Skipped
from ...formulations.law import contradicts
from ...heuristics.coded.static.expectation import Law
from ...heuristics.packets import with_packets
from .online_bound import Stays, knapsack_bound
from .shared_expectation import EveryChoice, Sampled, every_choice

# Of slots × users, and of users × items under sharing.
MOST_CELLS = 20_000_000


class DeliveryExpectation:
    """Raises `Skipped` where the law is not known to hold."""

    quick = False

    def __init__(self, instance: DeliveryInstance) -> None:
        if instance.probabilities is None or instance.expires is not None:
            raise Skipped("needs `probabilities`, and copies that never expire")
        slot, user, item = instance.requests.columns()
        self._instance, self._slots = instance, int(slot.max(initial=-1)) + 1
        cells = instance.users * max(self._slots, 0 if instance.separate else instance.items)
        if self._slots <= instance.warmup or cells > MOST_CELLS:
            raise Skipped("no slot is scored, or too many are")
        self._law = law = Law(instance)
        self._row = positions(law.user * instance.items + law.item, user * instance.items + item)
        if not self._fits_the_requests():
            raise Skipped("the requests were not drawn from `probabilities`")

        # A keep ends at the next request for its item, where that request's own takes over.
        order, start = grouped(self._row, len(law.p))
        asked = np.flatnonzero(np.diff(start))
        self._until = np.empty(len(slot), np.int64)
        self._until[order[:-1]] = slot[order[1:]]
        self._until[order[start[asked + 1] - 1]] = self._slots - 1
        # The most that any cache can hold: each item from its first request on.
        seen = self._stays(asked, slot[order[start[asked]]], np.full(len(asked), self._slots - 1))

        self._empty = float(law.p @ law.cost) * seen.slots
        self.rounding = 1e-9 * self._empty
        self.bound: float | None = None
        if instance.separate:
            self.bound = self._rounded(self._empty - knapsack_bound(law, seen))
        else:
            self._shared: EveryChoice | Sampled = every_choice(law) or Sampled(law, seen.slots)
            if isinstance(self._shared, EveryChoice):
                self.bound = self._rounded(self._shared.least_cost(seen))

    def of(self, solution: DeliverySolution) -> float:
        instance, law = self._instance, self._law
        stays = self._stays(self._row, instance.requests.slot, np.minimum(solution.keep, self._until))
        if instance.separate:
            return self._rounded(self._empty - float((law.p * law.cost)[stays.row] @ (stays.stop - stays.first)))
        # The expectation is for the best packets. What worse ones wasted counts as it came.
        best = score(instance, with_packets(instance, solution.keep)).objective
        return self._rounded(self._shared.cost(stays) + max(score(instance, solution).objective - best, 0))

    def _stays(self, row: Ints, slot: Ints, last: Ints) -> Stays:
        warmup = self._instance.warmup
        first, stop = np.maximum(slot + 1 - warmup, 0), last + 1 - warmup
        held = first < stop
        return Stays(row[held], first[held], stop[held], self._slots - warmup)

    def _rounded(self, cost: float) -> float:
        return float(cost) if cost > self.rounding else 0.0

    def _fits_the_requests(self) -> bool:
        """By how often each user asks for each item, asks for nothing, and asks for the item of the slot before."""
        law, row, (slot, user, _) = self._law, self._row, self._instance.requests.columns()
        if (row < 0).any():
            return False
        silent = self._slots - np.bincount(user, minlength=law.users)
        silence = 1 - np.bincount(law.user, law.p, law.users)
        order = grouped(user, law.users)[0]
        repeats = ((np.diff(row[order]) == 0) & (np.diff(slot[order]) == 1)).sum()
        count = np.r_[np.bincount(row, minlength=len(law.p)), silent, repeats]
        mean = np.r_[law.p, silence * (silence > 1e-9)] * self._slots
        return not contradicts(count, np.append(mean, law.p[row[slot < slot[-1]]].sum()))
