"""An offline routing solver: a function that sees the whole instance, and reports each better solution.

cachegap compare routing-small --solvers greedy,examples/random_restarts.py:restarts:tries=300
"""

import numpy as np
from cachegap.formulations import Budget, Contents, RoutingInstance, route, score


def restarts(instance: RoutingInstance, budget: Budget, rng: np.random.Generator, *, tries: int = 100) -> None:
    """Fills each server by its users' demand per byte, with noise, and keeps the best of many tries."""
    demand, best = instance.demand, -np.inf
    local = instance.server[demand.user]
    for _ in range(tries):
        placement = []
        for server, room in enumerate(instance.capacity):
            wanted = np.bincount(demand.item[local == server], demand.w[local == server], instance.items)
            order = np.argsort(-wanted / instance.size * rng.lognormal(0, 0.3, instance.items))
            placement.append(order[np.cumsum(instance.size[order]) <= room])
        solution = route(instance, Contents.joined(placement), offers=True)
        if (objective := score(instance, solution).objective) > best:
            best = objective
            budget.report(solution)  # The last report is the result, also if the run has to be stopped.
        if budget.expired():
            break


restarts.problems = ("routing",)
