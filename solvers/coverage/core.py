"""Local search on the core of a `Coverage`: the options that its LP relaxation leaves in doubt."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...formulations.coverage import Coverage, Options, gather
from ...formulations.data.arrays import starts_of
from ...heuristics.coverage.search import CopySearch
from ..bracket import Bracket
from ..rounds import ROUNDS
from .demand_multipliers import DemandMultipliers
from .params import COPIES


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
