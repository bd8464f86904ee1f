"""The packets that pay, when multipliers reward serving a request and charge for using an interval."""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Floats, Ints
from ...formulations.delivery.sharing import NEVER, Sharing


class Packets(NamedTuple):
    """A packet is a set of kinds, and has so many `parts`: itself, and each rider that it can do without.

    Each part has `length` of the `entries`: its members, and the intervals that they use, which are numbered after all
    members.
    """

    cost: Ints
    parts: Ints
    length: Ints
    entries: Ints


class Search(NamedTuple):
    """The workspace of one round, whose members are numbered from 0. Member a pays `charge[g, a]` to decode kind g.

    At each depth of the search, the members up to `stop` could still add a `surplus`. The first `inside` are of the
    packet's kinds, and with `leader_surplus` they make its `value`. From `cursor` on they are of kinds yet to be tried,
    which can add at most `gain_bound`. `best` has the kinds of the best packet.
    """

    charge: Floats
    member: Ints
    surplus: Floats
    stop: Ints
    inside: Ints
    cursor: Ints
    leader_surplus: Floats
    value: Floats
    gain_bound: Floats
    best: Ints


def lower_rewards(
    shared: Sharing, rounds: Ints, service: Floats, linking: Floats, most_work: int, entries: int
) -> Packets:
    """Lower `service` in these consecutive rounds until no hit and no packet pays.

    Returns packets that did, as far as they fit in so many `entries` for each member.
    """
    first, stop = shared.round_start[rounds], shared.round_start[rounds + 1]
    members, kinds = int((stop - first).max()), int(shared.member_kind[stop - 1].max()) + 3
    charge, surplus = np.zeros((2, kinds, members))
    stop_at, inside, cursor, best = np.zeros((4, kinds), np.int64)
    leader_surplus, value, gain_bound = np.zeros((3, kinds))
    member = np.zeros((kinds, members), np.int64)
    search = Search(charge, member, surplus, stop_at, inside, cursor, leader_surplus, value, gain_bound, best)
    total = stop[-1] - first[0]
    found = Packets(*np.empty((2, total), np.int64), *np.empty((2, entries * total), np.int64))
    ends = np.zeros(3, np.int64)
    _lower_rewards(shared, rounds, service, linking, most_work, search, found, ends)
    return Packets(*(column[:end].copy() for column, end in zip(found, ends[[0, 0, 1, 2]], strict=True)))


@compiled
def _lower_rewards(
    shared: Sharing,
    rounds: Ints,
    service: Floats,
    linking: Floats,
    most_work: int,
    search: Search,
    found: Packets,
    ends: Ints,
) -> None:
    """A packet's *leader* is its first member. Going backwards, each pays back the profit of the best that it leads."""
    for r in rounds:
        first, stop = shared.round_start[r], shared.round_start[r + 1]
        kind, reward = shared.member_kind[first:stop], service[first:stop]
        for a in range(len(kind)):
            for g in range(kind[-1] + 1):
                interval = shared.need[shared.need_start[first + a] + g]
                search.charge[g, a] = np.inf if interval == NEVER else linking[interval]
            reward[a] = min(reward[a], search.charge[kind[a], a], shared.member_cost[first + a])
            search.charge[kind[a], a] = 0.0
        for leader in range(len(kind) - 1, -1, -1):
            # Without a reward of its own, the leader only adds cost to a packet that is known not to pay.
            if reward[leader] > 0:
                cost = shared.member_cost[first + leader]
                value, kinds = _best_packet(search, kind, reward, leader, cost, most_work)
                reward[leader] = max(reward[leader] - (value - cost), 0.0)
                if kinds and max(ends[1], ends[2]) + len(kind) * kinds < len(found.entries):
                    found.cost[ends[0]] = cost
                    _record(shared, first, stop, search.best[:kinds], found, ends)
            search.member[0, leader], search.surplus[0, leader] = leader, reward[leader]


@inlined
def _record(shared: Sharing, first: int, stop: int, kinds: Ints, found: Packets, ends: Ints) -> None:
    """Append the packet, with all that it could serve. `ends` are the numbers of packets, parts and entries so far.

    The first pass records the riders that are alone with their kind, and the second each of the others as a part.
    """
    packet, head, entry = ends[0], ends[1], ends[2]
    found.length[head], part = 0, head
    for optional in range(2):
        a = first
        for g in kinds:
            begin, riders = entry, 0
            while a < stop and shared.member_kind[a] <= g:
                able = shared.member_kind[a] == g
                for h in kinds:
                    able = able and (h == g or shared.need[shared.need_start[a] + h] != NEVER)
                if able:
                    riders += 1
                    for h in kinds:
                        used = len(shared.member_row) + shared.need[shared.need_start[a] + h]
                        found.entries[entry], entry = a if h == g else used, entry + 1
                a += 1
            if optional != (riders > 1):
                entry = begin
            elif optional:
                for _ in range(riders):
                    found.length[part + 1], part = len(kinds), part + 1
            else:
                found.length[head] += len(kinds)
    found.parts[packet] = part + 1 - head
    ends[0], ends[1], ends[2] = packet + 1, part + 1, entry


@inlined
def _best_packet(
    search: Search, kind: Ints, reward: Floats, leader: int, cost: int, most_work: int
) -> tuple[float, int]:
    """A limit, of at least `cost`, on the value of the leader's packets, and the number of kinds of the best found.

    Depth-first over kinds. Adding one never helps another, so the gains of those left add up to a valid bound.
    """
    search.stop[0], search.inside[0], search.cursor[0] = len(kind), 0, leader + 1
    search.leader_surplus[0], search.best[0] = reward[leader], kind[leader]
    best, kinds, depth, added = float(cost), 0, 0, kind[leader]
    while True:
        most_work -= search.inside[depth] + search.stop[depth] - search.cursor[depth]
        depth += _add_kind(search, kind, leader, depth, added)
        if search.value[depth] > best:
            best, kinds = search.value[depth], depth
            for level in range(1, depth):
                search.best[level] = kind[search.member[level, search.cursor[level] - 1]]
        while depth and (
            search.cursor[depth] == search.stop[depth] or search.value[depth] + search.gain_bound[depth] <= best
        ):
            depth -= 1
        if not depth or most_work <= 0:
            for level in range(1, depth + 1):
                best = max(best, search.value[level] + search.gain_bound[level])
            return best, kinds
        added = kind[search.member[depth, search.cursor[depth]]]


@inlined
def _add_kind(search: Search, kind: Ints, leader: int, depth: int, added: int) -> bool:
    """Fill the next depth with this one's packet and the kind at its cursor, and move that on.

    False if a kind of the packet no longer earns what the leader pays for it: the packet is better without.
    """
    member, surplus, charge, below = search.member, search.surplus, search.charge, depth + 1
    begin = search.cursor[depth]
    search.gain_bound[depth] += charge[added, leader]
    while search.cursor[depth] < search.stop[depth] and kind[member[depth, search.cursor[depth]]] == added:
        search.gain_bound[depth] -= surplus[depth, search.cursor[depth]]
        search.cursor[depth] += 1
    search.value[below] = search.leader_surplus[below] = search.leader_surplus[depth] - charge[added, leader]
    search.gain_bound[below], search.inside[below], count = 0.0, 0, 0
    for at, stop in ((0, search.inside[depth]), (begin, search.stop[depth])):
        while at < stop:
            g, kept, gain = kind[member[depth, at]], count, 0.0
            while at < stop and kind[member[depth, at]] == g:
                left = surplus[depth, at] - charge[added, member[depth, at]]
                if left > 0:
                    member[below, count], surplus[below, count], count = member[depth, at], left, count + 1
                    gain += left
                at += 1
            if g <= added:
                if gain <= charge[g, leader] and g != kind[leader]:
                    return False
                search.value[below] += gain
                search.inside[below] = count
            elif gain > charge[g, leader]:
                search.gain_bound[below] += gain - charge[g, leader]
            else:
                count = kept
    search.stop[below], search.cursor[below] = count, search.inside[below]
    return True
