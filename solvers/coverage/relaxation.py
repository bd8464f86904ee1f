"""The relaxation of a `Coverage`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...formulations.data.arrays import Floats
from ...heuristics.coverage.search import CopySearch
from ..bracket import Bracket
from ..mip.branching import SMALL_MODEL, solve_if_small
from ..mip.milp import Milp
from ..rounds import ROUNDS
from .core import CoreSearch
from .demand_multipliers import DemandMultipliers
from .group_multipliers import GroupMultipliers
from .groups import least_split
from .milp import terms_of
from .params import COPIES

MakeSearch = Callable[[Bracket, np.random.Generator], CopySearch]


class Copies:
    def __init__(
        self, copy_search: MakeSearch, milp: Callable[[Any, int], Milp], bracket: Bracket, rng: np.random.Generator
    ) -> None:
        self.bracket, self.search, self._milp = bracket, copy_search(bracket, rng), milp
        self.multipliers = DemandMultipliers(self.search.cover)
        self._settled = self._stalled = self._split = False
        self._core_search = CoreSearch(self.search, self.multipliers, bracket)
        self._groups: GroupMultipliers | None = None

    def tighten(self, effort: int) -> None:
        cover = self.search.cover
        if not cover.demands and (cover.before < 0).all():
            # Nothing joins the caches, so their knapsacks are the problem itself.
            bound, chosen = self.multipliers.bound(min(COPIES.exact_states * effort**3, COPIES.most_states))
            self.bracket.prove(bound)
            self.search.round(chosen.astype(float))
            return
        if self._groups:
            width = self.bracket.width()
            self._groups.tighten(effort)
            if self.bracket.width() > (1 - ROUNDS.stall) * width and terms_of(cover) <= SMALL_MODEL:
                self._groups = None  # The time is better left to HiGHS.
        if self._settled:
            if self._core_search.wanted and not self.bracket.done():
                self._core_search.run(effort)
            return
        improvements = [self._improve] * (COPIES.improvements * effort)
        if self._core_search.wanted:
            self._core_search.run(effort, meanwhile=improvements)
        else:
            for improve in improvements:
                improve()
        width = self.bracket.width()
        self.bracket.prove(self.multipliers.bound()[0])
        self._stalled = effort >= ROUNDS.least_effort and (1 - ROUNDS.stall) * width < self.bracket.width()
        self._settled = self._stalled and self.bracket.width() < width
        self.search.peer.per_byte = self.multipliers.peer.per_byte
        self.search.round(self.multipliers.x)

    def polish(self, effort: int) -> None:
        cover = self.search.cover
        if effort == ROUNDS.least_effort and self._wider_than(COPIES.greedy_gap):
            self.search.greedy()
        self.search.improve(COPIES.sweeps * effort, COPIES.temperature)
        if self._stalled and not self._split and self._wider_than(COPIES.group_gap):
            self._split_demands()
        # A wide bracket suggests that the relaxation's solution was a poor guide, so search further from it.
        if effort < ROUNDS.least_effort or not self._wider_than(COPIES.restart_gap) or self.bracket.done():
            return
        if cover.limited or (cover.before >= 0).any():
            if self._settled:
                self.search.improve(COPIES.restart_sweeps * effort, COPIES.restart_temperature)
        elif self._few_copies():
            self.search.perturb((COPIES.sweeps_beside_groups if self._groups else COPIES.perturb_sweeps) * effort)
        else:
            self._core_search.wanted = cover.demands > 0

    def finish(self) -> None:
        if self._groups:
            self._groups.finish()
        # Asked here too, since building the model would first work out a large instance's options again.
        if terms_of(self.search.cover) <= SMALL_MODEL:
            solve_if_small(self.bracket, self._milp)

    def _improve(self) -> None:
        if not self.bracket.budget.expired():
            self.multipliers.improve()

    def _few_copies(self) -> bool:
        return int(self.search.best.sum()) <= COPIES.few_copies * len(self.search.cover.capacity)

    def _split_demands(self) -> None:
        """A model that HiGHS soon solves is left to it."""
        self._split = True
        if terms_of(self.search.cover) <= COPIES.least_split or self.bracket.done():
            return
        if groups := least_split(self.multipliers.charged, self.bracket.instance.caches):
            self._groups = GroupMultipliers(
                groups, self.multipliers, self.bracket, self.search.rng, moving=self._few_copies()
            )
            self._settled = True

    def _wider_than(self, gap: float) -> bool:
        return self.bracket.width() > gap * abs(self.bracket.objective - self.bracket.empty)


def round_copies(bracket: Bracket, rng: np.random.Generator, milp: Milp, x: Floats) -> None:
    search = bracket.problem.search and bracket.problem.search(bracket, rng)
    assert isinstance(search, CopySearch)
    search.round(x[: search.cover.copies])
