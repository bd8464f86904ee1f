"""The bounds of a `Coverage`, and the order in which its multipliers and searches take turns."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...formulations.coverage import Coverage, Options, gather
from ...formulations.data.arrays import Floats, starts_of
from ...formulations.placement.instance import PlacementInstance
from ...formulations.routing.instance import RoutingInstance
from ...heuristics.coverage.search import CopySearch, copy_search
from ..bracket import Bracket
from ..mip.branching import SMALL_MODEL, solve_if_small
from ..mip.milp import Milp
from ..rounds import ROUNDS
from .demand_multipliers import DemandMultipliers
from .group_multipliers import GroupMultipliers
from .groups import least_split
from .milp import placement_milp, routing_milp, terms_of
from .params import COPIES

MakeSearch = Callable[[Bracket, np.random.Generator], CopySearch]


def loose_bound(instance: PlacementInstance | RoutingInstance) -> float:
    """Each term of the objective is a share, and so at most 1."""
    if isinstance(instance, PlacementInstance):
        return float(np.mean(instance.weights.hit + instance.weights.delay))
    return instance.alpha + instance.beta


def relaxation(bracket: Bracket, rng: np.random.Generator) -> "Copies":
    milp = placement_milp if isinstance(bracket.instance, PlacementInstance) else routing_milp
    return Copies(copy_search, milp, bracket, rng)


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


class CoreSearch:
    """It starts from the LP's solution, and later from the best copies. It stays `wanted` while it gains."""

    def __init__(self, search: CopySearch, multipliers: DemandMultipliers, bracket: Bracket) -> None:
        self.search, self.multipliers, self.bracket = search, multipliers, bracket
        self.wanted = self._started = False

    def run(self, effort: int, meanwhile: Iterable[Callable[[], None]] = ()) -> None:
        """The tasks `meanwhile` run in order on a second thread, after the multipliers have been read."""
        core, width = core_of(self.multipliers), self.bracket.width()
        start = self.search.best if self._started else self.multipliers.x > COPIES.core_fraction
        thread = ThreadPoolExecutor(1)
        try:
            tasks = [thread.submit(task) for task in meanwhile]
            self.search.refine(core, start, COPIES.refine_sweeps * effort)
            for task in tasks:
                task.result()
        finally:
            thread.shutdown(cancel_futures=True)
        self._started, self.wanted = True, self.bracket.width() < (1 - ROUNDS.stall) * width


def core_of(multipliers: DemandMultipliers) -> Coverage:
    """The same copies. An option goes if its copy is far from being stored, or if a better one surely is."""
    cover, x, profit = multipliers.cover, multipliers.x, multipliers.profit
    charge, first = multipliers.capacity[cover.cache] * cover.size, cover.option_start[:-1]
    likely = (x > 0) | (profit > (1 - COPIES.core_width) * charge)
    sure = ((x == 1) & (profit > (1 + COPIES.core_width) * charge))[cover.option_copy]
    sure_before = np.cumsum(sure, dtype=np.int32) - sure
    kept = likely[cover.option_copy] & (sure_before == np.repeat(sure_before[first], np.diff(cover.option_start)))
    count = np.add.reduceat(kept, first, dtype=np.int64)
    block = Options(count, cover.option_copy[kept].astype(np.int64), cover.option_value[kept])
    options, single_copy, single_value = gather([block], merge=True)
    return cover._replace(
        linear_profit=cover.linear_profit + np.bincount(single_copy, single_value, cover.copies),
        option_start=starts_of(options.count_each),
        option_copy=options.key.astype(np.int32),
        option_value=options.value,
    )
