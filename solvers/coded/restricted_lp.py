"""The LP relaxation of shared transmissions over the packets and cuts found so far. It proves nothing by itself.

Chambolle and Pock's primal-dual steps solve it, each time from where they stopped before.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats, Ints, starts_of
from ...formulations.delivery.sharing import NEVER, Sharing
from .cover_cuts import Cuts
from .packet_profits import Packets
from .params import LpParams


class Variables(NamedTuple):
    """Of the LP or of its dual. A `weight` is the inverse of the length of a step."""

    value: Floats
    weight: Floats


class SparseLp(NamedTuple):
    """The variables are the share `sent` of each part of a packet, and the share `held` of each interval.

    Packet p has the parts from `part_start[p]`, and none exceeds the first, which bears the `cost`. Part i is in the
    rows `entries[start[i]:start[i + 1]]`. Interval j adds `size[j]` bytes to the steps from `since[j]` to `until[j]`.
    Those of one origin are a *chain*, along which the shares do not rise.

    The `duals` have four blocks, which begin at `blocks`: each member is served, each interval is held as much as it is
    used, each step fits, and each cut holds. All are written as ≤, so the first are rewards with their sign changed.
    """

    cost: Ints
    part_start: Array
    start: Array
    entries: Array
    chain_start: Array
    since: Array
    until: Array
    size: Floats
    cut_start: Array
    cut_interval: Array
    cut_weight: Floats
    blocks: Ints
    limit: Floats
    sent: Variables
    held: Variables
    duals: Variables


class Workspace(NamedTuple):
    """`activity` is that of each row at the `extrapolated` variables, one step ahead of the present ones.

    A `target` is where a gradient step would put a variable, or a pool of them, times its weight.
    """

    activity: Floats
    price_sum: Floats
    charge: Floats
    extrapolated: Floats
    target: Floats
    pool_weight: Floats
    pool_end: Ints


def _mean_duals(lp: SparseLp, steps: int, entries_a_call: int, budget: Budget) -> Floats:
    """Take so many steps. The mean of the duals over them is nearer to the optimum than the last ones."""
    mean, activity, price_sum, target = np.zeros((4, len(lp.limit) + 1))
    charge, extrapolated, weights = np.zeros((3, len(lp.size)))
    work = Workspace(activity, price_sum, charge, extrapolated, target, weights, np.zeros(len(lp.size), np.int64))
    at_once = 1 + entries_a_call // (len(lp.entries) + 1)
    for done in range(0, steps, at_once):
        if not budget.expired():
            _take_steps(lp, work, min(at_once, steps - done), mean)
    return mean[:-1] / steps


@compiled
def _take_steps(lp: SparseLp, work: Workspace, steps: int, total: Floats) -> None:
    dual, activity, links, fits, cuts = lp.duals.value, work.activity, lp.blocks[1], lp.blocks[2], lp.blocks[3]
    for _ in range(steps):
        for step in range(cuts - fits):
            work.price_sum[step + 1] = work.price_sum[step] + dual[fits + step]
        for cut in range(len(dual) - cuts):
            for at in range(lp.cut_start[cut], lp.cut_start[cut + 1]):
                work.charge[lp.cut_interval[at]] += dual[cuts + cut] * lp.cut_weight[at]
        for packet in range(len(lp.cost)):
            _step_packet(lp, work, packet)
        for chain in range(len(lp.chain_start) - 1):
            _step_chain(lp, work, chain)
        for row in range(fits + 1, cuts):
            activity[row] += activity[row - 1]
        for cut in range(len(dual) - cuts):
            for at in range(lp.cut_start[cut], lp.cut_start[cut + 1]):
                activity[cuts + cut] += lp.cut_weight[at] * work.extrapolated[lp.cut_interval[at]]
        for row in range(len(dual)):
            moved = dual[row] + (activity[row] - lp.limit[row]) / lp.duals.weight[row]
            dual[row], activity[row] = min(moved, 0.0) if row < links else max(moved, 0.0), 0.0
            total[row] += dual[row]


@inlined
def _step_packet(lp: SparseLp, work: Workspace, packet: int) -> None:
    """To the nearest point at which no rider exceeds the packet, which Newton's method finds.

    Shares have no upper limit, since that would take over a part of the duals.
    """
    sent, weight, target = lp.sent.value, lp.sent.weight, work.target
    head, stop, gain, share = lp.part_start[packet], lp.part_start[packet + 1], 0.0, 0.0
    for part in range(head, stop):
        total = sent[part] * weight[part] - (lp.cost[packet] if part == head else 0)
        for at in range(lp.start[part], lp.start[part + 1]):
            total -= lp.duals.value[lp.entries[at]]
        target[part - head] = total
        gain += total if part == head else max(total, 0.0)
    if gain <= 0 and sent[head] == 0:  # Most packets are not sent, and stay so.
        return
    while gain > 0:
        total, weights = target[0], weight[head]
        for part in range(head + 1, stop):
            if target[part - head] > share * weight[part]:
                total, weights = total + target[part - head], weights + weight[part]
        gain, share = total / weights - share, max(share, total / weights)
    for part in range(head, stop):
        new = share if part == head else min(max(target[part - head] / weight[part], 0.0), share)
        extrapolated, sent[part] = 2 * new - sent[part], new
        if extrapolated != 0:
            for at in range(lp.start[part], lp.start[part + 1]):
                work.activity[lp.entries[at]] += extrapolated


@inlined
def _step_chain(lp: SparseLp, work: Workspace, chain: int) -> None:
    """To the nearest point that does not rise along the chain, by pooling adjacent violators."""
    held, links, fits, first, pools = lp.held.value, lp.blocks[1], lp.blocks[2], lp.chain_start[chain], 0
    for j in range(first, lp.chain_start[chain + 1]):
        charge = work.charge[j] + lp.size[j] * (work.price_sum[lp.until[j]] - work.price_sum[lp.since[j]])
        work.charge[j] = 0.0
        total, weights = held[j] * lp.held.weight[j] + lp.duals.value[links + j] - charge, lp.held.weight[j]
        while pools and work.target[pools - 1] * weights < total * work.pool_weight[pools - 1]:
            pools -= 1
            total, weights = total + work.target[pools], weights + work.pool_weight[pools]
        work.target[pools], work.pool_weight[pools], work.pool_end[pools], pools = total, weights, j + 1, pools + 1
    for pool in range(pools):
        share = min(max(work.target[pool] / work.pool_weight[pool], 0.0), 1.0)
        for j in range(first, work.pool_end[pool]):
            work.extrapolated[j], held[j] = 2 * share - held[j], share
            work.activity[links + j] -= work.extrapolated[j]
            work.activity[fits + lp.since[j]] += work.extrapolated[j] * lp.size[j]
            work.activity[fits + lp.until[j]] -= work.extrapolated[j] * lp.size[j]
        first = work.pool_end[pool]


class Multipliers(NamedTuple):
    """For each member, each of the LP's intervals, each step and each cut."""

    service: Floats
    linking: Floats
    per_byte: Floats
    cuts: Floats


class RestrictedLp:
    """Only the `intervals` that its packets and cuts use take part, and it holds the share `held` of each.

    `typical_price` is the order of magnitude of each step's capacity multiplier.
    """

    def __init__(self, shared: Sharing, typical_price: Floats, params: LpParams) -> None:
        self.shared, self._typical_price, self._params = shared, typical_price, params
        members = len(shared.member_row)
        self.intervals, self.held, none = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        self._share = shared.multicast_shares()
        reward = params.first_reward * self._share
        self._duals = Multipliers(reward, none, params.first_price * typical_price, none)
        self.mean = self._duals
        self.cuts, self._cuts_idle = Cuts(self.intervals, self.intervals, none), self.intervals

        # A packet for each member alone, and each hit, come first and always stay.
        hit = shared.need[shared.need_start[:-1] + shared.member_kind].astype(np.int64)
        able = np.flatnonzero(hit != NEVER)
        entries = np.append(np.arange(members), np.column_stack((able, members + hit[able])))
        cost, length = np.pad(shared.member_cost, (0, len(able))), np.repeat([1, 2], [members, len(able)])
        self._packets, self._permanent = Packets(cost, np.ones_like(cost), length, entries), len(cost)
        self._sent, self._packets_idle = np.zeros(len(cost)), np.zeros_like(cost)

    def add_packets(self, found: list[Packets]) -> None:
        sent = self._sent[starts_of(self._packets.parts)[:-1]]
        cost, parts, length, entries = map(np.concatenate, zip(self._packets, *found, strict=True))
        sizes = np.diff(starts_of(length)[starts_of(parts)])
        idle = _padded(np.where(sent > 0, 0, self._packets_idle + 1), cost)
        kept = _first_of_equals(sizes, entries, idle <= self._params.idle_packets)
        kept[: self._permanent] = True
        kept_parts = np.repeat(kept, parts)
        self._packets = Packets(cost[kept], parts[kept], length[kept_parts], entries[np.repeat(kept, sizes)])
        self._sent, self._packets_idle = _padded(self._sent, length)[kept_parts], idle[kept]

    def add_cuts(self, found: Cuts) -> None:
        length, interval = np.append(self.cuts.length, found.length), np.append(self.cuts.interval, found.interval)
        weight = np.append(self.cuts.weight, found.weight)
        idle = _padded(np.where(self._duals.cuts > 0, 0, self._cuts_idle + 1), length)
        kept = _first_of_equals(length, interval, idle <= self._params.idle_cuts)
        entries = np.repeat(kept, length)
        self.cuts, self._cuts_idle = Cuts(length[kept], interval[entries], weight[entries]), idle[kept]
        self._duals = self._duals._replace(cuts=_padded(self._duals.cuts, length)[kept])

    def solve(self, steps: int, x: Floats, linking: Floats, budget: Budget) -> None:
        """Go on from the last solution. An interval that is new starts from its entries in the other two."""
        members = len(self.shared.member_row)
        used = np.zeros(members + len(x), np.bool_)
        used[self._packets.entries] = used[members + self.cuts.interval] = True
        linking[self.intervals] = self._duals.linking
        self.intervals = np.flatnonzero(used[members:])
        self.held, duals = x[self.intervals], self._duals._replace(linking=linking[self.intervals])
        lp = self._sparse_lp(duals, np.cumsum(used, dtype=np.uint32) - np.uint32(1))
        mean = _mean_duals(lp, steps, self._params.entries_a_call, budget)
        for values in (mean, lp.duals.value):
            values[:members] *= -1
        self.mean, self._duals = (Multipliers(*np.split(values, lp.blocks[1:])) for values in (mean, lp.duals.value))

    def _sparse_lp(self, duals: Multipliers, row_of: Array) -> SparseLp:
        """Pock and Chambolle's diagonal steps, in units in which each variable and each dual is about 1."""
        shared, packets, cuts, params = self.shared, self._packets, self.cuts, self._params
        members, steps, count = len(shared.member_row), len(shared.row), len(self.intervals)
        origin, until = shared.origin[self.intervals], shared.until[self.intervals]
        begins = np.diff(origin, prepend=-1) > 0
        since, size = np.where(begins, origin, np.roll(until, 1)), shared.size[origin].astype(float)
        entries, cut_interval = row_of[packets.entries], row_of[members + cuts.interval] - np.uint32(members)
        part, cut = (np.repeat(np.arange(len(length)), length) for length in (packets.length, cuts.length))

        cost_at, cut_price = np.zeros(steps), np.zeros(len(cuts.length))
        cost_at[shared.member_position] = self._share
        np.maximum.at(cut_price, cut, cuts.weight * (size * self._typical_price[origin])[cut_interval])
        row_unit = np.append(duals.service, duals.linking) + params.least_dual * np.append(self._share, cost_at[until])
        byte_unit = duals.per_byte + params.least_price * self._typical_price
        cut_unit = duals.cuts + params.least_price * cut_price
        sent_unit, held_unit = self._sent + params.least_share, self.held + params.least_share

        price_sum = np.append(0.0, np.cumsum(byte_unit))
        sent_weight = np.bincount(part, row_unit[entries], len(sent_unit)) / sent_unit
        held_weight = row_unit[members:] + size * (price_sum[until] - price_sum[since])
        held_weight += np.bincount(cut_interval, cuts.weight * cut_unit[cut], count)
        load = np.cumsum(np.bincount(since, size * held_unit, steps) - np.bincount(until, size * held_unit, steps))
        dual_weights = (
            (np.bincount(entries, sent_unit[part], members + count) + np.pad(held_unit, (members, 0))) / row_unit,
            np.maximum(load, shared.capacity + 1.0) / byte_unit,
            np.bincount(cut, cuts.weight * held_unit[cut_interval], len(cut_price)) / cut_unit,
        )
        dual_values = np.concatenate((-duals.service, *duals[1:]))
        limits = np.ones(members), np.zeros(count), shared.capacity, np.bincount(cut, cuts.weight, len(cut_price)) - 1
        return SparseLp(
            cost=packets.cost,
            part_start=starts_of(packets.parts).astype(np.uint32),
            start=starts_of(packets.length).astype(np.uint32),
            entries=entries,
            chain_start=np.append(np.flatnonzero(begins), count).astype(np.uint32),
            since=since.view(np.uint32),
            until=until.view(np.uint32),
            size=size,
            cut_start=starts_of(cuts.length).astype(np.uint32),
            cut_interval=cut_interval,
            cut_weight=cuts.weight,
            blocks=np.cumsum([0, members, count, steps]),
            limit=np.concatenate(limits),
            sent=Variables(self._sent, params.balance * sent_weight),
            held=Variables(self.held, params.balance * held_weight / held_unit),
            duals=Variables(dual_values, np.concatenate(dual_weights) / params.balance),
        )


def _padded(values: Array, like: Array) -> Array:
    return np.append(values, np.zeros(len(like) - len(values), values.dtype))


def _first_of_equals(length: Ints, entries: Ints, wanted: Bools) -> Bools:
    """Of the wanted sets, the first with each hash. A collision only leaves out a packet or a cut."""
    mixed = (entries + 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes = np.add.reduceat((mixed >> np.uint64(29)) * mixed, starts_of(length)[:-1])
    first, candidates = np.zeros(len(length), np.bool_), np.flatnonzero(wanted)
    first[candidates[np.unique(hashes[candidates], return_index=True)[1]]] = True
    return first
