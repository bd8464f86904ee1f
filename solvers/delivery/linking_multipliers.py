"""The Lagrangian bound of delivery with shared transmissions. docs/bounds.md has the proof."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Floats, Ints
from ...formulations.data.machine import cores
from ...formulations.delivery.sharing import Sharing
from .packet_profits import send
from .params import SHARED

PAIRS_IN_A_PART = 100_000


class LinkingMultipliers:
    """Multipliers on each request's service, on each link between an interval and its uses, and on each step's bytes.

    What is left falls apart into the best packet that each request could lead, and the best interval for each fetch.
    The multipliers follow an average of the recent subgradients. `x` is the same average of the intervals chosen.
    """

    def __init__(self, shared: Sharing, per_byte: Floats) -> None:
        self.shared, self._per_byte = shared, per_byte.copy()
        self._least_per_byte = 1e-3 * per_byte
        paid = np.concatenate(([0.0], np.cumsum(per_byte)))
        self._linking = shared.size[shared.origin] * (paid[shared.until] - paid[shared.since])
        self._service = shared.member_cost / 2
        request_cost = np.zeros(len(shared.row))
        request_cost[np.argsort(shared.row)[shared.member_row]] = shared.member_cost
        self._linking_scale = request_cost[shared.until]
        self._unserved, self._overused = np.zeros(len(shared.member_row)), np.zeros(len(shared.origin))
        self._overflow = np.zeros(len(shared.row))
        self.x = np.zeros(len(shared.origin))
        self._best, self.iterations = 0.0, 0

    def improve(self) -> None:
        shared, rate = self.shared, SHARED.first_rate / (1 + self.iterations / SHARED.rate_decay) ** SHARED.rate_power
        self.iterations += 1
        served, used = np.zeros(len(self._unserved)), np.zeros(len(self.x))

        nodes = max(1, min(SHARED.packet_nodes, 20 * SHARED.packet_nodes * len(served) // max(len(shared.need), 1)))

        def profit(rounds: Ints) -> float:
            return send(shared, rounds, self._service, self._linking, nodes, served, used)

        # Rounds share no member and no interval, so threads write to different places.
        parts = np.array_split(np.arange(len(shared.round_start) - 1), 1 + len(shared.need) // PAIRS_IN_A_PART)
        with ThreadPoolExecutor(cores()) as threads:
            profits = sum((threads.map if len(parts) > 1 else map)(profit, parts))
        retaining, held, load = _retain(shared, self._linking, self._per_byte)
        space = float(self._per_byte @ shared.capacity)
        magnitude = self._service.sum() + self._linking.sum() + space + profits
        error = 8 * (len(used) + len(served) + 100) * np.finfo(float).eps * magnitude
        self._best = max(self._best, self._service.sum() - profits + retaining - space - error)

        _follow(self._service, self._unserved, 1 - served, shared.member_cost * rate)
        _follow(self._linking, self._overused, used - held, self._linking_scale * rate)
        overflow = np.clip(load / np.maximum(shared.capacity, 1) - 1, -1, 1)
        self._overflow += (1 - SHARED.memory) * (overflow - self._overflow)
        factor = np.exp(SHARED.capacity_rate * rate * self._overflow)
        self._per_byte = np.maximum(self._per_byte * factor, self._least_per_byte)
        self.x += SHARED.solution_rate * (held - self.x)

    def bound(self) -> int:
        return ceil(self._best)


@compiled
def _follow(multiplier: Floats, direction: Floats, gradient: Floats, length: Floats) -> None:
    for at in range(len(multiplier)):
        direction[at] += (1 - SHARED.memory) * (gradient[at] - direction[at])
        multiplier[at] = max(multiplier[at] + length[at] * direction[at], 0.0)


@compiled
def _retain(shared: Sharing, linking: Floats, per_byte: Floats) -> tuple[float, Floats, Floats]:
    """Each item is kept for as long as earns most. Returns charges less earnings, the intervals, and the loads."""
    paid = np.concatenate((np.zeros(1), np.cumsum(per_byte)))
    total, held, change = 0.0, np.zeros(len(linking)), np.zeros(len(paid))
    for origin in range(len(shared.row)):
        first, earned, best, last = shared.interval_start[origin], 0.0, 0.0, -1
        for interval in range(first, shared.interval_start[origin + 1]):
            earned += linking[interval]
            net = shared.size[origin] * (paid[shared.until[interval]] - paid[origin]) - earned
            if net < best:
                best, last = net, interval
        if last >= 0:
            total += best
            held[first : last + 1] = 1
            change[origin] += shared.size[origin]
            change[shared.until[last]] -= shared.size[origin]
    return total, held, np.cumsum(change[:-1])
