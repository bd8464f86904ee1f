"""A bound that takes no search, so that there is one however little time or memory is left."""

import numpy as np

from ..formulations.delivery.instance import DeliveryInstance
from ..formulations.instance import Instance
from ..formulations.placement.instance import PlacementInstance
from ..formulations.routing.instance import RoutingInstance


def loose_bound(instance: Instance) -> float:
    if isinstance(instance, PlacementInstance):
        return float(np.mean(instance.weights.hit + instance.weights.delay))
    if isinstance(instance, RoutingInstance):
        return instance.alpha + instance.beta
    assert isinstance(instance, DeliveryInstance)
    # Nobody holds an item before its first request, so it can be neither a hit nor part of an XOR.
    new = np.zeros(instance.items, np.bool_)
    new[instance.requests.item[instance.first_scored :]] = True
    new[instance.requests.item[: instance.first_scored]] = False
    return int(instance.item_cost[new].sum())
