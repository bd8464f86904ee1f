"""The Lagrangian decomposition of a `Coverage` into groups of demands.

Where few items fit, the LP stores a fraction of each item everywhere, and no λ closes the gap. So the demands are split
into groups, by item or by server. Each group fills the caches in its own way, with whole copies, and pays a charge for
each. A copy earns its linear profit and all its charges. In a real solution all groups store the same copies and the
charges cancel. So for any charges, with π and ν held fixed::

    bound = empty + Σ ν · limit + Σ over groups of the most that one can earn
                  + Σ over caches of the best knapsack of earnings

Each group's term is proven by best-first branch and bound. A node is bounded by λ, with sizes and room rounded down to
a grid, which allows every set that fits. A search that is cut short counts with its highest open node, and a margin for
floating-point error is added. The search is exponential in the items that a cache holds.
"""

import heapq

import numpy as np

from ...formulations.data.arrays import Floats
from ...heuristics.coverage.state import state_of
from ..bracket import Bracket
from ..rounds import ROUNDS
from .columns import add_column, empty_columns, find_columns, move_charges
from .demand_multipliers import DemandMultipliers, packed
from .group_search import GroupSearch
from .groups import Groups
from .params import GROUPS, MULTIPLIERS


class GroupMultipliers:
    """Each group pays a charge for every copy that it uses, and the copy's cache earns the charges.

    Unlike the LP relaxation, a group cannot use half of a copy. The charges start from what the demands' multipliers
    imply, and move by a pool of good sets of copies. Only branch and bound proves anything. Where many copies fit a
    cache, no pool can stand for its contents, so the charges are not `moving`.
    """

    def __init__(
        self,
        groups: Groups,
        start: DemandMultipliers,
        bracket: Bracket,
        rng: np.random.Generator,
        *,
        moving: bool = True,
    ) -> None:
        self._moving = moving
        self.groups, self.bracket, self.rng, self._whole = groups, bracket, rng, start.cover
        cover, multiplier = groups.cover, start.demand[groups.demand]
        earned = np.maximum(cover.option_value - np.repeat(multiplier, np.diff(cover.option_start)), 0.0)
        self._charge = np.bincount(cover.option_copy, earned, cover.copies).astype(float)
        self._charge[-start.cover.copies :] = -start.profit
        # The multipliers of fetches and peer limits stay as they are.
        self._constant = start.cover.base + float(start.peer.per_byte @ start.cover.limit)
        self._linear_profit = start.profit - self._income()
        self._typical = max(float(np.abs(start.profit) @ start.x / max(start.x.sum(), 1)), 1e-200)
        self._twins, self._speed = np.bincount(groups.original), np.zeros(cover.copies)
        self._state, self._columns = state_of(cover), empty_columns(groups)
        with_demands = np.flatnonzero(np.diff(groups.demand_start))
        self._searches = [GroupSearch(groups, int(group), multiplier) for group in with_demands]
        self._move_work = GROUPS.option_work * len(cover.option_copy) + GROUPS.copy_work * cover.copies
        self._moves = self._proof_work = 0
        self._cut_short = True

    def tighten(self, effort: int) -> None:
        """Move the charges and prove their bound, in turn and with about equal work."""
        left = allowed = GROUPS.work * effort
        if self._cut_short and not self._moves:
            self._prove(min(allowed, GROUPS.most_work))
        while self._moving and left > 0 and not self.bracket.done():
            moves = max(GROUPS.least_moves, min(self._proof_work, allowed) // self._move_work)
            for _ in range(moves):
                if self.bracket.budget.expired():
                    return
                self._find_columns(GROUPS.kicks)
                self._move_charges()
            self._proof_work = self._prove(min(allowed, GROUPS.most_work))
            left -= moves * self._move_work + self._proof_work

    def finish(self) -> None:
        """Rounds may stall only because they are too short for a proof. Go on with the longest, while those gain."""
        while self._cut_short and not self.bracket.done():
            width = self.bracket.width()
            self.tighten(GROUPS.most_work // GROUPS.work)
            if self.bracket.width() > (1 - ROUNDS.stall) * width:
                return

    def _move_charges(self) -> None:
        self._moves += 1
        temperature = GROUPS.temperature * self._typical / (1 + self._moves / GROUPS.cooling_moves)
        where = self.groups.copy_start, self.groups.original, self._twins
        move_charges(self._columns, *where, self._charge, self._speed, temperature)

    def _find_columns(self, kicks: int) -> Floats:
        return find_columns(self.groups, self._state, self._columns, self._charge, kicks, self.rng)

    def _prove(self, most_work: int) -> int:
        """Branch wherever a group's bound is furthest above its best set. Returns the work done."""
        known, budget, work = self._find_columns(GROUPS.last_kicks), self.bracket.budget, 0
        if self.bracket.bound is not None and self._constant + known.sum() >= self.bracket.bound:
            self._cut_short = False
            return work
        for group, search in enumerate(self._searches):
            if budget.expired():
                return work
            work += search.restart(self._charge, known[group])
        queue = [(-search.excess(), group) for group, search in enumerate(self._searches)]
        heapq.heapify(queue)
        while queue[0][0] < 0 and work < most_work and not budget.expired():
            group = queue[0][1]
            work += self._searches[group].branch()
            heapq.heapreplace(queue, (-self._searches[group].excess(), group))
        self.bracket.prove(self._bound())
        self._cut_short = queue[0][0] < 0
        for group, search in enumerate(self._searches):
            for stored, earned in search.found:
                add_column(self._columns, group, search.copies.start, stored, self._charge, earned)
        return work

    def _bound(self) -> float:
        caches, _ = packed(self._whole, self._linear_profit + self._income(), MULTIPLIERS.knapsack_states)
        cover = self.groups.cover
        # No sum has more terms than this, nor larger ones.
        terms = max(search.terms for search in self._searches) + len(self._searches) + self._whole.copies
        magnitude = cover.option_value.sum() + np.abs(self._charge).sum() + np.abs(self._linear_profit).sum()
        margin = 2 * np.finfo(float).eps * terms * (magnitude + abs(self._constant))
        return float(self._constant + caches + sum(search.bound() for search in self._searches) + margin)

    def _income(self) -> Floats:
        """The sum of the groups' charges for each original copy."""
        copies = self._whole.copies
        return np.bincount(self.groups.original[:-copies], self._charge[:-copies], copies).astype(float)
