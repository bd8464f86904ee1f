"""The relaxation of a variant whose problem is a `Coverage`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.errors import NO_SOLUTION, Infeasible
from ...formulations.milp.standard_form import StandardForm
from ...formulations.solution import Solution
from ...formulations.variant import Extension
from ...heuristics.coverage.fill import first_fit
from ...heuristics.coverage.filling import repack_all
from ...heuristics.coverage.state import state_of
from ..bracket import Bracket
from .neighbourhoods import Neighbourhoods
from .rule_multipliers import RuleMultipliers


class Extended(NamedTuple):
    """A coverage with every copy, and the variant's column for each copy, option and fetch, or -1 where it has none."""

    cover: Coverage
    columns: Ints
    solution_of: Callable[[Bools], Solution]


@dataclass(frozen=True)
class RoundParams:
    """A round of effort 1 takes `steps` steps of the multipliers, and `searches` searches by HiGHS.

    The bound is worked out at every `bound_every` steps. A dive of `dive_steps` pushes the copies to 0 or 1, at the end
    by the share `push` of their price. Up to `repairs` searches make a rounded solution keep the rule.
    """

    steps: int = 60
    searches: int = 4
    bound_every: int = 10
    dive_steps: int = 200
    push: float = 0.3
    repairs: int = 10


PARAMS = RoundParams()


class ExtendedCopies:
    def __init__(self, extended: Extended, bracket: Bracket, rng: np.random.Generator) -> None:
        self.bracket, self.cover, self._solution_of = bracket, extended.cover, extended.solution_of
        extension = bracket.problem.extension
        self.multipliers = RuleMultipliers(self.cover, _over_the_coverage(extension, extended))
        self.neighbourhoods = Neighbourhoods(self.multipliers, rng)
        self._point: Floats | None = None
        if bracket.solution is not None:
            x = extension.point(bracket.solution)
            self._point = self.neighbourhoods.point(
                x[extended.columns[: self.cover.copies]] > 0.5, x[~extension.decided]
            )

    def tighten(self, effort: int) -> None:
        multipliers, search = self.multipliers, self.neighbourhoods
        for step in range(PARAMS.steps * effort):
            if self.bracket.done():
                return
            multipliers.improve()
            if step % PARAMS.bound_every == 0:
                if (bound := multipliers.bound()) < search.worst_objective:
                    raise Infeasible(NO_SOLUTION)
                self.bracket.prove(bound)
        # Repacking fills the caches but may break many rows. A dive keeps to the rows, and leaves room unused.
        state = state_of(charged := multipliers.demands.cover, self._rounded(multipliers))
        repack_all(charged, state)
        starts = [search.point(stored, multipliers.x[multipliers.own]) for stored in (state.stored, self._dive())]
        point = max(starts, key=search.merit)
        if self._point is not None and search.merit(point) <= search.merit(self._point):
            point = self._point
        for _ in range(PARAMS.repairs):
            if search.is_feasible(point) or self.bracket.done():
                break
            point = search.search(point, self.bracket.budget)
        self._offer(point)

    def polish(self, effort: int) -> None:
        for _ in range(PARAMS.searches * effort):
            if self._point is None or self.bracket.done():
                return
            self._offer(self.neighbourhoods.search(self._point, self.bracket.budget))

    def finish(self) -> None:
        """The plain model goes to HiGHS as for any other problem."""

    def _offer(self, point: Floats) -> None:
        search, best = self.neighbourhoods, self._point
        if (
            best is None
            or not search.is_feasible(best)
            or (search.is_feasible(point) and search.merit(point) >= search.merit(best))
        ):
            self._point = point
        if search.is_feasible(point) and search.merit(point) > self.bracket.objective:
            self.bracket.consider(self._solution_of(point[: self.cover.copies] > 0.5))

    def _dive(self) -> Bools:
        pushed = deepcopy(self.multipliers, {id(self.cover): self.cover})
        for step in range(1, PARAMS.dive_steps + 1):
            if self.bracket.budget.expired():
                break
            pushed.improve(PARAMS.push * (step / PARAMS.dive_steps) ** 2)
        return self._rounded(pushed)

    def _rounded(self, multipliers: RuleMultipliers) -> Bools:
        cover, share = self.cover, multipliers.demands.x
        order = np.argsort(-share, kind="stable")[: np.count_nonzero(share > 0.5)]
        stored = np.zeros(cover.copies, np.bool_)
        stored[order] = first_fit(cover.cache[order], cover.size[order], cover.capacity)
        return stored


def _over_the_coverage(extension: Extension, extended: Extended) -> StandardForm:
    """The rule over the coverage's copies, options and fetches, and then its own variables."""
    form, columns = extension.form, np.append(extended.columns, np.flatnonzero(~extension.decided))
    # A variable of the problem that the rule has fixed becomes a row, so that it gets a multiplier too.
    form = form.with_limits_as_rows(np.flatnonzero(extension.decided & ((form.lower > 0) | (form.upper < 1))))
    there = np.flatnonzero(columns >= 0)
    pick = csr_array((np.ones(len(there)), (columns[there], there)), shape=(len(form.cost), len(columns)))
    is_own = np.arange(len(columns)) >= len(extended.columns)
    limits = np.where(is_own, form.lower[columns], 0), np.where(is_own, form.upper[columns], 1)
    integer = np.where(is_own, form.integer[columns], np.arange(len(columns)) < extended.cover.copies)
    rows = form.matrix @ pick, form.row_lower, form.row_upper
    return StandardForm(form.cost @ pick, form.offset, 1, *limits, integer, *rows)
