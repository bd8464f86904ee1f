"""What a report needs to know of a plain trace: a delivery instance in which no transmission is shared.

The parts of a report that are delivery's own.

Delivery's own columns in the terminal.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...formulations.data.arrays import Floats, Ints
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.solution import HIT, DeliverySolution
from ...formulations.solution import share
from ..render.blocks import Block, Chart
from ..results import Number, Result
from ..shares import percent
from .base import Linear, Parts
from .causes import bars, foresight, left_out
from .palette import Palette
from .plans import stays
from .ranking import by_solver, metric_shares
from .standings import Group, Standing
from .wording import mean_note, number


class Trace(NamedTuple):
    """`floor` is the share of first requests, by requests and then by bytes. Unless `expiring`, no more need miss."""

    in_bytes: bool
    sized: bool
    expiring: bool
    floor: tuple[float, float]


class Traces:
    """Reads each instance once."""

    def __init__(self) -> None:
        self._known: dict[str, Trace | None] = {}
        self._costs: dict[str, str] = {}

    def of(self, result: Result) -> Trace | None:
        if result.fingerprint not in self._known:
            instance = result.load_instance()
            assert isinstance(instance, DeliveryInstance)
            self._known[result.fingerprint] = _trace(instance) if instance.independent else None
            self._costs[result.fingerprint] = instance.cost
        return self._known[result.fingerprint]

    def in_bytes(self, result: Result) -> bool:
        """Of any instance, a trace or not."""
        self.of(result)
        return self._costs[result.fingerprint] == "bytes"

    def any_expiring(self, group: Group) -> bool:
        return any(trace.expiring for runs in group.cases.values() if (trace := self.of(runs[0])))


def _trace(instance: DeliveryInstance) -> Trace:
    requests, start = instance.requests, instance.first_scored
    first = np.unique(requests.user * instance.items + requests.item, return_index=True)[1]
    missed, asked = instance.size[requests.item[first[first >= start]]], instance.size[requests.item[start:]]
    floor = share(len(missed), len(asked)), share(missed.sum(), asked.sum())
    return Trace(instance.cost == "bytes", bool(np.ptp(instance.size)), instance.expires is not None, floor)


MODES = {"local": "local hit", "xor": "XOR", "multicast": "multicast", "unicast": "unicast"}
RATIOS = {False: ("miss_ratio", "request miss ratio"), True: ("byte_miss_ratio", "byte miss ratio")}
HEADINGS = dict(RATIOS.values())
# Whether each ratio counts bytes, and whether it counts hits.
COUNTS = {
    "miss_ratio": (False, False),
    "byte_miss_ratio": (True, False),
    "hit_ratio": (False, True),
    "byte_hit_ratio": (True, True),
}


class DeliveryParts(Parts):
    plan_text = "each stay of an item in a cache, from the first to the last slot at whose start it is held"
    headings = HEADINGS

    def __init__(self, palette: Palette) -> None:
        super().__init__(palette)
        self._traces = Traces()

    def causes(self, group: Group) -> list[Block]:
        columns = metric_shares(**HEADINGS)
        future = foresight(group, "static", "fills the best fixed caches for the true request probabilities")
        if self._all_traces(group):
            table = by_solver(group, self.palette, columns, mean_note(group).strip())
            return [table, _misses(group, self._traces), *future]
        for mode, label in list(MODES.items())[1:]:
            columns[f"{label} packets"] = partial(_count, f"{mode}_transmissions")
        caption = f"Misses, and the transmissions that serve them.{mean_note(group)}"
        return [by_solver(group, self.palette, columns, caption), *future]

    def shares(self, group: Group) -> list[Block]:
        def in_mode(mode: str, run: Result) -> float:
            return share(run.metrics[f"{mode}_requests"], sum(run.metrics[f"{one}_requests"] for one in MODES))

        if self._all_traces(group):
            return []
        parts = {label: [one.mean_of(partial(in_mode, mode)) for one in group.solved] for mode, label in MODES.items()}
        caption = f"Requests by mode. Those served by XOR or multicast share a transmission.{mean_note(group)}"
        return [bars("requests by mode", caption, "share of the requests", group.solved, parts)]

    def losses(self, instance: DeliveryInstance, run: Result) -> Floats:
        """A shared transmission is charged to the request for its largest item."""
        solution, (slot, _, item) = run.solution, instance.requests.columns()
        assert isinstance(solution, DeliverySolution)
        cost = instance.item_cost[item] * (solution.packet != HIT)
        if not instance.independent:
            order = np.lexsort((cost, solution.packet, slot))
            cost[order[:-1][(np.diff(slot[order]) == 0) & (np.diff(solution.packet[order]) == 0)]] = 0
        return cost[instance.first_scored :].astype(float)

    def own_metrics(self, group: Group) -> list[str]:
        traces = [self._traces.of(runs[0]) for runs in group.cases.values()]
        in_bytes = any(map(self._traces.in_bytes, group.results))
        if not all(traces):
            return [*(["transmitted_bytes"] if in_bytes else []), "transmissions", "hit_ratio"]
        sized = any(trace and trace.sized for trace in traces)
        return [RATIOS[in_bytes][0], *([RATIOS[not in_bytes][0]] if sized else []), "hit_ratio"]

    def linear(self, run: Result, metric: str) -> Linear | None:
        if metric == ("transmitted_bytes" if self._traces.in_bytes(run) else "transmissions"):
            return Linear(1)
        trace = self._traces.of(run)
        if trace is None or not run.empty or metric not in COUNTS:
            return None
        in_bytes, hits = COUNTS[metric]
        if trace.sized and in_bytes != trace.in_bytes:
            return None
        return Linear(-run.empty, 1) if hits else Linear(run.empty)

    def floor(self, group: Group, metric: str) -> tuple[str, Callable[[Result], float]] | None:
        if metric not in COUNTS or not self._all_traces(group):
            return None
        in_bytes, hits = COUNTS[metric]

        def value(run: Result) -> float:
            missed = trace.floor[in_bytes] if (trace := self._traces.of(run)) else math.nan
            return 1 - missed if hits else missed

        expiring = "all but first requests" if hits else "first requests"
        return expiring if self._traces.any_expiring(group) else "infinite cache", value

    def plan(self, instance: DeliveryInstance, solution: DeliverySolution) -> dict[str, Ints]:
        slot, user, item = instance.requests.columns()
        return stays(instance, slot, user, item, solution.keep, unit="slot")

    def _all_traces(self, group: Group) -> bool:
        return all(self._traces.of(runs[0]) for runs in group.cases.values())


def _misses(group: Group, traces: Traces) -> Chart:
    def floor(run: Result) -> float:
        trace = traces.of(run)
        assert trace is not None
        return trace.floor[trace.in_bytes]

    room = "expiry, no-store or lack of room" if traces.any_expiring(group) else "lack of room"
    causes: dict[str, Callable[[Result], float]] = {
        "first requests": floor,
        room: lambda run: share(run.best_known or 0, run.empty or 0) - floor(run),
        "the policy": lambda run: share((run.objective or 0) - (run.best_known or 0), run.empty or 0),
    }
    # A real cache may be better than the best known solution, and then its misses cannot be split there.
    rows = [one for one in group.solved if all((run.objective or 0) >= (run.best_known or 0) for run in one.solved)]
    parts = {label: [standing.mean_of(cause) for standing in rows] for label, cause in causes.items()}
    caption = (
        f"Misses by cause. Every cache misses first requests; the best known solution also misses for {room}; "
        f"the rest is the policy's.{mean_note(group)}"
        + left_out(group, rows, "no solution or fewer misses than the best known one")
    )
    units = {
        "bytes" if trace.in_bytes else "requests" for runs in group.cases.values() if (trace := traces.of(runs[0]))
    }
    return bars("misses by cause", caption, f"share of the {' or '.join(sorted(units))}", rows, parts)


def _count(metric: str, standing: Standing) -> str:
    mean = standing.mean_metric(metric)
    return number(int(mean) if mean.is_integer() else round(mean, 1))


def columns(results: list[Result]) -> dict[str, Callable[[Standing], str]]:
    """Those that have something to say."""

    def saved(run: Result) -> Number:
        missed = sum(run.metrics[f"{mode}_requests"] for mode in ("unicast", "multicast", "xor"))
        return missed - run.metrics["transmissions"]

    solved = [result for result in results if result.objective is not None]
    figures: dict[str, Callable[[Standing], str]] = {}
    if any(run.metrics["miss_ratio"] != run.metrics["byte_miss_ratio"] for run in solved):
        figures["request\nmisses"] = lambda one: percent(one.mean_metric("miss_ratio"))
        figures["byte\nmisses"] = lambda one: percent(one.mean_metric("byte_miss_ratio"))
    if any(map(saved, solved)):
        figures["saved by\nsharing"] = lambda one: f"{one.mean_of(saved):,.1f}".removesuffix(".0")
    return figures
