"""The relaxation of delivery where no transmission is shared, so that each cache is a problem of its own."""

import numpy as np

from ...heuristics.traces.separate import SeparateSearch
from ..bracket import Bracket
from .one_cache import OneCache, finish_all


class SeparateCaches:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, SeparateSearch(bracket, rng)
        self.caches = [OneCache(cache) for cache in self.search.caches]
        self._prove()

    def tighten(self, effort: int) -> None:
        for cache in self._open():
            if not self.bracket.budget.expired():
                cache.tighten(effort, self.bracket.budget)
        self._prove()
        self.search.offer()

    def polish(self, effort: int) -> None:
        for cache in self._open():
            cache.polish(effort, self.search.rng, self.bracket.budget)
        self.search.offer()

    def finish(self) -> None:
        finish_all(self._open(), self.bracket, self._prove)
        self.search.offer()

    def _open(self) -> list[OneCache]:
        return [cache for cache in self.caches if cache.is_open]

    def _prove(self) -> None:
        self.bracket.prove(self.bracket.empty - sum(cache.most_saved for cache in self.caches))
