"""The Lagrangian bound of delivery with shared transmissions, and the rounds in which it takes turns with the search.

Service has rewards α, the links between intervals and their uses have multipliers w, capacity has μ, and cuts have ν.
The rewards are lowered until no packet pays, and the items then fall apart. docs/reference/proofs.md has the proof.
"""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled
from ...formulations.data.arrays import Floats, Ints
from ...formulations.data.limits import cores
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.sharing import Sharing
from ...heuristics.coded.search import CodedSearch
from ...heuristics.traces.belady import belady
from ..bracket import Bracket
from ..mip.branching import solve_if_small
from ..mip.sharing import sharing_milp
from .cover_cuts import cuts_can_help, violated_cuts
from .packet_profits import Packets, lower_rewards
from .params import CodedParams
from .restricted_lp import RestrictedLp


class SharedPackets:
    def __init__(self, bracket: Bracket, rng: np.random.Generator, params: CodedParams) -> None:
        assert isinstance(bracket.instance, DeliveryInstance)
        if not bracket.done():
            bracket.offer(belady(bracket.instance, bracket.budget, rng))
        self.bracket, self.search = bracket, CodedSearch(bracket, rng, params.search.annealing)
        self.multipliers = LinkingMultipliers(self.search.shared, self.search.typical_price, params)
        self._params = rounds = params.rounds
        # Large instances can afford few rounds, and small ones should not need many.
        self._scale = int(np.clip(rounds.small_pairs // (len(self.search.shared.need) + 1), 1, rounds.most_scale))
        # Counts of iterations. Where the search is slow, the bound should not have to wait for it.
        self._due, self._reported = self._scale * min(int(self.search.move_time), rounds.iterations), 0

    def tighten(self, effort: int) -> None:
        bracket, multipliers, reported, before = self.bracket, self.multipliers, self._reported, self.bracket.bound or 0
        # One bound after another, so that it changes nothing how many iterations were done beforehand.
        while not bracket.closed() and (self._reported < len(multipliers.bounds) or self._iterate()):
            bracket.prove(multipliers.bounds[self._reported])
            self._reported += 1
        gaining = (bracket.bound or 0) - before > self._params.fast_gain * bracket.width()
        self._due += self._params.iterations * self._scale * (effort if gaining else 1)
        if self._reported > reported and not bracket.done():
            self.search.follow(multipliers.x, multipliers.lp.mean.per_byte)

    def polish(self, effort: int) -> None:
        """Meanwhile the other cores start on the next round's iterations."""
        searching = cores() > 1

        def iterate() -> None:
            while searching and self._iterate():
                pass

        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(iterate)
            try:
                self.search.improve(ceil(self._params.sweeps * self._scale * effort / self.search.move_time))
            finally:
                searching = False
            job.result()
        if self.bracket.budget.expired():
            self.bracket.prove(max(self.multipliers.bounds, default=0))

    def finish(self) -> None:
        solve_if_small(self.bracket, sharing_milp)

    def _iterate(self) -> bool:
        """Improve the multipliers once, if that is due."""
        multipliers, budget = self.multipliers, self.bracket.budget
        due = len(multipliers.bounds) < self._due and not multipliers.settled() and not budget.expired()
        if due:
            multipliers.improve(budget)
        return due


class LinkingMultipliers:
    """Multipliers on each request's service, each link between an interval and its uses, each step and each cut.

    They are the duals of a restricted LP, and proving their bound finds the packets that it lacks: column generation.
    `x` is the share of each interval that the LP holds, and `bounds` has the best bound after each iteration.
    """

    def __init__(self, shared: Sharing, typical_price: Floats, params: CodedParams) -> None:
        self.shared, self.lp = shared, RestrictedLp(shared, typical_price, params.lp)
        self._params, self._cut_params = params.columns, params.cuts
        self.x, self._linking = np.zeros((2, len(shared.origin)))
        self.bounds: list[int] = []
        self._last_gain, self._best = 0, 0.0
        self._cutting = cuts_can_help(shared, params.cuts)
        part = shared.round_start[:-1] // params.columns.part_members
        self._parts = np.split(np.arange(len(part)), np.flatnonzero(np.diff(part)) + 1) if len(part) else []

    def improve(self, budget: Budget) -> None:
        done, params = len(self.bounds), self._params
        if self._cutting and done >= params.first_cuts and done % 2:
            self.lp.add_cuts(violated_cuts(self.shared, self.x, self._cut_params))
        if done:
            steps = min(params.first_steps + int(params.more_steps * done), params.most_steps)
            self.lp.solve(steps, self.x, self._linking, budget)
        if not budget.expired():
            self._prove(budget)
        self.bounds.append(ceil(self._best))

    def settled(self) -> bool:
        return len(self.bounds) > self._last_gain + self._params.patience

    def _prove(self, budget: Budget) -> None:
        shared, lp, mean, linking, params = self.shared, self.lp, self.lp.mean, self._linking, self._params
        # On this grid, the sums of the capacity multipliers are exact.
        grid = 2 * np.spacing(mean.per_byte.sum())
        per_byte, service = np.floor(mean.per_byte / grid) * grid, mean.service.copy()
        cut_charges = np.repeat(mean.cuts, lp.cuts.length) * lp.cuts.weight
        linking[:], self.x[:] = 0, 0
        linking[lp.intervals], self.x[lp.intervals] = mean.linking, lp.held
        np.subtract.at(linking, lp.cuts.interval, cut_charges)
        retaining = _retain(shared, linking, np.append(0.0, np.cumsum(per_byte)), self.x, np.empty(len(per_byte)))
        np.add.at(linking, lp.cuts.interval, cut_charges)
        np.maximum(linking, 0, out=linking)
        work = min(params.first_work * (1 + len(self.bounds)) ** 2, params.most_work)

        def priced(rounds: Ints) -> Packets | None:
            return None if budget.expired() else lower_rewards(shared, rounds, service, linking, work, params.entries)

        # Rounds share no member, so threads write to different places.
        with ThreadPoolExecutor(cores()) as threads:
            found = list(filter(None, (threads.map if cores() > 1 < len(self._parts) else map)(priced, self._parts)))
        if len(found) < len(self._parts):
            return
        limits = float(per_byte @ shared.capacity) + cut_charges.sum()
        magnitude = mean.service.sum() + np.abs(service).sum() + linking.sum() + limits
        terms = len(shared.need) + len(per_byte) + len(cut_charges) + 100
        rounding_margin = 8 * terms * np.finfo(float).eps * magnitude
        bound = service.sum() + retaining + mean.cuts.sum() - limits - rounding_margin
        if bound > self._best * (1 + params.least_gain):
            self._last_gain = len(self.bounds)
        self._best = max(self._best, bound)
        lp.add_packets(found)


@compiled
def _retain(shared: Sharing, linking: Floats, price_sum: Floats, x: Floats, net: Floats) -> float:
    """Each item is kept for as long as earns most. Returns charges less earnings.

    `linking` is then raised as far as earns nothing more, and `x` to that of the intervals that imply it.
    """
    total = 0.0
    for origin in range(len(shared.row)):
        first, count = shared.interval_start[origin], shared.interval_start[origin + 1] - shared.interval_start[origin]
        earned, least, share = 0.0, np.inf, 0.0
        for at in range(count):
            earned += linking[first + at]
            net[at] = shared.size[origin] * (price_sum[shared.until[first + at]] - price_sum[origin]) - earned
        for at in range(count - 1, -1, -1):
            net[at] = least = min(least, net[at])
            x[first + at] = share = max(share, x[first + at])
        least = min(least, 0.0)
        total += least
        for at in range(count):
            linking[first + at], least = linking[first + at] + (net[at] - least), net[at]
    return total
