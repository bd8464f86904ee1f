"""What `lagrange` and `auto` ask of a Lagrangian relaxation, and the rounds in which they run it."""

from collections.abc import Callable, Iterator
from typing import Protocol

from ..bracket import Bracket
from .params import ROUNDS


class Relaxation(Protocol):
    def tighten(self, effort: int) -> None:
        """Improve the multipliers, prove their bound, and offer a solution rounded from them."""

    def polish(self, effort: int) -> None:
        """Search near the best solution."""

    def finish(self) -> None:
        """Solve exactly what is small enough for that."""


def is_wide(bracket: Bracket) -> bool:
    return bracket.width() > ROUNDS.narrow * _scale(bracket)


def _scale(bracket: Bracket) -> float:
    return min(abs(bracket.bound or 0), abs((bracket.bound or 0) - bracket.empty))


def efforts(bracket: Bracket, patience: int) -> Iterator[int]:
    """Doubling efforts, until the bracket closes, time is up, or the rounds stall.

    While the bracket is not yet narrow, or with a target gap, only `patience` stalled rounds in a row end the run.
    """
    effort, stalled = 1, 0
    while not bracket.done():
        before = bracket.width()
        yield effort
        least = max(ROUNDS.stall * bracket.width(), ROUNDS.stall_of_scale * _scale(bracket))
        stalled = stalled + 1 if before - bracket.width() <= least else 0
        wide = is_wide(bracket) or bracket.budget.target_gap > 0
        if effort >= ROUNDS.least_effort and stalled >= (patience if wide else 1):
            return
        effort *= 2


def run_rounds(
    relaxation: Relaxation, bracket: Bracket, rivals: Callable[[], None] = lambda: None, *, to_target: bool = True
) -> None:
    """Rounds until they stall, and then the exact finish. Above a target gap, the rest of the time goes to rounds.

    `rivals` is called after the first round. A target is often met within a few, so there it waits.
    """

    def one_round(effort: int) -> None:
        relaxation.tighten(effort)
        if not bracket.done():
            relaxation.polish(effort)

    for effort in efforts(bracket, ROUNDS.patience):
        one_round(effort)
        if effort == (2 * ROUNDS.least_effort if bracket.budget.target_gap else 1):
            rivals()
    if not bracket.done():
        relaxation.finish()
    while to_target and bracket.budget.target_gap and not bracket.done():
        one_round(effort)
