"""The relaxation of delivery with shared transmissions."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from ...formulations.data.limits import cores
from ...formulations.delivery.instance import DeliveryInstance
from ...heuristics.coded.search import CodedSearch
from ...heuristics.traces.belady import belady
from ...heuristics.traces.separate import SeparateSearch
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from ..mip.sharing import sharing_milp
from .linking_multipliers import LinkingMultipliers
from .params import SHARED


class SharedPackets:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        assert isinstance(bracket.instance, DeliveryInstance)
        SeparateSearch(bracket, rng).greedy()
        if not bracket.done():
            bracket.offer(belady(bracket.instance, bracket.budget, rng))
        self.bracket, self.search = bracket, CodedSearch(bracket, rng)
        self.multipliers = LinkingMultipliers(self.search.shared, self.search.typical)
        # Large instances can afford few rounds, and small ones should not need many.
        self._scale = int(np.clip(SHARED.small_pairs // (len(self.search.shared.need) + 1), 1, SHARED.most_scale))
        # Counts of iterations. Where the search is slow, the bound should not have to wait for it.
        self._due, self._reported = self._scale * min(int(self.search.slowness), SHARED.iterations), 0

    def tighten(self, effort: int) -> None:
        bracket, multipliers, reported, before = self.bracket, self.multipliers, self._reported, self.bracket.bound or 0
        # One bound after another, so that it changes nothing how many iterations were done beforehand.
        while not bracket.closed() and (self._reported < len(multipliers.bounds) or self._iterate()):
            bracket.prove(multipliers.bounds[self._reported])
            self._reported += 1
        gaining = (bracket.bound or 0) - before > SHARED.fast_gain * bracket.width()
        self._due += SHARED.iterations * self._scale * (effort if gaining else 1)
        if self._reported > reported and not bracket.done():
            self.search.follow(multipliers.x, multipliers.lp.mean.per_byte)

    def polish(self, effort: int) -> None:
        """Meanwhile the other cores start on the next round's iterations."""
        searching = cores() > 1

        def iterate() -> None:
            while searching and self._iterate():
                pass

        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(iterate)
            try:
                self.search.improve(ceil(SHARED.sweeps * self._scale * effort / self.search.slowness))
            finally:
                searching = False
            job.result()
        if self.bracket.budget.expired():
            self.bracket.prove(max(self.multipliers.bounds, default=0))

    def finish(self) -> None:
        solve_if_small(self.bracket, sharing_milp)

    def _iterate(self) -> bool:
        """Improve the multipliers once, if that is due."""
        multipliers, budget = self.multipliers, self.bracket.budget
        due = len(multipliers.bounds) < self._due and not multipliers.settled() and not budget.expired()
        if due:
            multipliers.improve(budget)
        return due
