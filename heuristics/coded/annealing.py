"""Simulated annealing for shared transmissions.

A move serves the requests for one item in one slot anew: as hits, in a packet of their own, or in another packet. Each
byte has a price, which starts at the LP's multiplier. A cache may overflow during a run, at a penalty that grows while
it lasts, and what still overflows at the end is sent alone.

Serving the requests for one item of a round anew, in the way that is best under noise.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.delivery.instance import HIT
from ...formulations.delivery.sharing import NEVER, Sharing
from .params import CODED
from .serving import END, Serving, join, leave, need, overflow, use

NOISES = 1 << 12


class Move(NamedTuple):
    """Room for one move. For each of the `movers`: the cost of its `hit`, whether it `rides` in the packet that is
    being tried, and whether it does in the `chosen` one.

    For each member of a packet: what it would cost to `switch` to a hit (below 0 if not yet known), and whether it
    `switches` to let the movers in. `begin` and `size` are for the intervals that one member needs.
    """

    movers: Ints
    hit: Floats
    rides: Bools
    chosen: Bools
    switch: Floats
    switches: Bools
    begin: Ints
    size: Ints


def room_for_moves(shared: Sharing) -> Move:
    members, most = len(shared.member_row), int(np.diff(shared.round_start).max(initial=0)) + 1
    (movers, begin, size), (rides, chosen) = np.zeros((3, most), np.int64), np.zeros((2, most), np.bool_)
    return Move(movers, np.zeros(most), rides, chosen, np.zeros(members), np.zeros(members, np.bool_), begin, size)


@inlined
def serve_anew(
    shared: Sharing, state: Serving, move: Move, r: int, count: int, noise: Floats, temperature: float, draw: int
) -> None:
    """Serve the first `count` movers, which are of one kind, by hits, by a packet of their own, or with another.

    The noise is a share of the cost at stake: between two packets, that of the cheaper.
    """
    cost, kind, best = shared.member_cost[move.movers[0]], shared.member_kind[move.movers[0]], 0.0
    _forget(state, move, state.packet[move.movers[0]])
    for at in range(count):
        leave(shared, state, move.movers[at])
    for at in range(count):
        move.hit[at], move.chosen[at] = _price(shared, state, move.movers[at], kind, 2.0 * cost), False
        best += move.hit[at]
    best += temperature * cost * noise[draw % NOISES]
    sending, choice, free = temperature * noise[(draw + 1) % NOISES], HIT, state.labels[r]
    if cost * (1 + sending) <= best:
        best, choice = cost * (1 + sending), shared.round_start[r + 1]
        for at in range(count):
            move.chosen[at] = True
    for label in range(shared.round_start[r], state.labels[r]):
        if state.head[label] == END:
            free = min(free, label)
            continue
        saved = min(cost, shared.member_cost[state.head[label]])
        total = (cost - saved) * (1 + sending) + saved * temperature * noise[(draw + 2 + label) % NOISES]
        total += _sharing_price(shared, state, move, count, label, best - total)
        if total < best:
            best, choice = total, label
            for at in range(count):
                move.chosen[at] = move.rides[at]
    if choice == shared.round_start[r + 1]:
        choice, state.labels[r] = free, max(state.labels[r], free + 1)
    b = END if choice == HIT else state.head[choice]
    while b != END:
        a, b = b, state.after[b]
        if move.switches[a]:
            leave(shared, state, a)
            use(shared, state, need(shared, a, shared.member_kind[a]), True)
            state.packet[a] = HIT
    for at in range(count):
        join(shared, state, move.movers[at], choice if move.chosen[at] else HIT)
    _forget(state, move, choice)


@inlined
def _forget(state: Serving, move: Move, label: int) -> None:
    b = END if label == HIT else state.head[label]
    while b != END:
        move.switch[b], b = -1.0, state.after[b]


@inlined
def _sharing_price(shared: Sharing, state: Serving, move: Move, count: int, label: int, enough: float) -> float:
    """What the intervals cost if at least one mover rides in this packet, or some figure above `enough`."""
    kind, total, regret, willing = shared.member_kind[move.movers[0]], 0.0, np.inf, 0
    for at in range(count):
        if total >= enough:
            return np.inf
        ride, hit = _ride_price(shared, state, move, move.movers[at], label, enough - total), move.hit[at]
        total, move.rides[at] = total + min(ride, hit), ride < hit
        if ride - hit < regret:
            regret, willing = ride - hit, at
    total, move.rides[willing], b = total + max(regret, 0.0), True, state.head[label]
    while b != END and total < enough:
        price = 0.0 if shared.member_kind[b] == kind else _price(shared, state, b, kind, enough - total)
        if price > 0 and move.switch[b] < 0:
            move.switch[b] = _switch_price(shared, state, b)
        move.switches[b] = price > max(move.switch[b], 0.0)
        total, b = total + (move.switch[b] if move.switches[b] else price), state.after[b]
    return total if b == END else np.inf


@inlined
def _price(shared: Sharing, state: Serving, a: int, kind: int, enough: float) -> float:
    """What it would cost for a's user to hold this kind. It may be given as infinite if it is above `enough`."""
    interval = need(shared, a, kind)
    if interval == NEVER:
        return np.inf
    origin, until = shared.origin[interval], shared.member_position[a]
    begin = min(state.reach[origin], until)
    charge = shared.size[origin] * (state.paid[until] - state.paid[begin])
    return np.inf if charge > enough else charge + overflow(state, begin, until, shared.size[origin])


@inlined
def _ride_price(shared: Sharing, state: Serving, move: Move, a: int, label: int, enough: float) -> float:
    """The same for all the other kinds of a packet, which compete for room."""
    until, b, last = shared.member_position[a], state.head[label], END
    total, count, size = 0.0, 0, 0
    while b != END:
        kind, b = shared.member_kind[b], state.after[b]
        if kind != last and kind != shared.member_kind[a]:
            last, interval = kind, need(shared, a, kind)
            if interval == NEVER:
                return np.inf
            origin = shared.origin[interval]
            if state.reach[origin] < until:
                total += shared.size[origin] * (state.paid[until] - state.paid[state.reach[origin]])
                if total > enough:
                    return np.inf
                at, count, size = count, count + 1, size + shared.size[origin]
                while at and move.begin[at - 1] < state.reach[origin]:
                    move.begin[at], move.size[at], at = move.begin[at - 1], move.size[at - 1], at - 1
                move.begin[at], move.size[at] = state.reach[origin], shared.size[origin]
    for at in range(count):
        total += overflow(state, move.begin[at], until, size)
        if total > enough:
            return np.inf
        until, size = move.begin[at], size - move.size[at]
    return total


@inlined
def _switch_price(shared: Sharing, state: Serving, a: int) -> float:
    own, price = shared.member_kind[a], 0.0
    if need(shared, a, own) == NEVER:
        return np.inf
    for used in (False, True):
        b = state.head[state.packet[a]]
        while b != END:
            if shared.member_kind[b] != own:
                change = use(shared, state, need(shared, a, shared.member_kind[b]), used)
                price += 0.0 if used else change
            b = state.after[b]
        if not used:
            price += _price(shared, state, a, own, 2.0 * shared.member_cost[a] - price)
    return max(price, 0.0)


class Run(NamedTuple):
    """In each step, any byte has a `price`, which rises with overflow and falls with room to spare, up to `unit` bytes.

    Overflow costs a further multiple of `scale`, times `stubborn`, which grows while it lasts.
    """

    state: Serving
    move: Move
    scale: Floats
    unit: float
    price: Floats
    stubborn: Floats
    noise: Floats


@compiled
def anneal(shared: Sharing, run: Run, rounds: Ints, stages: Floats, repriced: bool, seed: int) -> None:
    """One sweep of these rounds for each row of `stages`: a temperature, the weight of overflow, and its growth."""
    np.random.seed(seed)
    for stage in range(len(stages)):
        if repriced:
            _reprice(run, stages[stage, 1], stages[stage, 2])
        for r in rounds:
            first, stop, draw = shared.round_start[r], shared.round_start[r + 1], np.random.randint(1 << 30)
            for a in range(first, stop):
                run.move.switch[a] = -1.0
            for turn in range(stop - first):
                a, count = first + (draw + turn) % (stop - first), 1
                run.move.movers[0] = a
                if a == first or shared.member_kind[a - 1] != shared.member_kind[a]:
                    count = _gather(shared, run.state, run.move.movers, stop)
                elif np.random.random() > CODED.single_moves:
                    continue
                serve_anew(shared, run.state, run.move, r, count, run.noise, stages[stage, 0], draw // 256 + 131 * turn)


@inlined
def _reprice(run: Run, weight: float, growth: float) -> None:
    state, paid = run.state, 0.0
    for step in range(len(run.scale)):
        over = min(max(state.excess[step] / run.unit, -1.0), 1.0)
        run.price[step] = max(run.price[step] + CODED.price_rate * run.scale[step] * over, 0.0)
        factor = growth if over > 0 else 1 / growth
        run.stubborn[step] = min(max(run.stubborn[step] * factor, 1.0), CODED.most_stubborn)
        state.penalty[step] = run.scale[step] * weight * run.stubborn[step]
        state.paid[step], paid = paid, paid + run.price[step]


@inlined
def _gather(shared: Sharing, state: Serving, movers: Ints, stop: int) -> int:
    """Add the others of the first mover's kind that are hits or in one packet, with one of the latter first."""
    b, count = movers[0] + 1, 1
    while b < stop and shared.member_kind[b] == shared.member_kind[movers[0]]:
        label = state.packet[movers[0]]
        if state.packet[b] == HIT or state.packet[b] == label:
            movers[count], count = b, count + 1
        elif label == HIT:
            movers[0], movers[count], count = b, movers[0], count + 1
        b += 1
    return count
