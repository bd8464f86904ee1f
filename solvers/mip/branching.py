"""Solving a MILP so that the answer holds in exact bytes, whatever HiGHS's tolerances let through.

The bound rests on HiGHS being right for rows of small whole numbers. So rows of bytes are rounded to a grid, cut, or
written in digits. docs/reference/proofs.md has the proof.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import ceil, gcd, inf, isfinite
from typing import Any

import numpy as np

from ...formulations import gaps
from ...formulations.data.arrays import Floats
from ...formulations.errors import NO_SOLUTION, Infeasible, InputError, Skipped
from ...formulations.milp.highs import DOMINANT, Outcome, rising_bounds, solve_mip
from ...formulations.milp.presolve import tightened_or_infeasible
from ...formulations.milp.standard_form import GRID, Knapsack, Row, StandardForm, dual_bound
from ..bracket import ABSOLUTE_ERROR, RELATIVE_ERROR, Bracket
from .milp import Milp

SMALL_MODEL = 80_000
CUTS_BEFORE_DIGITS = 5
CLEARANCE = 1e-5  # Of a row's largest coefficient: ten times what HiGHS lets an integer be off by.
DIGIT = 1000


def solve_if_small(bracket: Bracket, milp: Callable[[Any, int], Milp]) -> bool:
    """Give the rest of the time to HiGHS, unless the reduced MILP is too large for it to finish."""
    try:
        small = milp(bracket.instance, SMALL_MODEL)
    except Skipped:
        return False
    BranchAndBound(small, bracket).run()
    return True


class BranchAndBound:
    """Tightens a bracket with a MILP. The bracket's solution, if it has one, must be one that the MILP allows."""

    def __init__(self, milp: Milp, bracket: Bracket) -> None:
        self.milp, self.form, self.bracket = milp, milp.form, bracket
        form = milp.form
        if form.sign != (-1 if bracket.problem.maximise else 1):
            raise InputError(f"the model's objective has the opposite sense to that of {bracket.problem.name}")
        # The cost then moves in whole units. Otherwise the bracket itself rounds the bound of an integral problem.
        self.whole = bracket.problem.integral and form.has_whole_costs
        self.unit = gcd(*map(int, self.form.cost.tolist())) or 1 if self.whole else 0
        self.knapsacks = [row for _, row in self.form.knapsacks]
        self.relaxation = self.form.without_knapsacks().with_rows(
            on_grid(row, round_up=False) for row in self.knapsacks
        )
        self.cuts: Counter[int] = Counter()
        self._node, self._node_cutoff = form, inf

    def run(self) -> None:
        form, bracket = self.form, self.bracket
        # Unlike those of the root below, these limits hold for every solution, and do not rest on the cutoff.
        self._prove(dual_bound(tightened_or_infeasible(form), np.zeros(len(form.row_lower))))
        for bound in rising_bounds(form, self._solve_within, self._cutoff):
            if bound == inf:
                raise Infeasible(NO_SOLUTION)
            self._prove(bound)
            if bracket.done() or self._reaches_the_best(bound):
                break
        in_digits = self.whole and form.binary[form.cost != 0].all() and bracket.solution is not None
        while in_digits and not bracket.done():
            in_digits = self._solve_for_cheaper().finished

    def _cutoff(self) -> float:
        return self.form.sign * self.bracket.objective

    def _reaches_the_best(self, bound: float) -> bool:
        best = self._cutoff()
        return best < inf and best - bound <= (gaps.RELATIVE_TOLERANCE * abs(best) + gaps.ABSOLUTE_TOLERANCE) / 2

    def _solve_within(self, node: StandardForm, elsewhere: float) -> Outcome:
        """With the limits of the `node`. The bound `elsewhere` holds for all solutions outside them."""
        self._node, self._node_cutoff = node, self._cutoff()
        while True:
            outcome = self._solve(self._within(self.relaxation), self._start(), elsewhere)
            self._prove(min(outcome.bound, elsewhere))
            if self._needs_restart():
                return Outcome(None, outcome.bound, not self.bracket.done())
            if not self._cut_off(outcome.x) or self.bracket.done():
                break
        if outcome.x is None:
            return outcome
        if not self.bracket.done() and not self._reaches_the_best(outcome.bound):
            self._solve_with_margin(outcome.x)
        return outcome._replace(x=outcome.x[: len(node.cost)])

    def _needs_restart(self) -> bool:
        """Whether a solution has shed a large penalty. Starting again rules that out, and shows the small costs."""
        return inf > self._node_cutoff > DOMINANT * abs(self._cutoff()) > 0

    def _within(self, form: StandardForm) -> StandardForm:
        node, count = self._node, len(self._node.cost)
        return replace(
            form, lower=np.append(node.lower, form.lower[count:]), upper=np.append(node.upper, form.upper[count:])
        )

    def _solve(self, form: StandardForm, start: Floats | None, elsewhere: float = -inf) -> Outcome:
        outcome = solve_mip(
            form,
            self.bracket.budget,
            start=start,
            on_solution=self._offer,
            on_bound=lambda bound: self._prove(min(bound, elsewhere)),
            stop=lambda: self.bracket.closed() or self._needs_restart(),
            absolute_gap=self.unit / 2 if self.whole else None,
        )
        if outcome.x is not None:
            self._offer(outcome.x)
        return outcome

    def _start(self) -> Floats | None:
        if len(self.relaxation.cost) > len(self.form.cost) or self.bracket.solution is None:
            return None
        point = self.milp.point(self.bracket.solution)
        return None if np.isnan(point[self.form.integer]).any() else point

    def _offer(self, x: Floats) -> None:
        form, problem = self.form, self.bracket.problem
        x = form.rounded(x[: len(form.cost)])
        broken = form.broken_rows(x)
        if len(broken):
            # HiGHS's tolerances let it through. Only a scorer that knows every row can say what it is worth.
            if problem.extension:
                self.bracket.consider(self.milp.solution(x))
            if problem.extension or (abs(form.matrix[broken]) @ ~form.integer == 0).any():
                return
        try:
            claimed, scored = form.value(x), self.bracket.offer(self.milp.solution(x))
        except Infeasible as fault:
            if problem.extension or len(broken):
                return
            raise InputError(f"the model allows a solution that the scorer refuses: {fault}") from None
        # The scorer may find more, as a start need not use its copies well; it must never find less,
        # unless it has to search for the serving itself.
        if problem.extension and problem.extension.serving:
            return
        size = abs(claimed) + float(np.abs(form.cost) @ np.abs(x)) + np.abs(form.cost).max(initial=0)
        if not len(broken) and form.sign * (scored - claimed) > 1e-5 * size + gaps.ABSOLUTE_TOLERANCE:
            raise InputError(f"the model values its solution at {claimed!r}, but the scorer at {scored!r}")

    def _prove(self, bound: float) -> None:
        if not isfinite(bound):
            return
        if self.whole:
            units = (bound - self.form.offset) / self.unit
            safe_units = units - RELATIVE_ERROR * abs(bound) / self.unit - ABSOLUTE_ERROR
            bound = int(self.form.offset) + self.unit * ceil(safe_units)
        self.bracket.prove(self.form.sign * (bound if self.whole else float(bound)))

    def _cut_off(self, x: Floats | None) -> bool:
        """If `x` overfills a row, forbid it in the relaxation and offer what is left of it once it fits."""
        broken = {at: row for at, row in enumerate(self.knapsacks) if x is not None and row.is_broken_by(x)}
        if x is None or not broken:
            return False
        self.cuts.update(broken.keys())
        self.relaxation = self.relaxation.with_rows(cover_cut(row, x) for row in broken.values())
        for at, row in broken.items():
            if self.cuts[at] == CUTS_BEFORE_DIGITS:
                self.relaxation = with_digits(self.relaxation, row)
        upper = self._node.upper.copy()
        for row in self.knapsacks:
            filling = np.array(row.columns)[[weight > 0 for weight in row.weights]]
            upper[filling] = np.maximum(self._node.lower[filling], x[filling].round())
        rows = (on_grid(row, round_up=at in broken) for at, row in enumerate(self.knapsacks))
        self._solve(replace(self._node.without_knapsacks().with_rows(rows), upper=upper), None)
        return True

    def _solve_with_margin(self, x: Floats) -> None:
        """If `x` breaks rows that have no exact form, look for a solution that stays clear of their limits."""
        form = self._within(self.relaxation)
        if len(x) < len(form.cost) or not len(broken := form.broken_rows(form.rounded(x))):
            return
        margin = np.zeros(len(form.row_lower))
        margin[broken] = CLEARANCE * abs(form.matrix[broken]).max(axis=1).toarray().ravel()
        margin[form.row_lower == form.row_upper] = 0
        self._solve(replace(form, row_lower=form.row_lower + margin, row_upper=form.row_upper - margin), None)

    def _solve_for_cheaper(self) -> Outcome:
        """Floats cannot tell huge whole costs apart: ask in exact digits for a solution that costs less."""
        form, best, columns = self.form, self.bracket.objective, np.flatnonzero(self.form.cost)
        cheaper = Knapsack.of(columns.tolist(), form.cost[columns].tolist(), form.sign * best - int(form.offset) - 1)
        outcome = self._solve(with_digits(self.relaxation, cheaper), None)
        if outcome.bound == inf:
            self.bracket.prove(best)
        progress = self._cut_off(outcome.x) or self.bracket.objective != best
        return outcome._replace(finished=outcome.finished and progress)


def on_grid(row: Knapsack, *, round_up: bool) -> Row:
    """Rounded down, it allows every subset that fits, and so keeps bounds valid. Rounded up, it allows no other."""
    sizes, room = _as_sizes(row)
    step = max(1, -(-room // GRID))

    def cells(size: int) -> int:
        if size > room:  # It must not fit, however it is rounded.
            return room // step + 1
        return -(-size // step) if round_up else size // step

    return _with_signs(row, dict(enumerate(map(cells, sizes))), room // step)


def cover_cut(row: Knapsack, x: Floats) -> Row:
    """For an `x` that overfills the row: an inequality that every fitting subset obeys and `x` does not."""
    sizes, room = _as_sizes(row)
    taken = sorted((size, at) for at, size in enumerate(sizes) if (x[row.columns[at]] > 0.5) == (row.weights[at] > 0))
    cover, total = [], 0
    while total <= room:
        cover.append(taken.pop())
        total += cover[-1][0]
    as_large = (at for at, size in enumerate(sizes) if cover and size >= cover[0][0])
    return _with_signs(row, dict.fromkeys(sorted({at for _, at in cover}.union(as_large)), 1), len(cover) - 1)


def with_digits(form: StandardForm, row: Knapsack) -> StandardForm:
    """Add the row exactly, as long addition: one row of small whole numbers a digit, joined by integer carries."""
    sizes, room = _as_sizes(row)
    sizes, first = [min(size, max(room, 0) + 1) for size in sizes], len(form.cost)
    rows: list[Row] = []
    while True:
        last = max(room, *sizes) < DIGIT
        digits = {at: size % DIGIT for at, size in enumerate(sizes) if size % DIGIT}
        columns, values, limit, _ = _with_signs(row, digits, room if last else room % DIGIT)
        carries = {first + len(rows) - 1: 1} if rows else {}
        if not last:
            carries[first + len(rows)] = -DIGIT
        rows.append(Row([*columns, *carries], [*values, *carries.values()], limit))
        if last:
            return form.with_columns(np.full(len(rows) - 1, len(sizes)), integer=True).with_rows(rows)
        sizes, room = [size // DIGIT for size in sizes], room // DIGIT


def _as_sizes(row: Knapsack) -> tuple[list[int], int]:
    """The same row with weights above 0: a negative weight on x is a positive one on 1 − x."""
    return list(map(abs, row.weights)), max(row.capacity - sum(weight for weight in row.weights if weight < 0), -1)


def _with_signs(row: Knapsack, sizes: dict[int, int], room: int) -> Row:
    """Back from `_as_sizes`, for these positions of the row."""
    values = [size if row.weights[at] > 0 else -size for at, size in sizes.items()]
    return Row([row.columns[at] for at in sizes], values, room + sum(value for value in values if value < 0))
