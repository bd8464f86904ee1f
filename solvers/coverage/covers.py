"""Solving a `Coverage` whose objective is not the instance's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...formulations.budget import Budget
from ...formulations.coverage import Coverage
from ...formulations.placement import PLACEMENT
from ...formulations.placement.coverage import solution_of
from ...formulations.placement.instance import PlacementInstance
from ...formulations.placement.solution import PlacementSolution
from ...heuristics.coverage.search import CopySearch
from ..bracket import Bracket
from ..rounds import rounds, run
from .placement import milp
from .relaxation import Copies

# The rest of the time is for handing the solution over.
SEARCH_SHARE = 0.9


def solve_cover(
    shape: PlacementInstance,
    cover: Coverage,
    value: Callable[[PlacementSolution], float],
    budget: Budget,
    rng: np.random.Generator,
) -> Bracket:
    """The best `value` of a solution with the slots and stations of `shape`. Nothing is reported to `budget`."""
    problem = replace(PLACEMENT, score=lambda _, solution: value(solution))
    bracket = Bracket(shape, budget.share(SEARCH_SHARE), problem)
    bracket.budget.target_gap = budget.target_gap
    search = partial(CopySearch, cover=cover, solution_of=partial(solution_of, shape, cover))
    relaxation = Copies(search, partial(milp, cover=cover), bracket, rng)
    run(rounds(relaxation, bracket))
    if bracket.bound is None:  # The time was up before the first round.
        relaxation.tighten(1)
    return bracket
