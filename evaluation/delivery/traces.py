"""What a report needs to know of a plain trace: a delivery instance in which no transmission is shared."""

from typing import NamedTuple

import numpy as np

from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.solution import share
from ..results import Result
from ..summary.standings import Group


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
