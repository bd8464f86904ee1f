"""The table of the problems that have methods of their own. Any other, and any variant, is solved from its model."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..formulations.delivery import DELIVERY
from ..formulations.hierarchy import HIERARCHY
from ..formulations.placement import PLACEMENT
from ..formulations.problem import Problem
from ..formulations.routing import ROUTING
from .methods import Methods

MODULES = {
    PLACEMENT: ".coverage.placement",
    ROUTING: ".coverage.routing",
    DELIVERY: ".coded.delivery",
    HIERARCHY: ".traces.hierarchy_methods",
}
# Besides greedy: the quick heuristics that can beat `auto`, each with the instances on which it can.
RIVALS: dict[Problem, list[tuple[str, Callable[[Any], bool]]]] = {
    PLACEMENT: [
        ("solvers.coverage.best_fixed:best_fixed", lambda instance: instance.slots > 1 and instance.fetch_cost > 0)
    ],
    DELIVERY: [
        ("heuristics.traces.belady:belady", lambda instance: not instance.independent or instance.expires is not None)
    ],
}


def methods_of(problem: Problem) -> Methods | None:
    """A run imports only those of its own problem."""
    return import_module(MODULES[problem], __package__).METHODS if problem in MODULES else None
