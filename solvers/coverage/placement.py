"""What the solvers know of placement."""

import numpy as np

from ...formulations.coverage import Coverage
from ...formulations.milp.terms import check_terms
from ...formulations.placement.coverage import coverage, solution_of
from ...formulations.placement.instance import PlacementInstance
from ...formulations.placement.solution import PlacementSolution
from ...heuristics.coverage.fill import most_requested
from ...heuristics.coverage.placement import copy_search
from ..bracket import Bracket
from ..mip.milp import Milp
from .milp import form_of, terms_of
from .relaxation import Copies


def loose_bound(instance: PlacementInstance) -> float:
    return float(np.mean(instance.weights.hit + instance.weights.delay))


def quick_solution(instance: PlacementInstance) -> PlacementSolution:
    demand = instance.demand
    return PlacementSolution(
        [most_requested(instance, instance.home[demand.user], demand.item, demand.p)] * instance.slots
    )


def milp(instance: PlacementInstance, most_terms: int, cover: Coverage | None = None) -> Milp:
    cover = coverage(instance) if cover is None else cover
    check_terms(terms_of(cover), most_terms)
    form = form_of(cover)
    return Milp(
        form,
        lambda x: solution_of(instance, cover, x[: cover.copies] > 0.5),
        lambda solution: np.append(cover.stored_in(solution.contents), np.zeros(len(form.cost) - cover.copies)),
        lambda: (
            f"store[{k // instance.caches},{k % instance.caches},{f}]"
            for k, f in zip(cover.cache, cover.item, strict=True)
        ),
    )


def relaxation(bracket: Bracket, rng: np.random.Generator) -> Copies:
    return Copies(copy_search, milp, bracket, rng)
