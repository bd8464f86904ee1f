"""The LP relaxation of shared transmissions over the packets and cuts found so far. It proves nothing by itself."""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Floats, Ints, starts_of
from ...formulations.delivery.sharing import NEVER, Sharing
from .cover_cuts import Cuts
from .packet_profits import Packets
from .params import SHARED
from .primal_dual import Program, Variables, mean_duals


class Multipliers(NamedTuple):
    """For each member, each of the LP's intervals, each step and each cut."""

    service: Floats
    linking: Floats
    per_byte: Floats
    cuts: Floats


class RestrictedLp:
    """Only the `intervals` that its packets and cuts use take part, and it holds the share `held` of each.

    `typical` is the order of magnitude of each step's capacity multiplier.
    """

    def __init__(self, shared: Sharing, typical: Floats) -> None:
        self.shared, self._typical, members = shared, typical, len(shared.member_row)
        self.intervals, self.held, none = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        self._share = shared.multicast_shares()
        reward = SHARED.first_reward * self._share
        self._duals = Multipliers(reward, none, SHARED.first_price * typical, none)
        self.mean = self._duals
        self.cuts, self._cuts_idle = Cuts(self.intervals, self.intervals, none), self.intervals

        # A packet for each member alone, and each hit, come first and always stay.
        hit = shared.need[shared.need_start[:-1] + shared.member_kind].astype(np.int64)
        able = np.flatnonzero(hit != NEVER)
        entries = np.append(np.arange(members), np.column_stack((able, members + hit[able])))
        cost, length = np.pad(shared.member_cost, (0, len(able))), np.repeat([1, 2], [members, len(able)])
        self._packets, self._lasting = Packets(cost, np.ones_like(cost), length, entries), len(cost)
        self._sent, self._packets_idle = np.zeros(len(cost)), np.zeros_like(cost)

    def add_packets(self, found: list[Packets]) -> None:
        sent = self._sent[starts_of(self._packets.parts)[:-1]]
        cost, parts, length, entries = map(np.concatenate, zip(self._packets, *found, strict=True))
        sizes = np.diff(starts_of(length)[starts_of(parts)])
        idle = _padded(np.where(sent > 0, 0, self._packets_idle + 1), cost)
        kept = _first_of_equals(sizes, entries, idle <= SHARED.idle_packets)
        kept[: self._lasting] = True
        kept_parts = np.repeat(kept, parts)
        self._packets = Packets(cost[kept], parts[kept], length[kept_parts], entries[np.repeat(kept, sizes)])
        self._sent, self._packets_idle = _padded(self._sent, length)[kept_parts], idle[kept]

    def add_cuts(self, found: Cuts) -> None:
        length, interval = np.append(self.cuts.length, found.length), np.append(self.cuts.interval, found.interval)
        weight = np.append(self.cuts.weight, found.weight)
        idle = _padded(np.where(self._duals.cuts > 0, 0, self._cuts_idle + 1), length)
        kept = _first_of_equals(length, interval, idle <= SHARED.idle_cuts)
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
        lp = self._program(duals, np.cumsum(used, dtype=np.uint32) - np.uint32(1))
        mean = mean_duals(lp, steps, budget)
        for values in (mean, lp.duals.value):
            values[:members] *= -1
        self.mean, self._duals = (Multipliers(*np.split(values, lp.blocks[1:])) for values in (mean, lp.duals.value))

    def _program(self, duals: Multipliers, row_of: Array) -> Program:
        """Pock and Chambolle's diagonal steps, in units in which each variable and each dual is about 1."""
        shared, packets, cuts = self.shared, self._packets, self.cuts
        members, steps, count = len(shared.member_row), len(shared.row), len(self.intervals)
        origin, until = shared.origin[self.intervals], shared.until[self.intervals]
        begins = np.diff(origin, prepend=-1) > 0
        since, size = np.where(begins, origin, np.roll(until, 1)), shared.size[origin].astype(float)
        entries, cut_interval = row_of[packets.entries], row_of[members + cuts.interval] - np.uint32(members)
        part, cut = (np.repeat(np.arange(len(length)), length) for length in (packets.length, cuts.length))

        cost_at, stake = np.zeros(steps), np.zeros(len(cuts.length))
        cost_at[shared.member_position] = self._share
        np.maximum.at(stake, cut, cuts.weight * (size * self._typical[origin])[cut_interval])
        row_unit = np.append(duals.service, duals.linking) + SHARED.least_dual * np.append(self._share, cost_at[until])
        byte_unit, cut_unit = (
            duals.per_byte + SHARED.least_price * self._typical,
            duals.cuts + SHARED.least_price * stake,
        )
        sent_unit, held_unit = self._sent + SHARED.least_share, self.held + SHARED.least_share

        paid = np.append(0.0, np.cumsum(byte_unit))
        sent_weight = np.bincount(part, row_unit[entries], len(sent_unit)) / sent_unit
        held_weight = row_unit[members:] + size * (paid[until] - paid[since])
        held_weight += np.bincount(cut_interval, cuts.weight * cut_unit[cut], count)
        load = np.cumsum(np.bincount(since, size * held_unit, steps) - np.bincount(until, size * held_unit, steps))
        dual_weights = (
            (np.bincount(entries, sent_unit[part], members + count) + np.pad(held_unit, (members, 0))) / row_unit,
            np.maximum(load, shared.capacity + 1.0) / byte_unit,
            np.bincount(cut, cuts.weight * held_unit[cut_interval], len(stake)) / cut_unit,
        )
        limits = np.ones(members), np.zeros(count), shared.capacity, np.bincount(cut, cuts.weight, len(stake)) - 1
        return Program(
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
            sent=Variables(self._sent, SHARED.balance * sent_weight),
            held=Variables(self.held, SHARED.balance * held_weight / held_unit),
            duals=Variables(
                np.concatenate((-duals.service, *duals[1:])), np.concatenate(dual_weights) / SHARED.balance
            ),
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
