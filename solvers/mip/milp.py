"""Solving a model so that the answer holds in exact bytes, whatever HiGHS's tolerances let through."""

from collections import Counter
from math import ceil, gcd, inf, isfinite

import numpy as np
import pyomo.environ as pyo

from ...formulations import gaps
from ...formulations.arrays import Floats
from ...formulations.errors import Infeasible, Skipped
from ...formulations.problems import build_model, extract_solution, start_from
from ..bracket import Bracket
from .highs import Outcome, solve_mip
from .program import Knapsack, Program, program_of
from .rows import add_in_digits, cover_cut, on_grid, overfilled

SMALL_MODEL = 80_000
CUTS_BEFORE_DIGITS = 5
# How far HiGHS's bound is trusted, as a share of the objective, where it must be rounded to a whole number.
BOUND_ERROR = 1e-8


def solve_if_small(bracket: Bracket) -> bool:
    """Give the rest of the time to HiGHS, unless the model is too large for it to finish."""
    try:
        model = build_model(bracket.instance, most_terms=SMALL_MODEL)
    except Skipped:
        return False
    Search(model, bracket).run()
    return True


class Search:
    """Tightens a bracket with a model. The bracket's solution must be one that the model allows."""

    def __init__(self, model: pyo.ConcreteModel, bracket: Bracket) -> None:
        self.model, self.bracket, self.instance = model, bracket, bracket.instance
        self.program = program_of(model)
        self.whole = self.instance.problem == "delivery"
        self.unit = gcd(*map(int, self.program.cost)) or 1 if self.whole else 0
        self.relaxation = self.program.copy()
        for row in self.program.knapsacks:
            self.relaxation.add_row(*on_grid(row, round_up=False))
        self.cuts: Counter[int] = Counter()

    def run(self) -> None:
        if self.program.cost:
            self._prove(
                self.program.offset + sum(map(_least, self.program.cost, self.program.lower, self.program.upper))
            )
        while True:
            outcome = self._solve(self.relaxation, self._start())
            if outcome.bound == inf:
                raise Infeasible("no solution meets all constraints of the model")
            self._prove(outcome.bound)
            if not self._cut_off(outcome.x) or self.bracket.done():
                break
        while self.whole and outcome.finished and not self.bracket.done():
            outcome = self._look_below()

    def _solve(self, program: Program, start: Floats | None, *, proves: bool = True) -> Outcome:
        outcome = solve_mip(
            program,
            self.bracket.budget,
            start=start,
            on_solution=self._offer,
            on_bound=self._prove if proves else lambda bound: None,
            stop=self.bracket.closed,
            absolute_gap=self.unit / 2 if self.whole else None,
        )
        if outcome.x is not None:
            self._offer(outcome.x)
        return outcome

    def _start(self) -> Floats | None:
        if len(self.relaxation.cost) > len(self.program.cost):
            return None
        start_from(self.instance, self.model, self.bracket.solution)
        values = np.array([variable.value for variable in self.program.variables], float)
        return None if np.isnan(values[self.program.integer]).any() else values

    def _offer(self, x: Floats) -> None:
        if any(overfilled(row, x) for row in self.program.knapsacks):
            return
        x = x[: len(self.program.cost)]
        self.program.load(x)
        claimed = self.program.sign * (self.program.offset + float(np.dot(self.program.cost, x)))
        scored = self.bracket.offer(extract_solution(self.instance, self.model))
        # The scorer may find more, as a start need not use its copies well; it must never find less.
        slack = 1e-5 * (abs(claimed) + float(np.abs(self.program.cost) @ np.abs(x))) + gaps.ABSOLUTE_TOLERANCE
        if self.program.sign * (scored - claimed) > slack + 1e-5 * np.abs(self.program.cost).max(initial=0):
            raise RuntimeError(f"the model values its solution at {claimed!r}, but the scorer at {scored!r}")

    def _prove(self, bound: float) -> None:
        if not isfinite(bound):
            return
        if self.whole:
            bound = self.unit * ceil(bound / self.unit * (1 - BOUND_ERROR) - 1e-4)
        self.bracket.prove(self.program.sign * (bound if self.whole else float(bound)))

    def _cut_off(self, x: Floats | None) -> bool:
        """If `x` overfills a row, forbid it in the relaxation and offer what is left of it once it fits."""
        broken = [at for at, row in enumerate(self.program.knapsacks) if x is not None and overfilled(row, x)]
        if x is None or not broken:
            return False
        for at in broken:
            self.cuts[at] += 1
            self.relaxation.add_row(*cover_cut(self.program.knapsacks[at], x))
            if self.cuts[at] == CUTS_BEFORE_DIGITS:
                add_in_digits(self.relaxation, self.program.knapsacks[at])
        repair = self.program.copy()
        for at, row in enumerate(repair.knapsacks):
            if at in broken:
                repair.add_row(*on_grid(row, round_up=True))
            for column in row.columns:
                repair.upper[column] = max(repair.lower[column], round(x[column]))
        self._solve(repair, None, proves=False)
        return True

    def _look_below(self) -> Outcome:
        """Floats cannot tell huge whole costs apart: ask in exact digits for a solution that costs less."""
        best, program = self.bracket.objective, self.relaxation.copy()
        columns = np.flatnonzero(program.cost).tolist()
        add_in_digits(program, Knapsack.reduced(columns, [program.cost[at] for at in columns], best - 1))
        outcome = self._solve(program, None, proves=False)
        if outcome.bound == inf:
            self.bracket.prove(best)
        progress = self._cut_off(outcome.x) or self.bracket.objective < best
        return outcome._replace(finished=outcome.finished and progress)


def _least(cost: float, lower: float, upper: float) -> float:
    return cost * (lower if cost > 0 else upper) if cost else 0
