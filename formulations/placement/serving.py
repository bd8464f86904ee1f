"""Serving as a decision, for a variant whose rule reads `serve`. docs/placement.md says what that means."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.arrays import Floats
from ..milp.assignment import Assigned, assigned
from ..solution import Score
from .coverage import coverage
from .instance import PlacementInstance, PlacementSolution
from .score import score

if TYPE_CHECKING:
    from ..variant import Extension


class Serving:
    """`columns` are those of `serve`, and the options of `cover` in turn. Its copies are the first columns."""

    def __init__(self, instance: PlacementInstance, extension: "Extension") -> None:
        self.instance, self.columns, self._own = instance, extension.columns("serve"), ~extension.decided
        cover = self.cover = coverage(instance, every_copy=True, every_option=True)
        self._demand = cover.option_demand
        cost = extension.form.cost.astype(float)
        cost[self.columns] -= 0 if extension.replaced else cover.option_value
        self._form = replace(extension.form, cost=cost)
        self._last: tuple[Floats, Assigned | None] | None = None

    @staticmethod
    def release(model: Any) -> Any:
        """The whole model, without the rows that force the serving."""
        model.served_by_the_fastest.deactivate()
        return model

    def best(self, x: Floats) -> Assigned | None:
        """The point of a solution with its best serving, in place of that by the fastest stations."""
        last = self._last  # A solver often starts from the solution that it has just scored.
        if last is None or not np.array_equal(last[0], x):
            held = x[self.cover.option_copy] > 0
            possible = not self._form.lower[self.columns[~held]].any()
            found = assigned(self._form, self._own, x, self.columns[held], self._demand[held]) if possible else None
            last = self._last = x, found
        return last[1]

    def score(self, solution: PlacementSolution, x: Floats) -> Score:
        """By the problem's own scorer, without the rule's cost."""
        taken, station = x[self.columns] > 0, np.full(self.cover.demands, -1)
        station[self._demand[taken]] = self.cover.cache[self.cover.option_copy[taken]] % self.instance.caches
        return score(self.instance, solution, station)
