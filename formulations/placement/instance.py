"""Placement's instance and solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np

from ..data import limits
from ..data.arrays import Floats, Ints, check_index, floats, number, one_each, require, sequence, whole_number
from ..data.serialization import check_keys
from ..data.tables import Columns, Contents, Links, Table
from ..errors import Infeasible, InputError
from ..instance import StoringInstance
from ..solution import Solution

USABLE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Demand(Table):
    slot: Ints
    user: Ints
    item: Ints
    p: Floats


@dataclass(frozen=True, eq=False)
class Held(Table):
    slot: Ints
    user: Ints
    item: Ints
    h: Floats


@dataclass(frozen=True, eq=False)
class Weights(Table):
    hit: Floats
    redundancy: Floats
    delay: Floats


@dataclass(frozen=True, eq=False)
class History(Table):
    slot: Ints
    user: Ints
    item: Ints


@dataclass(frozen=True, eq=False)
class Probabilities(Table):
    station: Ints
    item: Ints
    p: Floats


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PlacementInstance(StoringInstance):
    """Stations, their users' links, and the demand of each slot. It has the fields of `Instance`, and these:

    - `backhaul`: each station's long-run mean rate to the core network.
    - `backhaul_factor`: ξ > 0, which multiplies the backhaul delay.
    - `links`: rows `[user, station, rate]`. Each user needs one.
    - `slots`: the number of slots, T.
    - `demand`: rows `[slot, user, item, p]`, where p is a probability or a count.
    - `forecast`: optional rows like `demand`, which online solvers see in its place.
    - `held`: optional rows `[slot, user, item, h]`, where h is the chance that the device serves the item itself.
    - `weights`: one row `[w_hit, w_redundancy, w_delay]` for each slot.
    - `hidden_weights`: whether online solvers must infer the weights from their rewards.
    - `fetch_cost`: κ ≥ 0.
    - `initial`: for each station, its items before slot 0. By default it is empty.
    - `uncacheable`: the items that no station may store. Their requests count as misses.
    - `history`: optional rows `[slot, user, item]` in time order, from slot -1: the requests that reached the network.
    - `probabilities`: optional rows `[station, item, p]`, which add up to 1 for a station: the law from which each
      request of its home users was drawn, independently. It gives the online gap, and online solvers are not shown it.
    """

    problem = "placement"
    setting_kinds: ClassVar = {
        "backhaul": "rate of each cache",
        "backhaul_factor": "number",
        "weights": "row of each slot",
        "hidden_weights": "flag",
        "fetch_cost": "number",
    }

    backhaul: Floats
    backhaul_factor: float = 1.0
    links: Links
    slots: int = 1
    demand: Demand
    forecast: Demand | None = None
    held: Held = Held.checked("held", [])  # noqa: RUF009  (a table cannot change)
    weights: Weights
    hidden_weights: bool = False
    fetch_cost: float = 0.0
    initial: Contents | None = None
    history: History | None = None
    probabilities: Probabilities | None = None

    @cached_property
    def users(self) -> int:
        return int(self.links.user.max(initial=-1)) + 1

    @property
    def asked(self) -> Demand:
        return self.demand

    @cached_property
    def ranked_links(self) -> Links:
        """The links by user, fastest first, and the lowest station first on a tie."""
        return self.links.take(np.lexsort((self.links.station, -self.links.rate, self.links.user)))

    @cached_property
    def home(self) -> Ints:
        """For each user, the station of its fastest link."""
        return self.ranked_links.first_of_each(self.users).station

    @property
    def shown_demand(self) -> Demand:
        """What an online solver is shown in place of `demand`."""
        return self.demand if self.forecast is None else self.forecast

    @property
    def initial_contents(self) -> Contents:
        return Contents.empty(self.caches) if self.initial is None else self.initial

    def _check_fields(self) -> None:
        self._check_uncacheable()
        self._set(
            backhaul=floats("backhaul", self.backhaul),
            backhaul_factor=number("backhaul_factor", self.backhaul_factor, positive=True),
            slots=whole_number("slots", self.slots, 1),
            weights=Weights.checked("weights", self.weights),
            fetch_cost=number("fetch_cost", self.fetch_cost),
        )
        check_slots(self.slots, self.caches)
        one_each("backhaul", self.backhaul, self.caches, "stations")
        require("backhaul", self.backhaul > 0, self.backhaul, "must be above 0")
        one_each("weights", self.weights.hit, self.slots, "slots")
        for term in ("hit", "redundancy", "delay"):
            self.weights.check_range("weights", term)
        if not isinstance(self.hidden_weights, bool):
            raise InputError(f"hidden_weights must be true or false, not {self.hidden_weights!r}")
        self._check_links()
        self._check_rows("demand", Demand, "p", np.inf)
        self._check_rows("held", Held, "h", 1)
        if self.forecast is not None:
            self._check_rows("forecast", Demand, "p", np.inf)
        if self.initial is not None:
            self._set(initial=self._fitting("initial", self.initial))
        if self.history is not None:
            history = History.checked("history", self.history)
            check_index("history[{}].slot", history.slot, self.slots, first=-1)
            history.check_indices("history", user=self.users, item=self.items)
            history.check_sorted("history", "slot")
            self._set(history=history)
        if self.probabilities is not None:
            self._check_probabilities()
        self._check_no_overflow()

    def _check_probabilities(self) -> None:
        law = Probabilities.checked("probabilities", self.probabilities)
        law.check_indices("probabilities", station=self.caches, item=self.items)
        law.check_range("probabilities", "p", 1)
        law.check_distinct("probabilities", "station", "item")
        total = np.bincount(law.station, law.p, self.caches)
        if (wrong := (abs(total - 1) > 1e-9) & (total > 0)).any():
            raise InputError(f"probabilities of station {wrong.argmax()} add up to {total[wrong][0]:.12g}, not to 1")
        self._set(probabilities=law)

    def _check_links(self) -> None:
        links = Links.checked("links", self.links)
        links.check_range("links", "user")
        links.check_indices("links", station=self.caches)
        require("links[{}].rate", links.rate > 0, links.rate, "must be above 0")
        links.check_distinct("links", "user", "station")
        linked = np.unique(links.user)
        if len(linked) and linked[-1] >= len(linked):
            user = np.argmax(linked != np.arange(len(linked)))
            raise InputError(f"links has no row for user {user}; every user up to {linked[-1]} needs one")
        self._set(links=links)

    def _check_rows(self, name: str, kind: type[Table], column: str, most: float) -> None:
        table = kind.checked(name, getattr(self, name))
        limits.check_limit(f"rows of {name}", len(table), limits.DEMAND_ROWS)
        table.check_indices(name, slot=self.slots, user=self.users, item=self.items)
        table.check_range(name, column, most)
        table.check_distinct(name, "slot", "user", "item")
        self._set(**{name: table})

    def _check_no_overflow(self) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            per_bit = 1 / self.links.rate.min(initial=np.inf) + self.backhaul_factor / self.backhaul.min()
            most_delay = (1 + self.demand.p.sum() + self.shown_demand.p.sum()) * per_bit * 8 * self.size.max()
            most_value = self.fetch_cost + sum(column.sum() for column in self.weights.columns())
        if not np.isfinite(most_delay) or not np.isfinite(most_value):
            raise InputError("demand, rates or weights are so extreme that their totals overflow; rescale them")


def check_slots(slots: int, stations: int, advice: str = "") -> None:
    limits.check_limit("slots", slots, limits.SLOTS, advice)
    limits.check_limit("slots × stations", slots * stations, limits.STATION_SLOTS, advice)


class PlacementSolution(Solution):
    """`PlacementSolution(placement)`, where `placement[slot][station]` lists the items stored.

    In memory, list `slot * stations + station` of `contents` holds them.
    """

    problem = "placement"

    def __init__(self, placement: Sequence[Any]) -> None:
        slots = [Contents.checked(f"placement[{t}]", lists) for t, lists in enumerate(sequence("placement", placement))]
        for slot, contents in enumerate(slots):
            if len(contents) != len(slots[0]):
                raise Infeasible(f"placement has {len(slots[0])} stations in slot 0 but {len(contents)} in slot {slot}")
        self.slots = len(slots)
        self.contents = Contents.joined([contents[n] for contents in slots for n in range(len(contents))])

    @classmethod
    def from_contents(cls, slots: int, contents: Contents) -> Self:
        solution = cls([])
        solution.slots, solution.contents = slots, Contents.checked("placement", contents)
        return solution

    def to_fields(self, *, compact: bool) -> dict[str, Any]:
        return {"slots": self.slots, "contents": self.contents} if compact else {"placement": self.placement}

    @classmethod
    def from_fields(cls, given: dict[str, Any]) -> Self:
        if isinstance(given.get("contents"), Columns | Contents) and "slots" in given:
            return cls.from_contents(given["slots"], given["contents"])
        check_keys(given, signature(cls).parameters)
        return cls(**given)

    @property
    def stations(self) -> int:
        return len(self.contents) // max(self.slots, 1)

    @property
    def placement(self) -> list[list[list[int]]]:
        return [self.in_slot(slot).lists() for slot in range(self.slots)]

    def in_slot(self, slot: int) -> Contents:
        return self.contents.part(slot * self.stations, (slot + 1) * self.stations)
