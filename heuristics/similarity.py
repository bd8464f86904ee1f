"""The recommendation rule over a simple placement."""

from typing import Literal

import numpy as np

from ..formulations.budget import Budget
from ..formulations.routing.instance import RoutingInstance
from ..formulations.routing.routes import route
from ..formulations.routing.solution import RoutingSolution
from .greedy import greedy
from .popular import popular_contents
from .replacement import POLICIES, contents_after_history


def similarity(
    instance: RoutingInstance,
    budget: Budget,
    rng: np.random.Generator,
    *,
    placement: Literal["popular", "lru", "lfu", "greedy"] = "popular",
) -> RoutingSolution:
    """Serves each request by the best of its item and the similar ones offered, from a simple placement."""
    if instance.pinned is not None:
        contents = instance.pinned
    elif placement == "popular":
        contents = popular_contents(instance)
    elif placement == "greedy":
        solution = greedy(instance, budget.share(1), rng)
        assert isinstance(solution, RoutingSolution)
        contents = solution.placement
    else:
        contents = contents_after_history(instance, POLICIES[placement], rng)
    return route(instance, contents, offers=True)
