"""A `Coverage` split into groups of demands, and branch and bound for the most that one group can earn."""

import heapq
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Array, Bools, Floats, Ints, grouped, starts_of
from .params import BranchingParams, GroupParams

# Lets the compiler sum in any order, and so with vector instructions.
VECTOR_MATH = {"reassoc", "nnan", "nsz"}
OUT, FREE, IN = -1, 0, 1


class Groups(NamedTuple):
    """In `cover`, each group has caches and copies of its own. Its copy c stands for `original[c]`.

    Group g has the caches from `cache_start[g]`, the copies from `copy_start[g]`, and the demands from
    `demand_start[g]`, of which d stands for `demand[d]`. The last groups are the original caches, without demands.
    """

    cover: Coverage
    original: Ints
    demand: Ints
    cache_start: Ints
    copy_start: Ints
    demand_start: Ints


def split(cover: Coverage, label: Ints) -> Groups:
    """Demands with the same label form a group. Only the options have a value there."""
    labels, group = np.unique(label, return_inverse=True)
    caches, count = len(cover.capacity), np.diff(cover.option_start)
    groups = len(labels) + caches
    demand, demand_start = grouped(group, groups)
    option_group = np.repeat(group, count)
    option, _ = grouped(option_group, groups)
    wanted = option_group[option] * cover.copies + cover.option_copy[option]
    whole_caches = (len(labels) + cover.cache) * cover.copies + np.arange(cover.copies)
    keys, copy = np.unique(np.append(wanted, whole_caches), return_inverse=True)
    copy_group, original = np.divmod(keys, cover.copies)
    cache_keys, cache = np.unique(copy_group * caches + cover.cache[original], return_inverse=True)
    apart = cover._replace(
        base=0.0,
        capacity=cover.capacity[cache_keys % caches],
        copy_start=starts_of(np.bincount(cache)),
        cache=cache,
        item=cover.item[original],
        size=cover.size[original],
        linear_profit=np.zeros(len(keys)),
        fetch=np.zeros(len(keys)),
        before=np.full(len(keys), -1),
        after=np.full(len(keys), -1),
        option_start=starts_of(count[demand]),
        option_copy=copy[: len(option)].astype(np.int32),
        option_value=cover.option_value[option],
    )
    cache_start = starts_of(np.bincount(cache_keys // caches, minlength=groups))
    return Groups(apart, original, demand, cache_start, apart.copy_start[cache_start], demand_start)


def least_split(cover: Coverage, caches_in_a_slot: int, params: GroupParams) -> Groups | None:
    """By the item or by the cache of each demand's best option, whichever repeats fewer copies.

    Without substitutes that is by item, which repeats none. None if there is nothing to split, or too much.
    """
    if not 0 < len(cover.option_copy) <= params.most_options:
        return None
    best = cover.option_copy[cover.option_start[:-1]]
    item, cache = cover.item[best], cover.cache[best]
    labels = (item * len(cover.capacity) + cache // caches_in_a_slot, cache)
    groups = min((split(cover, label) for label in labels), key=lambda groups: groups.cover.copies)
    # A copy takes a float for each demand of its group, and a byte for each column.
    cells = np.diff(groups.copy_start) @ (np.diff(groups.demand_start) + params.columns.pool // 8)
    return groups if cells <= params.most_cells else None


class GroupSearch:
    """Best first, so that `bound` holds and falls from node to node. `found` lists the better sets and values."""

    def __init__(self, groups: Groups, group: int, multiplier: Floats, params: BranchingParams) -> None:
        cover, self._params = groups.cover, params
        first_cache, stop_cache = groups.cache_start[group : group + 2]
        self.copies = slice(*groups.copy_start[group : group + 2])
        demands = slice(*groups.demand_start[group : group + 2])
        start = cover.option_start[demands.start : demands.stop + 1]
        options, demand = slice(start[0], start[-1]), np.repeat(np.arange(len(start) - 1), np.diff(start))
        # Dense, since a pass over a row in vector instructions is far faster than one over the lists of options.
        self._value = np.zeros((self.copies.stop - self.copies.start, len(start) - 1))
        self._value[cover.option_copy[options] - self.copies.start, demand] = cover.option_value[options]
        copy_start = cover.copy_start[first_cache : stop_cache + 1] - self.copies.start
        self._caches = cover.size[self.copies], copy_start, cover.capacity[first_cache:stop_cache]
        self._root_multiplier, self.terms = multiplier[demands], sum(self._value.shape)

    def restart(self, charge: Floats, known: float) -> int:
        """Look only for sets that earn more than `known`. Like `branch`, it returns the work done."""
        self._charge, self.best = charge[self.copies].copy(), known
        self.found: list[tuple[Bools, float]] = []
        self._open: list[tuple[float, int, int, Array, Array]] = []
        self._order = count()
        return self._visit(np.full(len(self._value), FREE, np.int8), self._root_multiplier.copy(), np.inf)

    def excess(self) -> float:
        """How much further branching might lower the bound."""
        return max(-self._open[0][0] - self.best, 0.0) if self._open else 0.0

    def bound(self) -> float:
        return self.best + self.excess()

    def branch(self) -> int:
        negated, _, copy, status, multiplier = heapq.heappop(self._open)
        if copy < 0:
            # Every copy has been fixed since the node's first step, so one more visit finds its exact value.
            return self._visit(status, multiplier, -negated)
        with_it, without = status.copy(), status
        with_it[copy], without[copy] = IN, OUT
        return self._visit(with_it, multiplier.copy(), -negated) + self._visit(without, multiplier, -negated)

    def _visit(self, status: Array, multiplier: Floats, parent_bound: float) -> int:
        stored = np.empty(len(status), np.bool_)
        bound, copy, best, work = _relax(
            self._value, self._charge, *self._caches, status, multiplier, self.best, stored, self._params
        )
        if best > self.best:
            self.best = best
            self.found.append((stored, best))
        if bound > self.best:
            node = -min(bound, parent_bound), next(self._order), copy, status, multiplier
            heapq.heappush(self._open, node)
        return work + self._params.node_work


@partial(compiled, fastmath=VECTOR_MATH)
def _relax(
    value: Floats,
    charge: Floats,
    size: Ints,
    copy_start: Ints,
    capacity: Ints,
    status: Array,
    multiplier: Floats,
    best: float,
    stored: Bools,
    params: BranchingParams,
) -> tuple[float, int, float, int]:
    """A node's bound by subgradient steps, the copy to branch on, the best value so far, and the work done.

    Copies that cannot be part of a better set are fixed `OUT`. A better set is written to `stored`.
    """
    copies, demands = value.shape
    # A demand gets at least its `floor` from the copies that are fixed in, and at most its `ceiling`.
    floor, ceiling, room, paid = np.zeros(demands), np.zeros(demands), np.empty(len(capacity), np.int64), 0.0
    for cache in range(len(room)):
        room[cache] = capacity[cache]
        for copy in range(copy_start[cache], copy_start[cache + 1]):
            if status[copy] == IN:
                room[cache], paid = room[cache] - size[copy], paid + charge[copy]
                _raise_to(floor, value[copy])
        for copy in range(copy_start[cache], copy_start[cache + 1]):
            if status[copy] == FREE and size[copy] > room[cache]:
                status[copy] = OUT
            if status[copy] != OUT:
                _raise_to(ceiling, value[copy])

    profit, loss, mean, chosen = np.zeros(copies), np.zeros(copies), np.zeros(copies), np.empty(copies, np.bool_)
    direction, served, slope = np.zeros(demands), np.zeros(demands), np.zeros(demands)
    table = np.zeros((copies + 1, params.grid))
    bound, length, work = np.inf, 0.0, 0
    for step in range(params.steps):
        total, earned, fits, norm = -paid, -paid, True, 0.0
        for d in range(demands):
            moved = multiplier[d] + length * (ceiling[d] - floor[d]) * direction[d]
            multiplier[d] = min(max(moved, floor[d]), ceiling[d])
            total, served[d], slope[d] = total + multiplier[d], floor[d], -1.0
        for copy in range(copies):
            profit[copy] = _surplus(value[copy], multiplier) - charge[copy] if status[copy] == FREE else 0.0
            work += demands * (status[copy] == FREE)
        for cache in range(len(room)):
            first, stop, left = copy_start[cache], copy_start[cache + 1], room[cache]
            total += _pack(profit, size, first, stop, left, table, chosen, loss)
            for copy in range(first, stop):
                mean[copy] += params.averaging * (chosen[copy] - mean[copy])
                if chosen[copy]:
                    left, earned, work = left - size[copy], earned - charge[copy], work + 2 * demands
                    for d in range(demands):
                        slope[d] += value[copy, d] > multiplier[d]
                        served[d] = max(served[d], value[copy, d])
            fits &= left >= 0
        for d in range(demands):
            allowed = max(slope[d], 0.0) if multiplier[d] <= floor[d] else slope[d]
            direction[d] = params.momentum * direction[d] + allowed
            norm, earned = norm + (ceiling[d] - floor[d]) * direction[d] ** 2, earned + served[d]
        if fits and earned > best:
            best = earned
            for copy in range(copies):
                stored[copy] = chosen[copy] or status[copy] == IN
        # Without free copies the two are equal, but rounding must not keep the node open.
        bound = min(bound, total if work else earned)
        for copy in range(copies):
            if status[copy] == FREE and total - loss[copy] <= best:
                status[copy] = OUT
        if bound <= best or norm <= 0:
            break
        length = min(params.step * params.decay**step * (total - best) / norm, 1.0)
    return bound, _branching_copy(value, multiplier, status, mean), best, work


@inlined
def _branching_copy(value: Floats, multiplier: Floats, status: Array, mean: Floats) -> int:
    """The free copy that earns much and was chosen in about half of the steps, or -1 if none is free."""
    branch, most = -1, -1.0
    for copy in range(len(status)):
        if status[copy] == FREE:
            priority = _surplus(value[copy], multiplier) * (mean[copy] + 0.01) * (1.01 - mean[copy])
            if priority > most:
                branch, most = copy, priority
    return branch


@inlined
def _surplus(row: Floats, multiplier: Floats) -> float:
    total = 0.0
    for d in range(len(row)):
        total += max(row[d] - multiplier[d], 0.0)
    return total


@inlined
def _raise_to(level: Floats, row: Floats) -> None:
    for d in range(len(level)):
        level[d] = max(level[d], row[d])


@inlined
def _pack(
    profit: Floats, size: Ints, first: int, stop: int, room: int, table: Floats, chosen: Bools, loss: Floats
) -> float:
    """A knapsack with sizes and room rounded down to a grid, which allows every set that fits.

    A set that holds copy c earns at least `loss[c]` less than the best.
    """
    total, used = 0.0, 0
    for copy in range(first, stop):
        chosen[copy], loss[copy] = profit[copy] > 0, max(-profit[copy], 0.0)
        if chosen[copy]:
            total, used = total + profit[copy], used + size[copy]
    if used <= room:
        return total
    unit, row = room // table.shape[1] + 1, 0
    cells = room // unit
    for copy in range(first, stop):
        if chosen[copy]:
            shift, gain = size[copy] // unit, profit[copy]
            before, after = table[row], table[row + 1]
            for cell in range(shift):
                after[cell] = before[cell]
            without, within = before[shift:], after[shift:]
            for cell in range(cells + 1 - shift):
                within[cell] = max(without[cell], before[cell] + gain)
            row += 1
    last, cell = table[row], cells
    for copy in range(stop - 1, first - 1, -1):
        shift = size[copy] // unit
        if shift <= cells:
            loss[copy] = last[cells] - last[cells - shift] - profit[copy]
        if chosen[copy]:
            chosen[copy] = table[row, cell] > table[row - 1, cell] and shift <= cell
            cell, row = cell - shift * chosen[copy], row - 1
    return last[cells]
