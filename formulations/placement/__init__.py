"""Placement: what each base station stores."""

from typing import TYPE_CHECKING

from ..deferred import defer_imports
from ..hooks import Bounds, OnlineBound
from ..problem import Problem
from .instance import PlacementInstance
from .solution import PlacementSolution

if TYPE_CHECKING:
    from ...heuristics.coverage.placement import copy_search, replay
    from ...solvers.coverage.best_fixed import best_fixed
    from ...solvers.coverage.expectation import PlacementExpectation
    from ...solvers.coverage.placement import loose_bound, milp, quick_solution, relaxation
    from ...solvers.coverage.placement_variant import extended
    from ...solvers.coverage.relaxation import round_copies
    from .episode import is_online, play
    from .from_log import LoggedScenario
    from .generate import GeneratedScenario
    from .model import build_model, extract, lazy_model, start_from
    from .score import empty_solution
    from .score import score as scorer

defer_imports(globals())

PLACEMENT = Problem(
    name="placement",
    maximise=True,
    instance=PlacementInstance,
    solution=PlacementSolution,
    score=scorer,
    empty=empty_solution,
    build_model=build_model,
    lazy_model=lazy_model,
    extract=extract,
    start_from=start_from,
    generate=GeneratedScenario,
    from_log=LoggedScenario,
    replay=replay,
    play=play,
    is_online=is_online,
    search=copy_search,
    bounds=Bounds(
        loose=loose_bound,
        relaxation=relaxation,
        quick_solution=quick_solution,
        milp=milp,
        round=round_copies,
        extended=extended,
        rivals=((best_fixed, lambda one: one.slots > 1 and one.fetch_cost > 0),),
        online=OnlineBound(PlacementExpectation, "best-expected", averaged=True),
    ),
)
