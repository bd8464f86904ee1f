"""The Lagrangian solver."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.instance import Instance
from ..formulations.solution import Solution
from .bracket import Bracket
from .relaxations import relaxation_for


def lagrange(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """A Lagrangian relaxation's bound, and the solution rounded from it. It builds no model, so any size will do."""
    bracket = Bracket(instance, budget)
    relaxation, effort = relaxation_for(bracket, rng), 1
    while not bracket.done():
        width = bracket.width()
        relaxation.tighten(effort)
        if effort >= 4 and bracket.width() > 0.95 * width:
            break
        effort *= 2
    return bracket.solution
