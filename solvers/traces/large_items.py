"""One cache's largest items solved exactly. They are what a relaxation gets wrong, since it may keep parts of them.

What they can save alone, plus the bound for the others alone, limits what all can save together.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Ints
from ...formulations.delivery.instance import HIT, DeliveryInstance, DeliverySolution, Requests
from ...heuristics.packets import with_packets
from ...heuristics.traces.admission import by_area, typical_cutoff
from ...heuristics.traces.intervals import Intervals
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from ..mip.sharing import sharing_milp
from .params import SEPARATE


class Found(NamedTuple):
    """`most_saved` holds for the `large` intervals, were they alone in the cache. The rest is for `admit`."""

    large: Bools
    most_saved: int
    rank: Array
    charge: Array


def solve_large_items(cache: Intervals, kept: Bools, wide: bool, budget: Budget) -> Found | None:
    """All items if the trace is short. Otherwise the large ones, if the bracket is `wide` enough to be worth it."""
    for share in (0, *SEPARATE.large) if wide else (0,):
        large = cache.size >= share * cache.capacity
        if not 0 < np.count_nonzero(large) <= SEPARATE.most_exact:
            continue
        part = cache.take(large)
        alone, begin, end = _as_instance(part)
        bracket, keep = Bracket(alone, budget), np.arange(len(alone.requests))
        keep[begin[kept[large]]] = end[kept[large]]
        bracket.offer(with_packets(alone, keep))
        if solve_if_small(bracket, sharing_milp) and bracket.bound is not None:
            assert isinstance(bracket.solution, DeliverySolution)
            rank = by_area(cache)
            rank[large] = np.where(bracket.solution.packet[end] == HIT, 0, 2 * rank.max())
            return Found(large, int(bracket.empty - bracket.bound), rank, rank / typical_cutoff(cache))
    return None


def _as_instance(part: Intervals) -> tuple[DeliveryInstance, Ints, Ints]:
    """One cache that has these intervals and no others, with the request at each one's begin and end."""
    used = np.union1d(part.begin, part.end)
    begin, end = np.searchsorted(used, (part.begin, part.end))
    item, size = np.arange(len(used)), np.ones(len(used), np.int64)
    for origin, use in zip(begin.tolist(), end.tolist(), strict=True):
        item[use] = item[origin]
    size[item[end]] = part.size
    alone = DeliveryInstance(
        size=size,
        capacity=np.array([part.capacity]),
        requests=Requests(np.arange(len(used)), np.zeros_like(item), item),
        cost="bytes" if part.gain.max() > 1 else "packets",
        warmup=int(end[part.gain == 0].max(initial=-1)) + 1,
        expires=np.searchsorted(used, part.expires[used], "right") - 1 if len(part.expires) else None,
    )
    return alone, begin, end
