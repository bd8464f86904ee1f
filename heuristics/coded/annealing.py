"""Simulated annealing for shared transmissions.

A move serves the requests for one item in one slot anew: as hits, in a packet of their own, or in another packet. Each
byte has a price, which starts at the LP's multiplier. A cache may overflow during a run, at a penalty that grows while
it lasts, and what still overflows at the end is sent alone.
"""

from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Floats, Ints
from ...formulations.delivery.sharing import Sharing
from ...formulations.delivery.solution import HIT
from .moves import Move, serve_anew
from .params import CODED
from .serving import Serving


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
