"""A rule of your own, added to the Pyomo model. The gap is then what the rule costs.

cachegap compare placement-small --solvers exact,examples/limited_copies.py:limited:copies=1
"""

from collections import defaultdict

import numpy as np
import pyomo.environ as pyo
from cachegap.formulations import Budget, PlacementInstance, Solution, build_model
from cachegap.solvers.exact import solve_model


def limited(instance: PlacementInstance, budget: Budget, rng: np.random.Generator, *, copies: int = 1) -> Solution:
    """The best placement in which at most `copies` stations hold an item at a time, as a licence might demand."""
    model = build_model(instance)
    holders = defaultdict(list)
    for slot, station, item in model.store:
        holders[slot, item].append(model.store[slot, station, item])
    model.licence = pyo.Constraint(list(holders), rule=lambda _, slot, item: sum(holders[slot, item]) <= copies)
    return solve_model(instance, model, budget)


limited.problems = ("placement",)
