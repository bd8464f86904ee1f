"""One cache's largest items solved exactly. They are what a relaxation gets wrong, since it may keep parts of them.

What they can save alone, plus the bound for the others alone, limits what all can save together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Ints
from ...formulations.errors import Infeasible, Skipped
from ...formulations.instance import Instance
from ...formulations.milp.standard_form import Row, StandardForm
from ...formulations.milp.terms import check_terms
from ...formulations.problem import Problem
from ...formulations.solution import Solution
from ...heuristics.traces.admission import by_area, typical_cutoff
from ...heuristics.traces.intervals import Chains, Intervals, drop_stale, expiring_chains
from ...heuristics.traces.search import CacheSearch
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from ..mip.milp import Milp

TERMS_AN_INTERVAL = 10  # What a variable counts for in the size of a model, beside its terms.


class Found(NamedTuple):
    """`most_saved` holds for the `large` intervals, were they alone in the cache. The rest is for `admit`."""

    large: Bools
    most_saved: int
    rank: Array
    charge: Array


def solve_large_items(search: CacheSearch, least_shares: Sequence[float], most: int, budget: Budget) -> Found | None:
    """The items above the first of these shares of the cache that leaves few enough intervals for HiGHS."""
    cache = search.intervals
    for share in least_shares:
        large = cache.size >= share * cache.capacity
        if not 0 < np.count_nonzero(large) <= most:
            continue
        packing = Packing(cache.take(large))
        bracket = packing.bracket(budget)
        bracket.offer(Kept(search.kept[large]))
        if solve_if_small(bracket, packing.milp) and bracket.bound is not None:
            rank = by_area(cache)
            rank[large] = np.where(bracket.solution.kept, 0, 2 * rank.max())
            return Found(large, int(bracket.empty - bracket.bound), rank, rank / typical_cutoff(cache))
    return None


class StandIn(Instance):
    """It stands in for an instance, since `Packing` has the data."""


@dataclass(frozen=True)
class Kept(Solution):
    kept: Bools


class Packing:
    """Choosing among intervals as a problem of its own: lose the least gain. Each gain is whatever it was given."""

    def __init__(self, intervals: Intervals) -> None:
        self._intervals, self._chains = intervals, expiring_chains(intervals)
        # Loads change only at these positions, so the steps between two of them count as one.
        self._used = np.union1d(intervals.begin, intervals.end)
        self._begin, self._end = np.searchsorted(self._used, (intervals.begin, intervals.end))

    def bracket(self, budget: Budget) -> Bracket:
        def no_model(*_: Any) -> Any:
            raise Skipped("it has only its MILP")

        problem = Problem(
            name="intervals",
            maximise=False,
            integral=True,
            instance=StandIn,
            solution=Kept,
            score=lambda _, solution: self.lost(solution.kept),
            empty=lambda _: Kept(np.zeros(len(self._begin), np.bool_)),
            build_model=no_model,
            extract=no_model,
        )
        return Bracket(StandIn(size=np.ones(len(self._begin), int), capacity=np.zeros(1, int)), budget, problem)

    def lost(self, kept: Bools) -> int:
        """The gain of the intervals that are not kept. Raises `Infeasible` if the others overflow or go stale."""
        fresh = kept.copy()
        if self._chains is not None:
            drop_stale(self._chains, fresh)
        if (fresh != kept).any() or self._in_each_step(self._intervals.size * kept).max() > self._intervals.capacity:
            raise Infeasible("the intervals do not fit, or outlast their copy")
        return int(self._intervals.gain.sum(where=~kept))

    def milp(self, _: Instance, most_terms: int) -> Milp:
        size, gain, capacity = self._intervals.size, self._intervals.gain, self._intervals.capacity
        tight = np.flatnonzero(self._in_each_step(size) > capacity)
        terms = TERMS_AN_INTERVAL * len(size) + int(self._in_each_step(np.ones_like(size))[tight].sum())
        check_terms(terms, most_terms)
        spanning = (np.flatnonzero((self._begin <= step) & (step < self._end)) for step in tight)
        rows = [Row(columns.tolist(), size[columns].tolist(), capacity) for columns in spanning]
        for row in _expiry_rows(self._chains) if self._chains is not None else ():
            check_terms(terms := terms + len(row.columns), most_terms)
            rows.append(row)
        form = StandardForm.of_unit_columns(-gain, np.ones(len(gain), np.bool_), offset=int(gain.sum())).with_rows(rows)
        return Milp(form, lambda x: Kept(x > 0.5), lambda solution: solution.kept.astype(float), list)

    def _in_each_step(self, amount: Ints) -> Ints:
        change = np.zeros(len(self._used), np.int64)
        np.add.at(change, self._begin, amount)
        np.subtract.at(change, self._end, amount)
        return change.cumsum()


def _expiry_rows(chains: Chains) -> Iterator[Row]:
    """No run of kept intervals reaches the first one for which its copy is stale."""
    order, stale = chains.order.tolist(), chains.stale.tolist()
    for first, stop in zip(chains.start[:-1].tolist(), chains.start[1:].tolist(), strict=True):
        furthest = first  # Where the copy goes stale that lasts longest, of those fetched so far.
        for place in range(first, stop):
            furthest = max(furthest, stale[place])
            if furthest < stop:
                run = order[place : furthest + 1]
                yield Row(run, [1] * len(run), len(run) - 1)
            if stale[place] < furthest:  # An earlier copy lasts longer, but only if the interval before is kept.
                run = order[place : stale[place] + 1]
                yield Row([order[place - 1], *run], [-1] + [1] * len(run), len(run) - 1)
