"""The best placement that is the same in every slot."""

import numpy as np

from ...formulations.budget import Budget
from ...formulations.placement.coverage import coverage
from ...formulations.placement.instance import PlacementInstance
from ...formulations.placement.score import score
from ...formulations.placement.solution import PlacementSolution
from ..yardsticks import FIXED_BOUND, ROUNDS
from .covers import solve_cover


def best_fixed(instance: PlacementInstance, budget: Budget, rng: np.random.Generator) -> PlacementSolution:
    """The best unchanging contents in hindsight, against which regret is measured."""

    def repeated(solution: PlacementSolution) -> PlacementSolution:
        return PlacementSolution([solution.contents] * instance.slots)

    one_slot = instance.replace(slots=1, weights=[[0, 0, 0]], demand=[], held=[], forecast=None, history=None)
    cover = coverage(instance, fixed=True)
    bracket = solve_cover(one_slot, cover, lambda solution: score(instance, repeated(solution)).objective, budget, rng)
    assert bracket.bound is not None
    budget.metrics |= {FIXED_BOUND: bracket.bound, ROUNDS: instance.slots}
    return repeated(bracket.solution)
