"""The table of the problems that have methods of their own. Any other, and any variant, is solved from its model."""

from importlib import import_module

from ..formulations.delivery import DELIVERY
from ..formulations.hierarchy import HIERARCHY
from ..formulations.placement import PLACEMENT
from ..formulations.problem import Problem
from ..formulations.routing import ROUTING
from .methods import Methods

MODULES = {
    PLACEMENT: ".placement.methods",
    ROUTING: ".routing.methods",
    DELIVERY: ".delivery.methods",
    HIERARCHY: ".hierarchy.methods",
}


def methods_of(problem: Problem) -> Methods | None:
    """A run imports only those of its own problem."""
    return import_module(MODULES[problem], __package__).METHODS if problem in MODULES else None
