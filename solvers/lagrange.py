"""The Lagrangian solver."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.instance import Instance
from ..formulations.solution import Solution
from .bracket import Bracket
from .loose_bound import loose_bound
from .priced.relaxation import efforts, relaxation_for


def lagrange(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """A Lagrangian relaxation's bound, and the solution rounded from it. It builds no model."""
    bracket = Bracket(instance, budget)
    bracket.prove(loose_bound(instance))
    relaxation = relaxation_for(bracket, rng)
    for effort in efforts(bracket, patience=1):
        relaxation.tighten(effort)
    return bracket.solution
