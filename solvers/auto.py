"""The solver that combines the others."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.placement.instance import PlacementInstance
from ..formulations.placement.solution import PlacementSolution
from ..formulations.routing.instance import RoutingInstance
from ..formulations.routing.routes import route
from ..formulations.solution import Solution
from ..heuristics.fill import most_requested
from .bracket import Bracket
from .loose_bound import loose_bound
from .priced.relaxation import efforts, relaxation_for

PATIENCE = 4


def auto(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """The best solution and bound that fit the time limit, at any size.

    Rounds of a Lagrangian relaxation and local search run until they stall. HiGHS then takes what is small enough.
    """
    bracket = Bracket(instance, budget)
    bracket.prove(loose_bound(instance))
    _offer_most_requested(bracket)
    try:
        relaxation = relaxation_for(bracket, rng)
    except Skipped:
        return bracket.solution
    for effort in efforts(bracket, PATIENCE):
        relaxation.tighten(effort)
        if not bracket.done():
            relaxation.polish(effort)
    if not bracket.done():
        relaxation.finish()
    return bracket.solution


def _offer_most_requested(bracket: Bracket) -> None:
    """For when time or memory does not reach to a relaxation. In delivery, the relaxation starts from greedy."""
    instance = bracket.instance
    if isinstance(instance, PlacementInstance):
        contents = most_requested(
            instance, instance.home[instance.demand.user], instance.demand.item, instance.demand.p
        )
        bracket.offer(PlacementSolution([contents] * instance.slots))
    elif isinstance(instance, RoutingInstance):
        contents = most_requested(
            instance, instance.server[instance.demand.user], instance.demand.item, instance.demand.w
        )
        bracket.offer(route(instance, contents, offers=True))
