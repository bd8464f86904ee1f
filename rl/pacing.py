"""How a learned solver keeps to its time limit.

An episode has no solution until its last slot. So when time runs low, a learned solver keeps its contents for the
remaining slots, which the metric `undecided_slots` counts. A run without that metric repeats exactly.
"""

from collections.abc import Callable
from typing import TypeVar

from ..formulations.budget import UNDECIDED, Budget

Decision = TypeVar("Decision")


class Pacing:
    """An episode has no solution until its last slot, and stepping it takes time even if nothing is decided.

    So the networks stop for good while that time is still left. The metric `undecided_slots` counts the slots after.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget, self._began = budget, budget.elapsed()
        self._slots, self._deciding, self._undecided = 0, 0.0, 0

    def decide(self, slots_left: int, by_policy: Callable[[], Decision], at_once: Callable[[], Decision]) -> Decision:
        now = self._budget.elapsed()
        stepping = (now - self._began - self._deciding) / self._slots if self._slots else 0.0
        # At most half the limit, or one slow step early on would end a run that has time enough.
        reserve = min(slots_left * stepping, self._budget.seconds / 2)
        if self._undecided or self._budget.remaining() <= reserve:
            self._undecided += 1
            self._budget.metrics[UNDECIDED] = self._undecided
            return at_once()
        decision = by_policy()
        self._slots += 1
        self._deciding += self._budget.elapsed() - now
        return decision
