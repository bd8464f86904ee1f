"""What delivery and hierarchies have in common: requests in time order, and what each of them costs."""

from dataclasses import dataclass
from functools import cached_property
from math import frexp, ldexp
from typing import TYPE_CHECKING, Any

import numpy as np

from .data import limits
from .data.arrays import Array, Bools, Ints, flags, floats, frozen, ints, one_each, require, whole_number
from .errors import InputError, unknown
from .instance import Instance

COSTS = ("packets", "bytes")
BY_REQUEST = ("expires", "miss_cost", "updates")
# Costs with fractions are counted in a unit so fine that they add up to about 2 ** this. Floats add such sums exactly.
COST_BITS = 50


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TraceInstance(Instance):
    """Delivery and hierarchies share these optional fields, each with one entry for each request.

    - `miss_cost`: what transmitting the request costs, 0 or more, in any unit. It takes the place of `cost`. The
      objective is a whole number if every entry is.
    - `updates`: 1 where the row is no read, but supplies the item, as a key-value `set` does. It is never a hit, costs
      nothing, and counts in no ratio. It replaces any copy and its expiry, and the cache may keep it.
    """

    if TYPE_CHECKING:
        requests: Any

    cost: str = "packets"
    warmup: int = 0
    expires: Ints | None = None
    miss_cost: Array | None = None
    updates: Bools | None = None

    @cached_property
    def item_cost(self) -> Ints:
        """What sending each item costs by `cost`."""
        return self.size if self.cost == "bytes" else frozen(np.ones(self.items, np.int64))

    def reads(self, first: int) -> slice | Ints:
        """The rows from `first` on that are no updates."""
        return slice(first, None) if self.updates is None else first + np.flatnonzero(~self.updates[first:])

    def cost_of(self, rows: Any) -> Array:
        """What sending each of these requests alone costs, were it past the warm-up."""
        cost = self.item_cost[self.requests.item[rows]] if self.miss_cost is None else self.miss_cost[rows]
        return cost if self.updates is None else cost * ~self.updates[rows]

    @property
    def is_plain(self) -> bool:
        """Whether a request is no more than its item."""
        return all(getattr(self, name) is None for name in BY_REQUEST)

    @property
    def has_whole_costs(self) -> bool:
        return self.miss_cost is None or self.miss_cost.dtype.kind == "i"

    @cached_property
    def cost_unit(self) -> float:
        """The searches count costs in whole multiples of this."""
        if self.miss_cost is None or self.has_whole_costs:
            return 1
        return ldexp(1, max(frexp(self.miss_cost.sum() * self._heaviest_path())[1] - COST_BITS, -1000))

    def in_cost_units(self, cost: Array) -> Ints:
        """Rounded up, so that a limit on what hits save holds for the true costs too."""
        return cost if self.has_whole_costs else np.ceil(cost / self.cost_unit).astype(np.int64)

    def to_fields(self, *, compact: bool) -> dict[str, Any]:
        stored = super().to_fields(compact=compact)
        return stored if self.updates is None else stored | {"updates": self.updates.view(np.int8)}

    def _heaviest_path(self) -> int:
        """At least the factor by which a miss multiplies its cost."""
        return 1

    def _check_costs(self) -> None:
        if self.cost not in COSTS:
            raise unknown("cost", str(self.cost), COSTS)
        self._set(warmup=whole_number("warmup", self.warmup, 0))
        for name, read in zip(BY_REQUEST, (ints, _costs, flags), strict=True):
            if getattr(self, name) is not None:
                self._set(**{name: read(name, getattr(self, name))})
                one_each(name, getattr(self, name), len(self.requests), "requests")
        if self.miss_cost is not None and self.miss_cost.sum(dtype=float) * self._heaviest_path() > limits.TOTAL_BYTES:
            raise InputError("miss_cost adds up to more than 2^62; count it in a larger unit")


def _costs(name: str, values: Any) -> Array:
    """As integers, where all are whole."""
    cost = floats(name, values)
    require(name, cost >= 0, cost, "must be 0 or more")
    return ints(name, values) if cost.max(initial=0) <= limits.TOTAL_BYTES and (cost == np.floor(cost)).all() else cost


def first_requests(instance: TraceInstance) -> Array:
    """The row of each item's first request of all."""
    item = instance.requests.item
    first = np.full(instance.items, len(item), np.int32)
    np.minimum.at(first, item, np.arange(len(item), dtype=np.int32))
    return first[first < len(item)]
