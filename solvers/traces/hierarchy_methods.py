"""What the solvers know of hierarchies."""

import numpy as np

from ...formulations.hierarchy.instance import ORIGIN, HierarchyInstance


def loose_bound(instance: HierarchyInstance) -> float:
    """An item's first request of all climbs to the origin."""
    cache, item = instance.requests.columns()
    first = np.full(instance.items, len(item))
    np.minimum.at(first, item, np.arange(len(item)))
    first = first[(first >= instance.warmup) & (first < len(item))]
    path = instance.uplink + np.where(instance.parent == ORIGIN, 0, instance.uplink[instance.parent])
    return int(path[cache[first]] @ instance.item_cost[item[first]])
