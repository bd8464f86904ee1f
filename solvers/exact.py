"""The exact solver: the Pyomo model on HiGHS."""

from math import inf

import numpy as np
import pyomo.environ as pyo

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.modelling import MOST_TERMS
from ..formulations.problems import build_model
from ..formulations.solution import Solution
from ..heuristics.local_search import FIRST_SWEEPS, started_search
from .bracket import Bracket
from .mip.milp import Search

# Building a model of this size takes about a third of the time limit.
TERMS_A_SECOND = 40_000
ALWAYS_BUILT = 200_000


def exact(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """The Pyomo model on HiGHS, started from a short local search and rechecked in exact bytes."""
    model = model_within(instance, budget)
    bracket = Bracket(instance, budget)
    started_search(bracket, rng).shake(4 * FIRST_SWEEPS)
    Search(model, bracket).run()
    return bracket.solution


def solve_model(instance: Instance, model: pyo.ConcreteModel, budget: Budget) -> Solution:
    """Solve a model from `build_model` that has further linear constraints. `budget.bound` is then that model's."""
    bracket = Bracket(instance, budget)
    # Caching nothing may break the added constraints, so it does not count as found.
    bracket.objective = -inf if instance.maximise else inf
    Search(model, bracket).run()
    if abs(bracket.objective) == inf:
        raise Skipped("HiGHS found no solution within the time limit")
    return bracket.solution


def model_within(instance: Instance, budget: Budget) -> pyo.ConcreteModel:
    return build_model(instance, most_terms=min(MOST_TERMS, max(ALWAYS_BUILT, int(TERMS_A_SECOND * budget.seconds))))
