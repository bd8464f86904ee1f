"""The instance and the solution of delivery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..data import limits
from ..data.arrays import Bools, Floats, Ints, check_total_bytes, frozen, ints, require
from ..data.tables import Table
from ..errors import InputError, unknown
from ..solution import Solution
from ..trace import BY_REQUEST, TraceInstance

SHARING = ("xor", "multicast", "none")
HIT = -1


@dataclass(frozen=True, eq=False)
class Requests(Table):
    slot: Ints
    user: Ints
    item: Ints


@dataclass(frozen=True, eq=False)
class Probabilities(Table):
    user: Ints
    item: Ints
    p: Floats


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DeliveryInstance(TraceInstance):
    """The requests of users who each have a cache. It has the fields of `TraceInstance`, and these:

    - `requests`: rows `[slot, user, item]`, sorted by slot. A user asks at most once in a slot.
    - `sharing`: `"xor"`, `"multicast"`, or `"none"` for caches on separate links, such as a CDN's sites.
    - `cost`: with `"packets"` a transmission costs 1, and with `"bytes"` the size of its largest item.
    - `warmup`: transmissions in earlier slots than this cost nothing.
    - `probabilities`: optional rows `[user, item, p]`, which add up to at most 1 for a user: the law that the requests
      were drawn from. Any solver may read it.
    - `expires`: optional, for each request the last slot in which a copy that it transmits is fresh. It is at least the
      request's own slot, which marks a reply that may not be stored. It need not grow from one request for an item to
      the next, so it also carries purges.

    `expires`, `miss_cost` and `updates` need one user or `"none"`.
    """

    problem = "delivery"
    setting_kinds: ClassVar = {"sharing": "text", "cost": "text", "warmup": "whole number"}

    requests: Requests
    sharing: str = "xor"
    probabilities: Probabilities | None = None

    @property
    def users(self) -> int:
        return self.caches

    @property
    def asked(self) -> Requests:
        return self.requests

    @cached_property
    def first_scored(self) -> int:
        """The first row of `requests` after the warm-up."""
        return int(np.searchsorted(self.requests.slot, self.warmup))

    @cached_property
    def storable(self) -> Bools | None:
        """Whether the copy that each request would bring is fresh in the next slot. None where nothing expires."""
        return None if self.expires is None else frozen(self.expires > self.requests.slot)

    @property
    def separate(self) -> bool:
        """Whether no transmission can be shared, whatever is asked for."""
        return self.sharing == "none" or self.users == 1

    @cached_property
    def independent(self) -> bool:
        """Whether no two scored requests can share a transmission, so that each cache is a problem of its own."""
        slot = self.requests.slot[self.first_scored :]
        return self.sharing == "none" or not (slot[1:] == slot[:-1]).any()

    def slot_starts(self) -> Ints:
        """The first row of each slot that has requests, and then the number of rows."""
        slot = self.requests.slot
        return np.flatnonzero(np.concatenate(([True], slot[1:] != slot[:-1], [True]))[: len(slot) + 1])

    def excerpt(self, rows: slice, warmup: int, **changes: Any) -> "DeliveryInstance":
        """These requests alone, from empty caches. They are copies, since a view would lead to the others."""
        own = {name: getattr(self, name)[rows].copy() for name in BY_REQUEST if getattr(self, name) is not None}
        return self.replace(
            requests=Requests(*(one[rows].copy() for one in self.requests.columns())), warmup=warmup, **own | changes
        )

    def label(self, kind: str, index: int) -> str:
        """Here a cache is a user, so either list of labels names both."""
        other = {"users": "caches", "caches": "users"}.get(kind, kind)
        return super().label(kind if kind in self.labels else other, index)

    def why_trivial(self) -> str | None:
        if not len(self.requests):
            return super().why_trivial()
        keys = self.requests.user * self.items + self.requests.item
        keys.sort()
        if (keys[1:] == keys[:-1]).any():
            return None
        return "No cache is asked twice for an item, so none can hit; group the users into fewer caches"

    def _check_fields(self) -> None:
        if self.sharing not in SHARING:
            raise unknown("sharing", str(self.sharing), SHARING)
        requests = Requests.checked("requests", self.requests)
        limits.check_limit("requests", len(requests), limits.REQUESTS)
        requests.check_indices("requests", slot=limits.SLOT_NUMBER, user=self.users, item=self.items)
        requests.check_sorted("requests", "slot")
        requests.check_distinct("requests", "slot", "user")
        if len(requests) * int(self.size.max()) > limits.TOTAL_BYTES:
            check_total_bytes("the size of all requests", self.size[requests.item])
        self._set(requests=requests)
        if self.sharing == "xor" and self.users > limits.USERS_IN_A_CODED_SLOT:
            busiest = int(np.diff(self.slot_starts()).max(initial=0))
            limits.check_limit("users in one slot", busiest, limits.USERS_IN_A_CODED_SLOT, "set sharing to multicast")
        if self.probabilities is not None:
            self._check_probabilities()
        for name, what in zip(BY_REQUEST, ("expiry", "miss_cost", "an update"), strict=True):
            if getattr(self, name) is not None and not self.separate:
                raise InputError(f"{what} is for one cache or for sharing=none, not for sharing={self.sharing}")
        self._check_costs()
        if self.expires is not None:
            require("expires", self.expires >= requests.slot, self.expires, "must be at least its request's slot")

    def _check_probabilities(self) -> None:
        law = Probabilities.checked("probabilities", self.probabilities)
        law.check_indices("probabilities", user=self.users, item=self.items)
        law.check_range("probabilities", "p", 1)
        law.check_distinct("probabilities", "user", "item")
        total = np.bincount(law.user, law.p)
        if (total > 1 + 1e-9).any():
            user = np.argmax(total > 1 + 1e-9)
            raise InputError(f"probabilities of user {user} add up to {total[user]:.12g}, more than 1")
        self._set(probabilities=law)


class DeliverySolution(Solution):
    """Two lists of integers, each with one entry for each request.

    - `keep`: the last slot at whose start the user still holds the item. The request's own slot declines to cache it. A
      user holds an item at the start of slot t if its latest earlier request for it has keep ≥ t. What it holds must
      fit at the start of every slot, up to the last one with a request.
    - `packet`: -1 for a local hit, which needs the user to hold the item. Otherwise it is a label of 0 or more, and the
      requests of one slot with one label share a transmission. Sending an item that its user holds is allowed.
    """

    problem = "delivery"

    def __init__(self, keep: Ints | Sequence[int], packet: Ints | Sequence[int]) -> None:
        self.keep = ints("keep", keep)
        self.packet = ints("packet", packet)

    @classmethod
    def _conformed(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given  # The constructor's messages name the position.
