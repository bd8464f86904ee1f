"""Peer limits: a multiplier on each server's traffic steers the copies, and routes are then fitted within them."""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Array, Bools, Floats, Ints

# Summing loads in another order than the scorer does must not carry a server past its limit.
USABLE_SHARE = 1 - 5e-10


class PeerMultipliers:
    """`per_byte` has one entry for each limit, so none where the problem has no limits.

    A multiplier of 0 moves by the share `least_step` of the typical value of a byte.
    """

    def __init__(self, cover: Coverage, least_step: float) -> None:
        self.cover = cover
        self.per_byte = np.zeros(len(cover.limit))
        loaded = np.flatnonzero(cover.option_load)
        typical = cover.option_value[loaded].sum() / cover.option_load[loaded].sum() if len(loaded) else 0.0
        self._least_step = least_step * typical

    def applied(self) -> Coverage:
        """The problem in which each option has its value less the multiplier's charge for its load."""
        if not self.per_byte.any():
            return self.cover
        copy, value, load = _charged(self.cover, self.per_byte)
        return self.cover._replace(option_copy=copy, option_value=value, option_load=load)

    def adapt(self, charged: Coverage, x: Floats, rate: float) -> None:
        """Raise a multiplier where the copies `x`, which may be fractions, draw over the limit, or else lower it."""
        sent, limit = _sent(charged, x), self.cover.limit
        excess = np.divide(sent - limit, np.maximum(sent, limit), out=np.zeros(len(sent)), where=sent + limit > 0)
        self.per_byte = np.maximum(self.per_byte + rate * excess * (self.per_byte + self._least_step), 0.0)

    def routes(self, stored: Bools) -> Ints:
        """Options to take, at most one a demand, that keep within the limits."""
        return _routes(self.cover, stored, self.per_byte)


@compiled
def _charged(cover: Coverage, multiplier: Floats) -> tuple[Array, Floats, Floats]:
    copy, value, load = cover.option_copy.copy(), cover.option_value.copy(), cover.option_load.copy()
    for d in range(len(cover.option_start) - 1):
        first = cover.option_start[d]
        for option in range(first, cover.option_start[d + 1]):
            its_copy, its_load = copy[option], load[option]
            net = max(value[option] - multiplier[cover.cache[its_copy]] * its_load, 0.0)
            while option > first and value[option - 1] < net:
                copy[option], value[option], load[option] = copy[option - 1], value[option - 1], load[option - 1]
                option -= 1
            copy[option], value[option], load[option] = its_copy, net, its_load
    return copy, value, load


@compiled
def _sent(cover: Coverage, x: Floats) -> Floats:
    sent = np.zeros(len(cover.limit))
    for d in range(len(cover.option_start) - 1):
        left = 1.0
        for option in range(cover.option_start[d], cover.option_start[d + 1]):
            if left <= 0 or cover.option_value[option] <= 0:
                break
            taken = min(left, x[cover.option_copy[option]])
            sent[cover.cache[cover.option_copy[option]]] += taken * cover.option_load[option]
            left -= taken
    return sent


@compiled
def _routes(cover: Coverage, stored: Bools, multiplier: Floats) -> Ints:
    """From local service, move demands to neighbours by gain a byte: first to their best net value, then any."""
    value, load, demands = cover.option_value, cover.option_load, len(cover.option_start) - 1
    taken, preferred = np.full(demands, -1), np.full(demands, -1)
    candidate, owner, rank = np.empty(len(value), np.int64), np.empty(len(value), np.int64), np.empty(len(value))
    count = 0
    for d in range(demands):
        begin, local, best = count, 0.0, 0.0
        for option in range(cover.option_start[d], cover.option_start[d + 1]):
            if not stored[cover.option_copy[option]]:
                continue
            net = value[option] - multiplier[cover.cache[cover.option_copy[option]]] * load[option]
            if net > best:
                preferred[d], best = option, net
            if not load[option]:
                taken[d], local = option, value[option]
                break
            candidate[count], owner[count] = option, d
            count += 1
        for at in range(begin, count):
            rank[at] = (local - value[candidate[at]]) / load[candidate[at]]
    room = cover.limit * USABLE_SHARE
    order = np.argsort(rank[:count], kind="mergesort")
    for turn in range(3):
        for at in order:
            option, d = candidate[at], owner[at]
            server = cover.cache[cover.option_copy[option]]
            if (turn == 0 and option != preferred[d]) or load[option] > room[server]:
                continue
            if taken[d] >= 0:
                if value[option] <= value[taken[d]]:
                    continue
                room[cover.cache[cover.option_copy[taken[d]]]] += load[taken[d]]
            room[server] -= load[option]
            taken[d] = option
    return taken[taken >= 0]
