"""Chambolle and Pock's primal-dual steps on the LP relaxation of shared transmissions."""

from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Floats, Ints

ENTRIES_A_CALL = 10_000_000  # so that the clock is asked often enough


class Variables(NamedTuple):
    """Of the LP or of its dual. A `weight` is the inverse of the length of a step."""

    value: Floats
    weight: Floats


class Program(NamedTuple):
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


class Room(NamedTuple):
    """`activity` is that of each row, one step ahead of the variables."""

    activity: Floats
    paid: Floats
    charge: Floats
    ahead: Floats
    wish: Floats
    mass: Floats
    last: Ints


def mean_duals(lp: Program, steps: int, budget: Budget) -> Floats:
    """Take so many steps. The mean of the duals over them is nearer to the optimum than the last ones."""
    mean, activity, paid, wish = np.zeros((4, len(lp.limit) + 1))
    charge, ahead, mass = np.zeros((3, len(lp.size)))
    room = Room(activity, paid, charge, ahead, wish, mass, np.zeros(len(lp.size), np.int64))
    at_once = 1 + ENTRIES_A_CALL // (len(lp.entries) + 1)
    for done in range(0, steps, at_once):
        if not budget.expired():
            _take_steps(lp, room, min(at_once, steps - done), mean)
    return mean[:-1] / steps


@compiled
def _take_steps(lp: Program, room: Room, steps: int, total: Floats) -> None:
    dual, activity, links, fits, cuts = lp.duals.value, room.activity, lp.blocks[1], lp.blocks[2], lp.blocks[3]
    for _ in range(steps):
        for step in range(cuts - fits):
            room.paid[step + 1] = room.paid[step] + dual[fits + step]
        for cut in range(len(dual) - cuts):
            for at in range(lp.cut_start[cut], lp.cut_start[cut + 1]):
                room.charge[lp.cut_interval[at]] += dual[cuts + cut] * lp.cut_weight[at]
        for packet in range(len(lp.cost)):
            _step_packet(lp, room, packet)
        for chain in range(len(lp.chain_start) - 1):
            _step_chain(lp, room, chain)
        for row in range(fits + 1, cuts):
            activity[row] += activity[row - 1]
        for cut in range(len(dual) - cuts):
            for at in range(lp.cut_start[cut], lp.cut_start[cut + 1]):
                activity[cuts + cut] += lp.cut_weight[at] * room.ahead[lp.cut_interval[at]]
        for row in range(len(dual)):
            moved = dual[row] + (activity[row] - lp.limit[row]) / lp.duals.weight[row]
            dual[row], activity[row] = min(moved, 0.0) if row < links else max(moved, 0.0), 0.0
            total[row] += dual[row]


@inlined
def _step_packet(lp: Program, room: Room, packet: int) -> None:
    """To the nearest point at which no rider exceeds the packet, which Newton's method finds.

    Shares have no upper limit, since that would take over a part of the duals.
    """
    sent, weight, wish = lp.sent.value, lp.sent.weight, room.wish
    head, stop, gain, share = lp.part_start[packet], lp.part_start[packet + 1], 0.0, 0.0
    for part in range(head, stop):
        total = sent[part] * weight[part] - (lp.cost[packet] if part == head else 0)
        for at in range(lp.start[part], lp.start[part + 1]):
            total -= lp.duals.value[lp.entries[at]]
        wish[part - head] = total
        gain += total if part == head else max(total, 0.0)
    if gain <= 0 and sent[head] == 0:
        return
    while gain > 0:
        total, mass = wish[0], weight[head]
        for part in range(head + 1, stop):
            if wish[part - head] > share * weight[part]:
                total, mass = total + wish[part - head], mass + weight[part]
        gain, share = total / mass - share, max(share, total / mass)
    for part in range(head, stop):
        new = share if part == head else min(max(wish[part - head] / weight[part], 0.0), share)
        ahead, sent[part] = 2 * new - sent[part], new
        for at in range(lp.start[part], lp.start[part + (ahead != 0)]):
            room.activity[lp.entries[at]] += ahead


@inlined
def _step_chain(lp: Program, room: Room, chain: int) -> None:
    """To the nearest point that does not rise along the chain, by pooling adjacent violators."""
    held, links, fits, first, pools = lp.held.value, lp.blocks[1], lp.blocks[2], lp.chain_start[chain], 0
    for j in range(first, lp.chain_start[chain + 1]):
        charge, room.charge[j] = room.charge[j] + lp.size[j] * (room.paid[lp.until[j]] - room.paid[lp.since[j]]), 0.0
        total, mass = held[j] * lp.held.weight[j] + lp.duals.value[links + j] - charge, lp.held.weight[j]
        while pools and room.wish[pools - 1] * mass < total * room.mass[pools - 1]:
            pools -= 1
            total, mass = total + room.wish[pools], mass + room.mass[pools]
        room.wish[pools], room.mass[pools], room.last[pools], pools = total, mass, j + 1, pools + 1
    for pool in range(pools):
        share = min(max(room.wish[pool] / room.mass[pool], 0.0), 1.0)
        for j in range(first, room.last[pool]):
            room.ahead[j], held[j] = 2 * share - held[j], share
            room.activity[links + j] -= room.ahead[j]
            room.activity[fits + lp.since[j]] += room.ahead[j] * lp.size[j]
            room.activity[fits + lp.until[j]] -= room.ahead[j] * lp.size[j]
        first = room.last[pool]
