"""The built-in heuristics that `auto` runs itself, so that it is not behind them."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..formulations.errors import Skipped
from ..heuristics.greedy import greedy
from ..heuristics.local_search import local_search
from .bracket import Bracket
from .problems import RIVALS
from .rounds import ROUNDS, is_wide


class Rivals:
    """Each starts from the same random state as `auto`, and so finds what it finds in a run of its own."""

    def __init__(self, bracket: Bracket, rng: np.random.Generator) -> None:
        self._bracket, self._rng = bracket, deepcopy(rng)

    def try_quick_ones(self) -> None:
        instance = self._bracket.instance
        if len(instance.asked) <= ROUNDS.rival_rows:
            self._try(greedy, ROUNDS.rival_share)
            for target, applies in RIVALS.get(self._bracket.problem, ()):
                if applies(instance):
                    self._try(resolve_name(f"{__package__.rpartition('.')[0]}.{target}"), ROUNDS.rival_share)

    def try_local_search(self) -> None:
        """It may take all the time that is left, which a narrow bracket is not worth."""
        if is_wide(self._bracket):
            self._try(local_search, 1)

    def _try(self, solver: Callable[..., Any], share: float) -> None:
        bracket = self._bracket
        if not bracket.done():
            with suppress(Skipped):
                bracket.offer(solver(bracket.instance, bracket.budget.share(share), deepcopy(self._rng)))
