"""The three Lagrangian relaxations, each with its rounding, behind one method."""

from typing import Protocol

import numpy as np

from ..formulations.delivery.instance import DeliveryInstance
from ..heuristics.copies.search import CopySearch
from ..heuristics.holds.coded import CodedSearch
from ..heuristics.holds.separate import SeparateSearch
from . import divisible
from .bracket import Bracket
from .demand_prices import DemandPrices
from .gap_prices import GapPrices
from .hold_prices import HoldPrices


class Relaxation(Protocol):
    def tighten(self, effort: int) -> None:
        """Improve the prices for `effort` units, prove their bound, and offer a solution rounded from them."""

    def polish(self, effort: int) -> None:
        """Search near the best solution."""


def relaxation_for(bracket: Bracket, rng: np.random.Generator) -> Relaxation:
    instance = bracket.instance
    if not isinstance(instance, DeliveryInstance):
        return Copies(bracket, rng)
    return SeparateCaches(bracket, rng) if instance.independent else SharedPackets(bracket, rng)


class Copies:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, CopySearch(bracket, rng)
        self.prices = DemandPrices(self.search.problem)
        self.coupled = self.search.problem.demands > 0 or (self.search.problem.before >= 0).any()

    def tighten(self, effort: int) -> None:
        for _ in range(8 * effort * self.coupled):
            if self.bracket.budget.expired():
                break
            self.prices.improve()
        self.bracket.prove(self.prices.bound())
        self.search.tolls.per_byte = self.prices.tolls.per_byte
        self.search.round(self.prices.x)

    def polish(self, effort: int) -> None:
        self.search.shake(4 * effort, heat=0.03)


class SeparateCaches:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, SeparateSearch(bracket, rng)
        self.most_saved = [int(cache.gain.sum()) for cache in self.search.caches]
        self.prices: dict[int, GapPrices] = {}
        self.unit = int(np.gcd.reduce(self.search.instance.item_cost))
        self._prove()
        for at, cache in enumerate(self.search.caches):
            if divisible.applies(cache):
                self.most_saved[at], rank = divisible.relax(cache)
                self.search.admit(at, rank)
            else:
                self.prices[at] = GapPrices(cache)

    def tighten(self, effort: int) -> None:
        for at, prices in self.prices.items():
            if self.search.saved[at] == self.most_saved[at] or self.bracket.budget.expired():
                continue
            if effort >= 4:
                prices.refine()
            for _ in range(30 * effort):
                if self.bracket.budget.expired():
                    break
                prices.improve(1)
            self.most_saved[at] = min(self.most_saved[at], prices.most_saved())
            self.search.admit(at, prices.rank())
        self._prove()
        self.search.offer()

    def polish(self, effort: int) -> None:
        self.search.shake(4 * effort)

    def _prove(self) -> None:
        self.bracket.prove(self.bracket.empty - sum(self.most_saved))


class SharedPackets:
    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.search = bracket, CodedSearch(bracket, rng)
        self.prices = HoldPrices(self.search.problem, self.search.price, 0.9, 3.0)

    def tighten(self, effort: int) -> None:
        for rate in np.geomspace(0.1, 0.002, 100 * effort):
            if self.bracket.budget.expired():
                break
            self.prices.improve(rate)
        self.bracket.prove(self.prices.bound())
        self.search.round(self.prices.x)

    def polish(self, effort: int) -> None:
        self.search.shake(20 * effort)
