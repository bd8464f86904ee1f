"""Joint caching and routing: a station can send only so many bytes, and the rest go to another station or miss.

cachegap compare placement-small --problem examples/bandwidth.py:limited --set slots=1 --solvers auto,greedy,lru
"""

from collections import Counter, defaultdict

import pyomo.environ as pyo
from cachegap.formulations import PLACEMENT


def bandwidth(instance, model, *, percent: int = 50):
    """In each slot, the stations have equal limits, which add up to `percent` of the bytes that users ask them for."""
    size, held = instance.size.tolist(), {(t, u, f): h for t, u, f, h in instance.held.rows()}
    load = {(t, u, f): p * (1 - held.get((t, u, f), 0)) * size[f] for t, u, f, p in instance.demand.rows()}
    asked, sent = Counter(), defaultdict(list)
    for (t, _, _), amount in load.items():
        asked[t] += amount
    for (u, t, n, f), serve in model.serve.items():
        if load[t, u, f]:
            sent[t, n].append(load[t, u, f] * serve)

    model.bandwidth = pyo.Constraint(
        list(sent), rule=lambda _, t, n: sum(sent[t, n]) <= asked[t] * percent / 100 / instance.caches
    )


limited = PLACEMENT.variant("limited", bandwidth)
