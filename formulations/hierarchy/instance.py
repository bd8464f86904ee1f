"""The instance and the solution of a hierarchy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..data import limits
from ..data.arrays import Ints, check_index, exact_sum, frozen, ints, one_each, require
from ..data.tables import Table
from ..errors import InputError
from ..solution import Solution
from ..trace import TraceInstance

ORIGIN = -1


@dataclass(frozen=True, eq=False)
class Requests(Table):
    cache: Ints
    item: Ints


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class HierarchyInstance(TraceInstance):
    """Requests at edges and their parents, which all start empty. It has the fields of `TraceInstance`, and these:

    - `parent`: for each cache, the one that its misses go to, or -1 for the origin. A parent has no parent.
    - `link_cost`: for each cache, the weight of its uplink: a whole number, 0 or more, and by default 1.
    - `requests`: rows `[cache, item]`. Request i is at time i. A parent may have requests of its own.
    - `cost`: with `"packets"` crossing a link costs its weight, and with `"bytes"` its weight times the item's size.
    - `warmup`: the first so many requests cost nothing.
    - `expires`: optional, for each request the last time at which what it brings from the origin is fresh. It is at
      least the request's own time.

    A `miss_cost` is multiplied by the weight of each link. An update goes through to the origin.
    """

    problem = "hierarchy"
    setting_kinds: ClassVar = {"link_cost": "whole number of each cache", "cost": "text", "warmup": "whole number"}

    parent: Ints
    requests: Requests
    link_cost: Ints | None = None

    @property
    def asked(self) -> Requests:
        return self.requests

    @cached_property
    def uplink(self) -> Ints:
        """The weight of each cache's uplink."""
        return frozen(np.ones(self.caches, np.int64)) if self.link_cost is None else self.link_cost

    @cached_property
    def top(self) -> Ints:
        """For each cache, the one of its path that is next to the origin: its parent, or else itself."""
        return frozen(np.where(self.parent == ORIGIN, np.arange(self.caches), self.parent))

    def _check_fields(self) -> None:
        parent = ints("parent", self.parent)
        one_each("parent", parent, self.caches, "caches")
        check_index("parent", parent, self.caches, ORIGIN)
        require("parent", (parent == ORIGIN) | (parent[parent] == ORIGIN), parent, "must be a cache without a parent")
        requests = Requests.checked("requests", self.requests)
        limits.check_limit("requests", len(requests), limits.REQUESTS)
        requests.check_indices("requests", cache=self.caches, item=self.items)
        self._set(parent=parent, requests=requests)
        if self.link_cost is not None:
            link_cost = ints("link_cost", self.link_cost)
            one_each("link_cost", link_cost, self.caches, "caches")
            require("link_cost", link_cost >= 0, link_cost, "must be 0 or more")
            self._set(link_cost=link_cost)
        self._check_costs()
        if (expires := self.expires) is not None:
            require("expires", expires >= np.arange(len(expires)), expires, "must be at least its request's time")
        most = limits.TOTAL_BYTES // self._heaviest_path()
        if len(self.requests) * int(self.size.max()) > most and exact_sum(self.size[self.requests.item]) > most:
            raise InputError("the size of all requests, times the link costs, is past 2^62")

    def _heaviest_path(self) -> int:
        return max(2 * int(self.uplink.max()), 1)


class HierarchySolution(Solution):
    """Three lists of integers, each with one entry for each request.

    - `hops`: how many links it climbs towards the origin; 0 is a hit at its own cache. The cache that serves it must
      hold a fresh copy, and passing one that does is allowed. The caches below get that copy, with its expiry.
    - `keep`, `keep_parent`: the last time at which its cache, and the parent, still hold the item, unless a later
      request for it reaches that cache first. `keep_parent` is ignored where no parent is reached. What a cache holds
      must fit at all times.
    """

    problem = "hierarchy"

    def __init__(
        self, hops: Ints | Sequence[int], keep: Ints | Sequence[int], keep_parent: Ints | Sequence[int]
    ) -> None:
        self.hops = ints("hops", hops)
        self.keep = ints("keep", keep)
        self.keep_parent = ints("keep_parent", keep_parent)

    @classmethod
    def _conformed(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given  # The constructor's messages name the position.
