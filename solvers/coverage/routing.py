"""What the solvers know of routing."""

import numpy as np

from ...formulations.data.arrays import Floats
from ...formulations.milp.terms import check_terms
from ...formulations.routing.coverage import coverage, solution_of
from ...formulations.routing.instance import RoutingInstance
from ...formulations.routing.routes import route
from ...formulations.routing.solution import RoutingSolution
from ...heuristics.coverage.fill import most_requested
from ...heuristics.coverage.routing import copy_search
from ..bracket import Bracket
from ..mip.milp import Milp
from .milp import form_of, terms_of
from .relaxation import Copies


def loose_bound(instance: RoutingInstance) -> float:
    return instance.alpha + instance.beta


def quick_solution(instance: RoutingInstance) -> RoutingSolution:
    demand = instance.demand
    return route(instance, most_requested(instance, instance.server[demand.user], demand.item, demand.w), offers=True)


def milp(instance: RoutingInstance, most_terms: int) -> Milp:
    cover = coverage(instance)
    check_terms(terms_of(cover), most_terms)

    def solution(x: Floats) -> RoutingSolution:
        stored, taken = np.split(x > 0.5, [cover.copies])
        if cover.limited:
            return solution_of(instance, cover, stored, np.flatnonzero(taken))
        return route(instance, cover.contents(stored), offers=True)

    def point(solution: RoutingSolution) -> Floats:
        taken = np.zeros(len(cover.option_copy))
        if cover.limited:
            routes, copy = (
                solution.routes.take(np.repeat(cover.row, np.diff(cover.option_start))),
                cover.option_copy,
            )
            taken += (routes.item == cover.item[copy]) & (routes.source == cover.cache[copy])
        return np.append(cover.stored_in(solution.placement), taken)

    form = form_of(cover, all_stored=instance.pinned is not None)
    return Milp(
        form, solution, point, lambda: (f"store[{n},{f}]" for n, f in zip(cover.cache, cover.item, strict=True))
    )


def relaxation(bracket: Bracket, rng: np.random.Generator) -> Copies:
    return Copies(copy_search, milp, bracket, rng)
