"""The best solution and bound that fit the time limit."""

from contextlib import suppress

import numpy as np

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.problems import build_model
from ..formulations.solution import Solution
from .bracket import Bracket
from .milp import Search
from .relaxations import relaxation_for

SMALL_MODEL = 30_000


def auto(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """The best solution and bound that fit the time limit, at any size."""
    bracket = Bracket(instance, budget)
    relaxation, effort = relaxation_for(bracket, rng), 1
    while not bracket.done():
        width = bracket.width()
        relaxation.tighten(effort)
        if not bracket.done():
            relaxation.polish(effort)
        if effort >= 4 and bracket.width() > 0.95 * width:
            break
        effort *= 2
    if not bracket.done():
        with suppress(Skipped):
            Search(build_model(instance, most_terms=SMALL_MODEL), bracket).run()
    return bracket.solution
