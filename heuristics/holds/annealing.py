"""Simulated annealing over how each request is served. The holds follow from that, and overflow costs a penalty."""

from typing import NamedTuple

import numpy as np

from ...formulations.arrays import Bools, Floats, Ints
from ...formulations.compiled import compiled
from ...formulations.delivery.sharing import NEVER, SAME_ITEM, Sharing
from ...formulations.delivery.solution import HIT


class Serving(NamedTuple):
    """`packet` of each member: `HIT`, or a label below the size of its round. `uses` counts who relies on each hold.

    By timeline position: `reach` is the gap up to which its item is held, `excess` the bytes over capacity in its
    gap, `penalty` the cost of each of those, and `rent` a guess at what holding a byte up to there costs.
    """

    packet: Ints
    uses: Ints
    reach: Ints
    excess: Ints
    penalty: Floats
    rent: Floats


@compiled
def serving_of(problem: Sharing, packet: Ints, price: Floats) -> Serving:
    """`packet` is that of a feasible solution, and `price` is what a byte is thought to be worth in each gap."""
    members, positions = len(problem.member_row), len(problem.row)
    rent = np.concatenate((np.zeros(1), np.cumsum(price)))
    uses = np.zeros(len(problem.origin), np.int64)
    state = Serving(np.full(members, -2), uses, np.arange(positions), -problem.capacity, np.zeros(positions), rent)
    for r in range(len(problem.round_start) - 1):
        first, stop = problem.round_start[r], problem.round_start[r + 1]
        for member in range(first, stop):
            leader = first
            while packet[problem.member_row[leader]] != packet[problem.member_row[member]]:
                leader += 1
            _change(problem, state, r, member, HIT if packet[problem.member_row[member]] == HIT else leader - first, 1)
    return state


@compiled
def sweep(problem: Sharing, state: Serving, heat: float, seed: int) -> None:
    """Try, for each member, a hit or a packet of its own, and a seat in the packet of each of a few others."""
    np.random.seed(seed)
    for r in range(len(problem.round_start) - 1):
        first, k = problem.round_start[r], problem.round_start[r + 1] - problem.round_start[r]
        for a in range(k):
            offset = np.random.randint(k)
            for turn in range(min(k, 24)):
                b = (offset + turn) % k if turn != (a - offset) % k and (turn < 23 or (a - offset) % k < 23) else a
                _try(problem, state, r, first + a, first + b, heat * problem.member_cost[first + a])


@compiled
def _try(problem: Sharing, state: Serving, r: int, member: int, host: int, noise: float) -> None:
    """Move the member to the host's packet; a host that hits gives that up. With itself as host, it toggles its hit."""
    first, k = problem.round_start[r], problem.round_start[r + 1] - problem.round_start[r]
    need = problem.need[problem.need_start[r] : problem.need_start[r + 1]]
    a, b, old, hosts_old = member - first, host - first, state.packet[member], state.packet[host]
    if host == member:
        hits = old != HIT and need[a * k + a] != NEVER and np.random.random() < 0.7
        new, rent = HIT if hits else _free_label(state.packet[first : first + k], a), 0.0
        if hits:
            rent = _rent(problem, state, need[a * k + a])
    elif need[a * k + b] == NEVER or (old == hosts_old and old != HIT):
        return
    else:
        rent = _rent(problem, state, need[a * k + b]) + _rent(problem, state, need[b * k + a])
        if rent > 3 * problem.member_cost[first]:
            return
        new = hosts_old if hosts_old != HIT else _free_label(state.packet[first : first + k], a)
        for other in range(k):
            if other != a and state.packet[first + other] == new and need[a * k + other] == NEVER:
                return
    if new == old or rent > 3 * problem.member_cost[first]:
        return

    drags_host = host != member and hosts_old == HIT
    change = _change(problem, state, r, member, old, -1)
    if drags_host:
        change += _change(problem, state, r, host, HIT, -1) + _change(problem, state, r, host, new, 1)
    change += _change(problem, state, r, member, new, 1)
    if change > noise * np.random.exponential(1.0):
        _change(problem, state, r, member, new, -1)
        if drags_host:
            _change(problem, state, r, host, new, -1)
            _change(problem, state, r, host, HIT, 1)
        _change(problem, state, r, member, old, 1)


@compiled
def _free_label(packets: Ints, mover: int) -> int:
    label, other = 0, 0
    while other < len(packets):
        label, other = (label + 1, 0) if other != mover and packets[other] == label else (label, other + 1)
    return label


@compiled
def _rent(problem: Sharing, state: Serving, hold: int) -> float:
    if hold == SAME_ITEM:
        return 0.0
    origin = problem.origin[hold]
    return problem.size[origin] * max(state.rent[problem.until[hold]] - state.rent[state.reach[origin]], 0.0)


@compiled
def _change(problem: Sharing, state: Serving, r: int, member: int, label: int, sign: int) -> float:
    """Let the member join (sign 1) or leave (-1) a packet or its hit. Returns the change in cost and penalty."""
    first, k = problem.round_start[r], problem.round_start[r + 1] - problem.round_start[r]
    cells, a = problem.need_start[r], member - first
    state.packet[member] = label if sign > 0 else -2
    if label == HIT:
        return _use(problem, state, problem.need[cells + a * k + a], sign)
    change, others_cost = 0.0, 0
    for b in range(k):
        if b != a and state.packet[first + b] == label:
            others_cost = max(others_cost, problem.member_cost[first + b])
            if problem.need[cells + a * k + b] != SAME_ITEM:
                change += _use(problem, state, problem.need[cells + a * k + b], sign)
                change += _use(problem, state, problem.need[cells + b * k + a], sign)
    return change + sign * max(problem.member_cost[member] - others_cost, 0)


@compiled
def _use(problem: Sharing, state: Serving, hold: int, sign: int) -> float:
    state.uses[hold] += sign
    origin, until = problem.origin[hold], problem.until[hold]
    if sign > 0 and until > state.reach[origin]:
        begin, state.reach[origin] = state.reach[origin], until
    elif sign < 0 and until == state.reach[origin] and not state.uses[hold]:
        while hold >= problem.hold_start[origin] and not state.uses[hold]:
            hold -= 1
        begin = state.reach[origin] = problem.until[hold] if hold >= problem.hold_start[origin] else origin
    else:
        return 0.0
    change, step = 0.0, sign * problem.size[origin]
    for gap in range(np.uint64(begin), np.uint64(until)):
        before = state.excess[gap]
        state.excess[gap] = before + step
        if before > 0 or before + step > 0:
            change += state.penalty[gap] * (max(before + step, 0) - max(before, 0))
    return change


@compiled
def fitting_holds(problem: Sharing, order: Ints) -> Bools:
    """Take each of these holds in turn, with the shorter ones that it implies, if there is room."""
    room, reach = problem.capacity.copy(), np.arange(len(problem.row))
    for hold in order:
        origin, until = problem.origin[hold], problem.until[hold]
        if until > reach[origin] and room[reach[origin] : until].min() >= problem.size[origin]:
            room[reach[origin] : until] -= problem.size[origin]
            reach[origin] = until
    return problem.until <= reach[problem.origin]
