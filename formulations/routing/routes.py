"""The request-handling rule: how each demand is served from a given placement."""

import numpy as np

from ..compiled import compiled
from ..data.arrays import Bools, Floats, Ints, grouped
from ..data.tables import Contents
from .instance import CLOUD, RoutingInstance, neighbours_of, offers_by_row, peer_allowance, quality_gains
from .solution import Routes, RoutingSolution


def route(instance: RoutingInstance, placement: Contents, *, offers: bool) -> RoutingSolution:
    """Serve each demand in turn by its best open option. With `offers` and no peer limit, this is optimal.

    `pinned` takes the place of `placement` where the instance has it.
    """
    placement = placement if instance.pinned is None else instance.pinned
    demand = instance.demand
    offer_start, substitute, satisfaction = offers_by_row(instance)
    order, holder_start = grouped(placement.item, instance.items)
    near = np.zeros((0, 0), np.bool_)
    if instance.neighbours is not None:
        near = np.zeros((instance.caches, instance.caches), np.bool_)
        for server in range(instance.caches):
            near[server, neighbours_of(instance, server)] = True
    local_gain, peer_gain = quality_gains(instance)
    item, source = _serve(
        demand.item,
        demand.w,
        instance.server[demand.user],
        local_gain[demand.user],
        peer_gain[demand.user],
        offer_start if offers else np.zeros_like(offer_start),
        substitute,
        instance.beta * (1 - satisfaction),
        holder_start,
        placement.cache[order],
        near,
        instance.size,
        peer_allowance(instance, 0.5),
    )
    return RoutingSolution(placement, Routes(item, source))


@compiled
def _serve(
    asked: Ints,
    weight: Floats,
    local: Ints,
    local_gain: Floats,
    peer_gain: Floats,
    offer_start: Ints,
    substitute: Ints,
    dislike: Floats,
    holder_start: Ints,
    holder: Ints,
    near: Bools,
    size: Ints,
    room: Floats,
) -> tuple[Ints, Ints]:
    """An empty `near` means that every pair are neighbours. Of several neighbours the lowest index serves."""
    served, source = asked.copy(), np.full(len(asked), CLOUD)
    for row in range(len(asked)):
        best = 0.0
        for offer in range(offer_start[row] - 1, offer_start[row + 1]):
            item, loss = (asked[row], 0.0) if offer < offer_start[row] else (substitute[offer], dislike[offer])
            for server in holder[holder_start[item] : holder_start[item + 1]]:
                if server == local[row]:
                    gain = local_gain[row] - loss
                elif (not len(near) or near[local[row], server]) and weight[row] * size[item] <= room[server]:
                    gain = peer_gain[row] - loss
                else:
                    continue
                if gain > best:
                    best, served[row], source[row] = gain, item, server
        if source[row] != CLOUD and source[row] != local[row]:
            room[source[row]] -= weight[row] * size[served[row]]
    return served, source
