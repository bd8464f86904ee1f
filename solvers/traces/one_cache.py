"""A bound on what one cache can save, and the intervals that come nearest to it."""

from collections.abc import Callable

import numpy as np

from ...formulations.budget import Budget
from ...heuristics.traces.admission import surely_fit
from ...heuristics.traces.intervals import Intervals, best_runs, chains_of
from ...heuristics.traces.search import CacheSearch
from ..bracket import Bracket
from ..rounds import ROUNDS
from . import divisible, giants
from .large_items import solve_large_items
from .params import GIANTS, SEPARATE
from .steps import CapacityMultipliers, ExpiryMultipliers


class OneCache:
    def __init__(self, search: CacheSearch) -> None:
        self.search, self.intervals = search, search.intervals
        self.most_saved = int(self.intervals.gain.sum())
        self.multipliers: CapacityMultipliers | None = None
        self._stalls = 0  # Rounds in a row in which the search over giants gained little.

    @property
    def width(self) -> int:
        return self.most_saved - self.search.saved

    @property
    def is_open(self) -> bool:
        return self.width > 0

    def tighten(self, effort: int, budget: Budget) -> None:
        if effort == 1:
            self._start()
        if self.multipliers and self.is_open:
            if effort >= ROUNDS.least_effort:
                self.multipliers.blocks.refine()
            self.multipliers.improve(SEPARATE.iterations * effort, budget)
            self.most_saved = min(self.most_saved, self.multipliers.most_saved())
            self.multipliers.round(self.search)
        # The first round is left as quick as it can be: most brackets need no more.
        if effort > 1 and self._stalls < GIANTS.patience and self.width > GIANTS.narrow * self.most_saved:
            self._decide_giants(effort, budget)

    def polish(self, effort: int, rng: np.random.Generator, budget: Budget) -> None:
        if len(self.intervals.size) <= SEPARATE.most_polished:
            self.search.anneal(SEPARATE.sweeps * effort, rng, budget)

    def finish(self, share: float, budget: Budget) -> None:
        """HiGHS gets this share of the time."""
        wide = self.width > ROUNDS.narrow * self.most_saved
        if found := solve_large_items(self.intervals, self.search.kept, wide, budget.share(share)):
            rest = _most_saved(self.intervals.take(~found.large), budget)
            self.most_saved = min(self.most_saved, found.most_saved + rest)
            self.search.admit(found.rank, found.charge)

    def _decide_giants(self, effort: int, budget: Budget) -> None:
        cache, before = self.intervals, self.width
        if giants.applies(cache, effort) and (most_saved := giants.most_saved(cache, effort, budget)) is not None:
            self.most_saved = min(self.most_saved, most_saved)
            self.search.admit(giants.dive(cache, effort, budget))
            self._stalls = self._stalls + 1 if before - self.width <= ROUNDS.stall * before else 0

    def _start(self) -> None:
        cache, chains = self.intervals, self.search.chains
        wanted = np.ones(len(cache.size), np.bool_)
        if chains is not None:
            chosen = np.empty_like(wanted)
            best_runs(chains, cache.gain[chains.order].astype(float), chosen)
            wanted[chains.order] = chosen
            if self.most_saved < 2**53:  # Floats then add whole numbers exactly.
                self.most_saved = int(cache.gain.sum(where=wanted))
        if surely_fit(cache, wanted):
            self.search.consider(wanted)
        elif divisible.applies(cache):
            self.most_saved, rank = divisible.relax(cache)
            self.search.admit(rank)
        else:
            self.multipliers = CapacityMultipliers(cache) if chains is None else ExpiryMultipliers(cache, chains)


def finish_all(caches: list[OneCache], bracket: Bracket, prove: Callable[[], None]) -> None:
    for done, cache in enumerate(caches):
        if not bracket.done():
            cache.finish(0.9 / (len(caches) - done), bracket.budget)
            prove()


def _most_saved(cache: Intervals, budget: Budget) -> int:
    if not len(cache.size):
        return 0
    if divisible.applies(cache):
        return divisible.relax(cache)[0]
    multipliers = ExpiryMultipliers(cache, chains_of(cache)) if len(cache.expires) else CapacityMultipliers(cache)
    multipliers.improve(SEPARATE.rest_iterations, budget)
    return multipliers.most_saved()
