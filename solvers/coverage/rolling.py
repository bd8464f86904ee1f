"""The online optimizer for placement: each slot solved on its smoothed forecast."""

import numpy as np
from scipy.optimize import nnls

from ...formulations.budget import NO_LIMIT, Budget
from ...formulations.data.arrays import Floats, whole_number
from ...formulations.data.tables import Contents
from ...formulations.errors import InputError
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import PlacementInstance
from ..bracket import Bracket
from ..rounds import own_rounds
from .smoothing import Smoother

# Rewards are exact, so weights that miss one by more than this have changed.
MISFIT = 1e-7


class Rolling:
    """Solves each slot on its smoothed forecast; hidden weights are fitted to past rewards.

    It looks at one slot only, so it pays for a fetch only if that slot repays it. With `horizon`, it takes the
    forecast to last that many slots, or as many as are left. `smoothing` is the weight that the past keeps in the
    running means with which the forecast is mixed; with 0 the forecast is taken as it is. Each slot gets one round of
    `auto`, and further ones within its share of the time limit.
    """

    def __init__(self, *, horizon: int = 1, smoothing: float = 0.3) -> None:
        if not 0 <= smoothing <= 1:
            raise InputError(f"smoothing must be from 0 to 1, not {smoothing}")
        self._smoothing = smoothing
        self._horizon = whole_number("horizon", horizon, 1)
        self._last: PlacementInstance | None = None
        self._weights = np.full(3, 1 / 3)
        self._evidence: list[tuple[Floats, float]] = []

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng

    def decide(self, view: PlacementView) -> Contents:
        expected, left = view.expected, view.slots - view.slot
        changes: dict[str, object] = {"fetch_cost": expected.fetch_cost / min(self._horizon, left)}
        if self._smoothing:
            if view.slot == 0:
                self._smoother = Smoother(self._smoothing, expected)
            changes["demand"] = self._smoother.smoothed(view)
        if expected.hidden_weights:
            self._learn(view)
            changes["weights"] = [self._weights.tolist()]
        self._last = expected
        return self._solved(expected.replace(**changes), self._budget.share(0.9 / left))

    def _solved(self, slot: PlacementInstance, budget: Budget) -> Contents:
        """The first round is never cut short: without it, this would be the solver `popular` under another name."""
        seconds, budget.seconds = budget.seconds, NO_LIMIT
        bracket = Bracket(slot, budget)
        for _ in own_rounds(bracket, self._rng):
            budget.seconds = seconds
        return bracket.solution.contents

    def _learn(self, view: PlacementView) -> None:
        """Fit the weights to the longest run of recent rewards that one set of weights explains."""
        if self._last is None:
            return
        self._evidence.append(view.evidence(self._last))
        while True:
            seen, rewards = map(np.array, zip(*self._evidence, strict=True))
            # A faint pull towards the last weights settles what the rewards leave open.
            weights, _ = nnls(np.vstack((seen, 1e-8 * np.eye(3))), np.concatenate((rewards, 1e-8 * self._weights)))
            if len(rewards) == 1 or np.abs(seen @ weights - rewards).max() <= MISFIT * np.abs(rewards).max():
                break
            del self._evidence[0]
        self._weights = weights
