"""What an item does in one cache at given charges: a threshold for each interval, or under expiry a longest path."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Floats
from ...formulations.data.limits import cores
from ...heuristics.traces.admission import by_area, typical_cutoff
from ...heuristics.traces.intervals import Chains, Intervals, best_runs
from ...heuristics.traces.search import CacheSearch
from .multipliers import Blocks, PathStep, Response, Spans, Step, paid_between, rank_of, spread
from .params import TraceParams


class CacheStep(Step):
    """Its spans are one cache's intervals. It starts from those that fill the cache on average."""

    def __init__(self, intervals: Intervals, params: TraceParams) -> None:
        self.intervals, self.params, cutoff = intervals, params, typical_cutoff(intervals)
        self.spans, self.all_gains = Spans(intervals.begin, intervals.end, intervals.size), int(intervals.gain.sum())
        self.blocks = Blocks([len(intervals.rows)], [intervals.capacity], [1 / cutoff], params.multipliers)
        self.share = (by_area(intervals) < cutoff).astype(np.float32)

    def round(self, search: CacheSearch) -> None:
        search.admit(rank_of(self._charge_for_gain(), self.share, self.params.cache.unkept_penalty))

    def _charge_for_gain(self) -> Array:
        charge, gain = self.blocks.charges(self.spans, np.empty_like(self.share)), self.intervals.gain
        return np.divide(charge, gain, out=charge, where=gain > 1, casting="unsafe")  # A gain of 0 counts as 1.


class Threshold(CacheStep):
    """An interval is kept if its gain is above its charge. One pass finds that, and moves its share in proportion."""

    _load: Floats = np.empty(0)

    def respond(self, workspace: Floats) -> Response:
        return self._response_of(self.intervals, self.share)

    def iterate_cheaply(self, most: int, budget: Budget) -> int:
        """Most intervals pay, or fail to, by far. These iterations leave them as they are."""
        params = self.params.threshold
        if len(self.share) <= params.least_part:
            return 0
        charge, iterations = self._charge_for_gain(), min(most, params.marginal_steps)
        near = (charge * params.margin > 1) & (charge < params.margin)
        moving = np.flatnonzero(near | (self.share != (charge < 1)))
        intervals, share = self.intervals.take(moving), self.share[moving]
        for _ in range(iterations if len(moving) else 0):
            if not budget.expired():
                response = self._response_of(intervals, share)
                self.blocks.move(response.load, response.undecided, response.rate)
        self.share[moving] = share
        return iterations

    def _response_of(self, intervals: Intervals, share: Array) -> Response:
        params, shift, paid = self.params.threshold, self.blocks.shift, self.blocks.paid()
        new_blocks = len(self._load) != len(self.blocks.multiplier)

        def move(part: slice) -> tuple[float, Floats]:
            changes = np.zeros((2, len(paid)))
            some = intervals.take(part)
            return _move_shares(some, shift, paid, share[part], params.share_rate, new_blocks, *changes), changes

        # The parts go by the instance alone, so that the sums are the same on any number of cores.
        length = max(params.least_part, len(share) // params.most_parts + 1)
        parts = [slice(first, first + length) for first in range(0, len(share), length)]
        with ThreadPoolExecutor(cores()) as threads:
            surpluses, changes = zip(*(threads.map if parts[1:] else map)(move, parts), strict=True)
        added, undecided = np.cumsum(sum(changes), axis=1)[:, :-1]
        self._load = added if new_blocks else self._load + added
        return Response(sum(surpluses), sum(surpluses), self._load, undecided, 1 / params.share_rate)


class LongestPath(CacheStep, PathStep):
    """Under expiry a run of hits lives on the copy that was fetched at its start, so an item chooses its fetches."""

    def __init__(self, intervals: Intervals, chains: Chains, params: TraceParams) -> None:
        super().__init__(intervals.take(chains.order), params)
        self._chains = chains

    def choose(self, charge: Floats, chosen: Bools) -> tuple[float, float]:
        surplus = best_runs(self._chains, np.subtract(self.intervals.gain, charge, out=charge), chosen)
        return surplus, surplus  # `best_runs` has allowed for the terms that cancel.

    def round(self, search: CacheSearch) -> None:
        params, charge, share = self.params.cache, np.empty_like(self.share), np.empty_like(self.share)
        charge[self._chains.order], share[self._chains.order] = self._charge_for_gain(), self.share
        unkept = 1 - 2 * share  # From -1 for an interval that is kept whole, to 1.
        search.admit(rank_of(charge.copy(), share, params.unkept_penalty), charge * (1 + params.charge_bias * unkept))


def step_for(intervals: Intervals, chains: Chains | None, params: TraceParams) -> CacheStep:
    return Threshold(intervals, params) if chains is None else LongestPath(intervals, chains, params)


@compiled
def _move_shares(
    intervals: Intervals,
    shift: int,
    paid: Floats,
    share: Array,
    rate: float,
    whole_load: bool,
    added: Floats,
    undecided: Floats,
) -> float:
    """Move the shares towards the intervals that pay at these multipliers, and return the total surplus of those.

    The running sums of `added` become what each block's mean load gains, or with `whole_load` all of it. Those of
    `undecided` become the bytes in the block whose share is still moving.
    """
    surplus = 0.0
    for at in range(len(share)):
        begin, end, size, gain = intervals.begin[at], intervals.end[at], intervals.size[at], intervals.gain[at]
        charge, before = size * paid_between(paid, shift, begin, end), share[at]
        surplus += max(gain - charge, 0.0)
        if before != (charge < gain):
            share[at] = min(max(before + rate * (gain - charge) / (gain + charge), 0.0), 1.0)
            undecided[begin >> shift] += size
            undecided[(end >> shift) + 1] -= size
        elif not whole_load:
            continue
        spread(added, shift, begin, end, (share[at] - (0.0 if whole_load else before)) * size)
    return surplus
