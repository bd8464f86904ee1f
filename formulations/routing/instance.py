"""Routing's instance and solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..data import limits
from ..data.arrays import Floats, Ints, check_index, floats, frozen, ints, number, one_each, positions, require
from ..data.tables import Contents, Table, first_repeat
from ..errors import InputError
from ..instance import StoringInstance
from ..solution import Solution

CLOUD = -1
PEER_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Neighbours(Table):
    a: Ints
    b: Ints


@dataclass(frozen=True, eq=False)
class Demand(Table):
    user: Ints
    item: Ints
    w: Floats


@dataclass(frozen=True, eq=False)
class Offers(Table):
    user: Ints
    item: Ints
    substitute: Ints
    satisfaction: Floats


@dataclass(frozen=True, eq=False)
class History(Table):
    user: Ints
    item: Ints


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RoutingInstance(StoringInstance):
    """Servers, their users' demand, and the substitutes on offer. It has the fields of `Instance`, and these:

    - `server`, `rate`: each user's local server, and its radio rate.
    - `edge_rate`, `cloud_rate`: the rates between servers, and from the cloud.
    - `neighbours`: rows `[a, b]`, each pair once, of servers that may serve each other's users. By default all may, and
      with `[]` none.
    - `demand`: rows `[user, item, w]`, where w is the expected number of requests.
    - `offers`: optional rows `[user, item, substitute, satisfaction]`, each for a row of `demand`. Satisfaction is from
      0 to 1.
    - `alpha`, `beta`: the weights of service quality and of satisfaction.
    - `pinned`: optional, the items of each server. Only the routes are then left to decide.
    - `peer_limit`: optional, for each server the most Σ w · size that it sends to other servers' users, within a factor
      of 1 + 10⁻⁹.
    - `uncacheable`: the items that no server may store.
    - `history`: optional rows `[user, item]` in time order, from before the period of `demand`.
    """

    problem = "routing"
    setting_kinds: ClassVar = {
        "edge_rate": "rate",
        "cloud_rate": "rate",
        "alpha": "number",
        "beta": "number",
        "peer_limit": "bytes of each cache",
    }

    server: Ints
    rate: Floats
    edge_rate: float
    cloud_rate: float
    neighbours: Neighbours | None = None
    demand: Demand
    offers: Offers = Offers.checked("offers", [])  # noqa: RUF009  (a table cannot change)
    alpha: float
    beta: float
    pinned: Contents | None = None
    peer_limit: Floats | None = None
    history: History | None = None

    @property
    def users(self) -> int:
        return len(self.server)

    @property
    def asked(self) -> Demand:
        return self.demand

    @cached_property
    def offer_row(self) -> Ints:
        """For each offer, the row of `demand` that it is for."""
        demand, offers = self.demand, self.offers
        return frozen(positions(demand.user * self.items + demand.item, offers.user * self.items + offers.item))

    def _check_fields(self) -> None:
        self._check_uncacheable()
        self._set(
            server=ints("server", self.server),
            rate=floats("rate", self.rate),
            edge_rate=number("edge_rate", self.edge_rate, positive=True),
            cloud_rate=number("cloud_rate", self.cloud_rate, positive=True),
            alpha=number("alpha", self.alpha),
            beta=number("beta", self.beta),
        )
        check_index("server", self.server, self.caches)
        one_each("rate", self.rate, self.users, "users")
        require("rate", self.rate > 0, self.rate, "must be above 0")
        self._check_demand()
        self._check_offers()
        if self.neighbours is not None:
            self._check_neighbours()
        if self.pinned is not None:
            self._set(pinned=self._fitting("pinned", self.pinned))
        if self.peer_limit is not None:
            limit = floats("peer_limit", self.peer_limit)
            one_each("peer_limit", limit, self.caches, "servers")
            require("peer_limit", limit >= 0, limit, "must be 0 or more")
            self._set(peer_limit=limit)
        if self.history is not None:
            history = History.checked("history", self.history)
            history.check_indices("history", user=self.users, item=self.items)
            self._set(history=history)

    def _check_demand(self) -> None:
        demand = Demand.checked("demand", self.demand)
        limits.check_limit("rows of demand", len(demand), limits.DEMAND_ROWS)
        demand.check_indices("demand", user=self.users, item=self.items)
        demand.check_range("demand", "w")
        demand.check_distinct("demand", "user", "item")
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite((1 + demand.w.sum()) * (self.alpha + self.beta + self.size.max())):
                raise InputError("demand, alpha or beta are so large that their totals overflow; rescale them")
        self._set(demand=demand)

    def _check_offers(self) -> None:
        offers = Offers.checked("offers", self.offers)
        offers.check_indices("offers", user=self.users, item=self.items, substitute=self.items)
        offers.check_range("offers", "satisfaction", 1)
        require("offers[{}].substitute", offers.substitute != offers.item, offers.substitute, "must be another item")
        offers.check_distinct("offers", "user", "item", "substitute")
        self._set(offers=offers)
        if (self.offer_row < 0).any():
            at = self.offer_row.argmin()
            raise InputError(
                f"offers[{at}] is for user {offers.user[at]} and item {offers.item[at]}, which demand lacks"
            )

    def _check_neighbours(self) -> None:
        pairs = Neighbours.checked("neighbours", self.neighbours)
        pairs.check_indices("neighbours", a=self.caches, b=self.caches)
        if (pairs.a == pairs.b).any():
            at = np.argmax(pairs.a == pairs.b)
            raise InputError(f"neighbours[{at}] makes server {pairs.a[at]} its own neighbour")
        if repeat := first_repeat(np.minimum(pairs.a, pairs.b), np.maximum(pairs.a, pairs.b)):
            raise InputError(f"neighbours[{repeat[1]}] repeats the pair of neighbours[{repeat[0]}]")
        self._set(neighbours=pairs)


def neighbours_of(instance: RoutingInstance, server: int) -> Ints:
    pairs = instance.neighbours
    if pairs is None:
        return np.delete(np.arange(instance.caches), server)
    return np.sort(np.concatenate((pairs.b[pairs.a == server], pairs.a[pairs.b == server])))


@dataclass(frozen=True, eq=False)
class Routes(Table):
    item: Ints
    source: Ints


class RoutingSolution(Solution):
    """`placement[server]` lists the items stored, and `routes` has an `[item, source]` for each row of demand.

    The source is -1 for the cloud, or else the local server or a neighbour that holds the item.
    """

    problem = "routing"

    def __init__(self, placement: Contents | Sequence[Any], routes: Routes | Sequence[Any]) -> None:
        self.placement = Contents.checked("placement", placement)
        self.routes = Routes.checked("routes", routes)
