"""The bound for one cache: multipliers on its bytes over time.

Keeping an item from one request to the next is a retention interval, which saves one miss or its bytes. The capacity at
each step has a multiplier μ, and an interval's charge is its size times the μ that it spans::

    saved ≤ Σ over intervals of max(0, gain − charge) + capacity · Σ μ

Under expiry, a run of hits lives on the copy that was fetched at its start. The most that an item can earn is then a
longest path over its fetches, whose value replaces the first sum.
"""

from concurrent.futures import ThreadPoolExecutor
from math import floor

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Floats
from ...formulations.data.limits import cores
from ...heuristics.traces.admission import by_area, typical_cutoff
from ...heuristics.traces.intervals import Chains, Intervals, best_runs
from ...heuristics.traces.search import CacheSearch
from .multipliers import Blocks, charges, paid_between, spread
from .params import FOLLOW, SEPARATE


class CapacityMultipliers:
    """Primal-dual iterations on the LP relaxation, in which a share of each interval is kept."""

    def __init__(self, intervals: Intervals) -> None:
        self.intervals = intervals
        shift = (len(intervals.rows) // SEPARATE.first_blocks).bit_length()
        blocks, cutoff = (len(intervals.rows) >> shift) + 1, typical_cutoff(intervals)
        self.blocks = Blocks(shift, np.full(blocks, float(intervals.capacity)), np.full(blocks, 1 / cutoff))
        self._share = (by_area(intervals) < cutoff).astype(np.float32)
        self._most_saved = float(intervals.gain.sum())
        self._load = np.empty(0)

    def improve(self, iterations: int, budget: Budget) -> None:
        while iterations and not budget.expired():
            worth = self.blocks.worth()
            self._most_saved = min(self._most_saved, worth + self._step())
            iterations -= 1
            if iterations > 1 and len(self._share) > SEPARATE.least_part and not len(self.intervals.expires):
                self._steps_at_the_margin(steps := min(iterations - 1, SEPARATE.marginal_steps), budget)
                iterations -= steps

    def most_saved(self) -> int:
        """A limit on what any solution saves, with room for the rounding error of each term."""
        terms = len(self._share) + len(self.blocks.multiplier) + 100
        return floor(self._most_saved * (1 + 8 * terms * np.finfo(float).eps))

    def round(self, search: CacheSearch) -> None:
        """First come the intervals that are cheap at these multipliers and kept by the relaxation."""
        rank = self._unit_charges()
        rank *= 4 - 3 * self._share
        search.admit(rank)

    def _step(self) -> float:
        """Move the shares and the multipliers. Returns the most that intervals could earn at the old multipliers."""
        return self._move(self.intervals, self._share)

    def _steps_at_the_margin(self, steps: int, budget: Budget) -> None:
        """Most intervals pay, or fail to, by far. These steps leave them as they are, and so prove no bound."""
        charge = self._unit_charges()
        near = np.flatnonzero(
            (charge * SEPARATE.margin > 1) & (charge < SEPARATE.margin) | (self._share != (charge < 1))
        )
        intervals, share = self.intervals.take(near), self._share[near]
        for _ in range(steps if len(near) else 0):
            if not budget.expired():
                self._move(intervals, share)
        self._share[near] = share

    def _move(self, intervals: Intervals, share: Array) -> float:
        shift, paid, count = self.blocks.shift, self.blocks.paid(), len(share)
        anew = len(self._load) != len(self.blocks.multiplier)

        def move(part: slice) -> tuple[float, Floats]:
            changes = np.zeros((2, len(paid)))
            return _move_shares(intervals.take(part), shift, paid, share[part], anew, *changes), changes

        # The parts go by the instance alone, so that the sums are the same on any number of cores.
        length = max(SEPARATE.least_part, count // SEPARATE.most_parts + 1)
        parts = [slice(first, first + length) for first in range(0, count, length)]
        with ThreadPoolExecutor(cores() if parts[1:] else 1) as threads:
            surpluses, changes = zip(*(threads.map if parts[1:] else map)(move, parts), strict=True)
        added, undecided = np.cumsum(sum(changes), axis=1)[:, :-1]
        self._load = added if anew else self._load + added
        self.blocks.move(self._load, undecided, 1 / SEPARATE.share_rate)
        return sum(surpluses)

    def _unit_charges(self) -> Array:
        charge, (_, _, begin, end, size, gain, _) = np.empty_like(self._share), self.intervals
        charges(begin, end, size, self.blocks.shift, self.blocks.paid(), charge)
        return np.divide(charge, gain, out=charge, where=gain > 1, casting="unsafe")


class ExpiryMultipliers(CapacityMultipliers):
    """Under expiry an item's intervals are chosen together, and the shares follow those choices."""

    def __init__(self, intervals: Intervals, chains: Chains) -> None:
        super().__init__(intervals.take(chains.order))
        self._chains = chains

    def round(self, search: CacheSearch) -> None:
        charge, share = np.empty_like(self._share), np.empty_like(self._share)
        charge[self._chains.order], share[self._chains.order] = self._unit_charges(), self._share
        rank = charge * (4 - 3 * share)
        charge *= 1 + FOLLOW.lean * (1 - 2 * share)
        search.admit(rank, charge)

    def _step(self) -> float:
        blocks, (_, _, begin, end, size, gain, _) = self.blocks, self.intervals
        profit, chosen = np.empty(len(size)), np.empty(len(size), np.bool_)
        charges(begin, end, size, blocks.shift, blocks.paid(), profit)
        surplus = best_runs(self._chains, np.subtract(gain, profit, out=profit), chosen)
        blocks.follow((begin, end, size), chosen, self._share)
        return surplus


@compiled
def _move_shares(
    intervals: Intervals, shift: int, paid: Floats, share: Array, anew: bool, added: Floats, undecided: Floats
) -> float:
    """Move the shares towards the intervals that pay at these multipliers, and return the total surplus of those.

    The running sums of `added` become what each block's mean load gains, or with `anew` all of it. Those of
    `undecided` become the bytes in the block whose share is still moving.
    """
    surplus = 0.0
    for at in range(len(share)):
        begin, end, size, gain = intervals.begin[at], intervals.end[at], intervals.size[at], intervals.gain[at]
        cost, before = size * paid_between(paid, shift, begin, end), share[at]
        surplus += max(gain - cost, 0.0)
        if before != (cost < gain):
            share[at] = min(max(before + SEPARATE.share_rate * (gain - cost) / (gain + cost), 0.0), 1.0)
            undecided[begin >> shift] += size
            undecided[(end >> shift) + 1] -= size
        elif not anew:
            continue
        spread(added, shift, begin, end, (share[at] - (0.0 if anew else before)) * size)
    return surplus
