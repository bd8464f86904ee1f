"""Simulated annealing for shared transmissions. docs/reference/solvers.md has the method.

A move reassigns the requests for one item in one slot. Bytes have prices, and a cache may overflow at a penalty.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.delivery.instance import HIT
from ...formulations.delivery.sharing import NEVER, Sharing
from .serving import END, Serving, join, leave, need, overflow, use

# The length of a run's table of random numbers. A move reads a few in a row, which is faster than drawing them.
NOISES = 1 << 12
UNKNOWN = -1.0


class Move(NamedTuple):
    """The workspace of one move. For each of the `movers`: the cost of its `hit`, whether it `joins` the packet that
    is being tried, and whether it joins the `chosen` one.

    For each member of a packet: what it would cost to `switch` to a hit (or `UNKNOWN`), and whether it
    `switches` to let the movers in. `begin` and `size` are for the intervals that one member needs.
    """

    movers: Ints
    hit: Floats
    joins: Bools
    chosen: Bools
    switch: Floats
    switches: Bools
    begin: Ints
    size: Ints


def new_move(shared: Sharing) -> Move:
    members, most = len(shared.member_row), int(np.diff(shared.round_start).max(initial=0)) + 1
    (movers, begin, size), (joins, chosen) = np.zeros((3, most), np.int64), np.zeros((2, most), np.bool_)
    return Move(movers, np.zeros(most), joins, chosen, np.zeros(members), np.zeros(members, np.bool_), begin, size)


class Run(NamedTuple):
    """In each step, any byte has a `price`, which rises with overflow and falls with room to spare, up to `unit` bytes.

    Overflow costs a further multiple of `scale`, times a `penalty_factor` that grows while it lasts. The last three
    are those of `AnnealingParams`.
    """

    state: Serving
    move: Move
    scale: Floats
    unit: float
    price: Floats
    penalty_factor: Floats
    noise: Floats
    single_moves: float
    price_rate: float
    most_growth: float


@compiled
def anneal(shared: Sharing, run: Run, rounds: Ints, stages: Floats, repriced: bool, seed: int) -> None:
    """One sweep of these rounds for each row of `stages`: a temperature, the weight of overflow, and its growth."""
    np.random.seed(seed)
    for stage in range(len(stages)):
        temperature, weight, growth = stages[stage, 0], stages[stage, 1], stages[stage, 2]
        if repriced:
            _reprice(run, weight, growth)
        for r in rounds:
            first, stop, draw = shared.round_start[r], shared.round_start[r + 1], np.random.randint(1 << 30)
            for a in range(first, stop):
                run.move.switch[a] = UNKNOWN
            for turn in range(stop - first):
                a, count = first + (draw + turn) % (stop - first), 1
                run.move.movers[0] = a
                if a == first or shared.member_kind[a - 1] != shared.member_kind[a]:
                    count = _gather(shared, run.state, run.move.movers, stop)
                elif np.random.random() > run.single_moves:
                    continue
                # One draw serves the whole round. The stride keeps its moves apart in the table of noise.
                first_noise = draw // 256 + 131 * turn
                _reassign(shared, run.state, run.move, r, count, run.noise, temperature, first_noise)


@inlined
def _reprice(run: Run, weight: float, growth: float) -> None:
    state, price_sum = run.state, 0.0
    for step in range(len(run.scale)):
        over = min(max(state.excess[step] / run.unit, -1.0), 1.0)
        run.price[step] = max(run.price[step] + run.price_rate * run.scale[step] * over, 0.0)
        factor = growth if over > 0 else 1 / growth
        run.penalty_factor[step] = min(max(run.penalty_factor[step] * factor, 1.0), run.most_growth)
        state.penalty[step] = run.scale[step] * weight * run.penalty_factor[step]
        state.price_sum[step], price_sum = price_sum, price_sum + run.price[step]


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


@inlined
def _reassign(
    shared: Sharing, state: Serving, move: Move, r: int, count: int, noise: Floats, temperature: float, draw: int
) -> None:
    """Serve the first `count` movers, which are of one kind, by hits, by a packet of their own, or with another.

    The noise is a share of the cost at stake: between two packets, that of the cheaper.
    """
    cost, kind, best = shared.member_cost[move.movers[0]], shared.member_kind[move.movers[0]], 0.0
    _forget_switch_prices(state, move, state.packet[move.movers[0]])
    for at in range(count):
        leave(shared, state, move.movers[at])
    for at in range(count):
        move.hit[at], move.chosen[at] = _holding_price(shared, state, move.movers[at], kind, 2.0 * cost), False
        best += move.hit[at]
    best += temperature * cost * noise[draw % NOISES]
    sending_noise, choice, free = temperature * noise[(draw + 1) % NOISES], HIT, state.labels[r]
    new_packet = shared.round_start[r + 1]  # No packet of this round has that label.
    if cost * (1 + sending_noise) <= best:
        best, choice = cost * (1 + sending_noise), new_packet
        for at in range(count):
            move.chosen[at] = True
    for label in range(shared.round_start[r], state.labels[r]):
        if state.head[label] == END:
            free = min(free, label)
            continue
        saved = min(cost, shared.member_cost[state.head[label]])
        total = (cost - saved) * (1 + sending_noise) + saved * temperature * noise[(draw + 2 + label) % NOISES]
        total += _sharing_price(shared, state, move, count, label, best - total)
        if total < best:
            best, choice = total, label
            for at in range(count):
                move.chosen[at] = move.joins[at]
    if choice == new_packet:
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
    _forget_switch_prices(state, move, choice)


@inlined
def _forget_switch_prices(state: Serving, move: Move, label: int) -> None:
    b = END if label == HIT else state.head[label]
    while b != END:
        move.switch[b], b = UNKNOWN, state.after[b]


@inlined
def _sharing_price(shared: Sharing, state: Serving, move: Move, count: int, label: int, cutoff: float) -> float:
    """What the intervals cost if at least one mover joins this packet, or some figure above `cutoff`."""
    kind, total, regret, nearest = shared.member_kind[move.movers[0]], 0.0, np.inf, 0
    for at in range(count):
        if total >= cutoff:
            return np.inf
        coded = _side_information_price(shared, state, move, move.movers[at], label, cutoff - total)
        hit = move.hit[at]
        total, move.joins[at] = total + min(coded, hit), coded < hit
        if coded - hit < regret:
            regret, nearest = coded - hit, at
    # If all movers prefer a hit, the one that loses least joins all the same.
    total, move.joins[nearest] = total + max(regret, 0.0), True
    # Those in the packet must hold the movers' item, or leave for a hit.
    b = state.head[label]
    while b != END and total < cutoff:
        price = 0.0 if shared.member_kind[b] == kind else _holding_price(shared, state, b, kind, cutoff - total)
        if price > 0 and move.switch[b] == UNKNOWN:
            move.switch[b] = _switch_price(shared, state, b)
        move.switches[b] = price > max(move.switch[b], 0.0)
        total, b = total + (move.switch[b] if move.switches[b] else price), state.after[b]
    return total if b == END else np.inf


@inlined
def _holding_price(shared: Sharing, state: Serving, a: int, kind: int, cutoff: float) -> float:
    """What it would cost for a's user to hold this kind. It may be given as infinite if it is above `cutoff`."""
    interval = need(shared, a, kind)
    if interval == NEVER:
        return np.inf
    origin, until = shared.origin[interval], shared.member_position[a]
    begin = min(state.reach[origin], until)
    charge = shared.size[origin] * (state.price_sum[until] - state.price_sum[begin])
    return np.inf if charge > cutoff else charge + overflow(state, begin, until, shared.size[origin])


@inlined
def _side_information_price(shared: Sharing, state: Serving, move: Move, a: int, label: int, cutoff: float) -> float:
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
                total += shared.size[origin] * (state.price_sum[until] - state.price_sum[state.reach[origin]])
                if total > cutoff:
                    return np.inf
                at, count, size = count, count + 1, size + shared.size[origin]
                while at and move.begin[at - 1] < state.reach[origin]:
                    move.begin[at], move.size[at], at = move.begin[at - 1], move.size[at - 1], at - 1
                move.begin[at], move.size[at] = state.reach[origin], shared.size[origin]
    for at in range(count):
        total += overflow(state, move.begin[at], until, size)
        if total > cutoff:
            return np.inf
        until, size = move.begin[at], size - move.size[at]
    return total


@inlined
def _switch_price(shared: Sharing, state: Serving, a: int) -> float:
    """What member a would add by leaving its packet for a hit. Its intervals are dropped, and then taken up again."""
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
            price += _holding_price(shared, state, a, own, 2.0 * shared.member_cost[a] - price)
    return max(price, 0.0)
