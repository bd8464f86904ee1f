"""The routing scorer. It works from the instance's own fields, apart from the model and the solvers."""

import numpy as np

from ..data.arrays import Bools, Floats, positions
from ..data.tables import Contents
from ..errors import Infeasible
from ..solution import Score, share
from .instance import CLOUD, PEER_TOLERANCE, Routes, RoutingInstance, RoutingSolution


def score(instance: RoutingInstance, solution: RoutingSolution) -> Score:
    _check_placement(instance, solution.placement)
    demand, routes = instance.demand, solution.routes
    if len(routes) != len(demand):
        raise Infeasible(f"routes has {len(routes)} entries for {len(demand)} rows of demand")
    satisfaction = _satisfaction(instance, routes)
    local, cloud = routes.source == instance.server[demand.user], routes.source == CLOUD
    peer = ~local & ~cloud
    _check_sources(instance, solution, peer)
    _check_peer_limits(instance, routes, peer)

    rate = instance.rate[demand.user]
    upstream_rate = np.select([local, peer], [np.inf, instance.edge_rate], instance.cloud_rate)
    quality = 1 / (1 + rate / upstream_rate)

    def mean(values: Floats | Bools) -> float:
        return share((demand.w * values).sum(), demand.w.sum())

    return Score(
        mean(instance.alpha * quality + instance.beta * satisfaction),
        {
            "mean_delay": mean(8.0 * instance.size[routes.item] * (1 / rate + 1 / upstream_rate)),
            "service_quality": mean(quality),
            "satisfaction": mean(satisfaction),
            "local_share": mean(local),
            "neighbour_share": mean(peer),
            "cloud_share": mean(cloud),
            "substitute_share": mean(routes.item != demand.item),
        },
    )


def empty_solution(instance: RoutingInstance) -> RoutingSolution:
    placement = Contents.empty(instance.caches) if instance.pinned is None else instance.pinned
    return RoutingSolution(placement, Routes(instance.demand.item, np.full(len(instance.demand), CLOUD)))


def _check_placement(instance: RoutingInstance, placement: Contents) -> None:
    if len(placement) != instance.caches:
        raise Infeasible(f"placement has {len(placement)} lists for {instance.caches} servers")
    if fault := placement.fault(instance.size, instance.capacity) or instance.uncacheable_in(placement):
        raise Infeasible(f"server {instance.describe('caches', fault[0])} {fault[1]}")
    if instance.pinned is not None:
        for server in range(instance.caches):
            if not np.array_equal(np.sort(placement[server]), np.sort(instance.pinned[server])):
                raise Infeasible(f"server {instance.describe('caches', server)} does not store just its pinned items")


def _satisfaction(instance: RoutingInstance, routes: Routes) -> Floats:
    satisfaction = np.where(routes.item == instance.demand.item, 1.0, np.nan)
    taken = instance.offers.substitute == routes.item[instance.offer_row]
    satisfaction[instance.offer_row[taken]] = instance.offers.satisfaction[taken]
    if (bad := np.isnan(satisfaction)).any():
        row = int(bad.argmax())
        raise Infeasible(f"routes[{row}] serves item {routes.item[row]}, which is neither asked for nor offered")
    return satisfaction


def _check_sources(instance: RoutingInstance, solution: RoutingSolution, peer: Bools) -> None:
    servers, routes, pairs = instance.caches, solution.routes, instance.neighbours
    if (bad := (routes.source < CLOUD) | (routes.source >= servers)).any():
        row = int(bad.argmax())
        raise Infeasible(f"routes[{row}] has source {routes.source[row]}, but sources run from -1 to {servers - 1}")
    if pairs is not None:
        local = instance.server[instance.demand.user]
        linked = np.concatenate((pairs.a * servers + pairs.b, pairs.b * servers + pairs.a))
        if (bad := peer & (positions(linked, local * servers + routes.source) < 0)).any():
            row = int(bad.argmax())
            raise Infeasible(
                f"routes[{row}] uses server {instance.describe('caches', routes.source[row])}, "
                f"which is no neighbour of the user's server {instance.describe('caches', local[row])}"
            )
    stored = solution.placement.cache * instance.items + solution.placement.item
    absent = positions(stored, routes.source * instance.items + routes.item) < 0
    if (bad := absent & (routes.source != CLOUD)).any():
        row = int(bad.argmax())
        raise Infeasible(
            f"routes[{row}] takes item {instance.describe('items', routes.item[row])} "
            f"from server {instance.describe('caches', routes.source[row])}, which does not hold it"
        )


def _check_peer_limits(instance: RoutingInstance, routes: Routes, peer: Bools) -> None:
    if instance.peer_limit is None:
        return
    sent = np.bincount(routes.source[peer], (instance.demand.w * instance.size[routes.item])[peer], instance.caches)
    if (bad := sent > instance.peer_limit * (1 + PEER_TOLERANCE)).any():
        server = int(bad.argmax())
        raise Infeasible(
            f"server {instance.describe('caches', server)} sends {sent[server]:,.12g} bytes to other servers' users, "
            f"over its peer_limit of {instance.peer_limit[server]:,.12g}"
        )
