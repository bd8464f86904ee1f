"""A bound on what one cache can save, and the intervals that come nearest to it."""

from math import inf

import numpy as np

from ...formulations.budget import Budget
from ...heuristics.traces.admission import surely_fit
from ...heuristics.traces.intervals import Intervals, best_runs, expiring_chains
from ...heuristics.traces.search import CacheSearch
from . import divisible, giants, multipliers
from .large_items import solve_large_items
from .params import TraceParams
from .steps import CacheStep, step_for


class OneCache:
    """Belady's rule where it applies, and otherwise multipliers. What these leave open goes to the exact methods."""

    def __init__(self, search: CacheSearch, params: TraceParams) -> None:
        self.search, self.intervals, self._params = search, search.intervals, params
        self.most_saved = int(self.intervals.gain.sum())
        self._step: CacheStep | None = None
        self._stalls = 0  # Rounds in a row in which the search over giants gained little.

    @property
    def width(self) -> int:
        return self.most_saved - self.search.saved

    def tighten(self, effort: int, budget: Budget, enough: float = -inf) -> None:
        """The round ends as soon as `most_saved` is down to `enough`."""
        if effort == 1:
            self._start()
        if self._step and self.width:
            iterations = self._step.begin_round(effort)
            self.most_saved = min(self.most_saved, multipliers.most_saved(self._step, iterations, budget, enough))
            if self.most_saved <= enough:
                return
            self._step.round(self.search)
        # The first round is left as quick as it can be: most brackets need no more.
        if effort > 1:
            self._decide_giants(effort, budget)

    def polish(self, effort: int, rng: np.random.Generator, budget: Budget) -> None:
        if len(self.intervals.size) <= self._params.cache.most_polished:
            self.search.improve(self._params.cache.sweeps * effort, rng, budget)

    def finish(self, share: float, budget: Budget) -> None:
        """HiGHS gets this share of the time: for all items of a short trace, or else for the large ones."""
        params = self._params.cache
        least_shares = (0, *params.large) if self.width > params.narrow * self.most_saved else (0,)
        if found := solve_large_items(self.search, least_shares, params.most_exact, budget.share(share)):
            rest = self._most_saved_alone(self.intervals.take(~found.large), budget)
            self.most_saved = min(self.most_saved, found.most_saved + rest)
            self.search.admit(found.rank, found.charge)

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
            self._step = step_for(cache, chains, self._params)

    def _decide_giants(self, effort: int, budget: Budget) -> None:
        cache, params, before = self.intervals, self._params.giants, self.width
        is_due = self._stalls < params.patience and before > params.narrow * self.most_saved
        if is_due and giants.applies(cache, effort, params):
            most_saved = giants.most_saved(cache, effort, budget, params)
            if most_saved is not None:
                self.most_saved = min(self.most_saved, most_saved)
                self.search.admit(giants.dive(cache, effort, budget, params))
                self._stalls = self._stalls + 1 if before - self.width <= params.stall * before else 0

    def _most_saved_alone(self, part: Intervals, budget: Budget) -> int:
        if not len(part.size):
            return 0
        if divisible.applies(part):
            return divisible.relax(part)[0]
        step = step_for(part, expiring_chains(part), self._params)
        return multipliers.most_saved(step, self._params.cache.rest_iterations, budget)
