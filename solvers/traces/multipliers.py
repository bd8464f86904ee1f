"""Multipliers on the bytes of caches over time. All steps of a block have the same one."""

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats
from ...heuristics.traces.intervals import Positions
from .params import FOLLOW, SEPARATE


class Blocks:
    """A block is `2 ** shift` steps. `capacity` and `multiplier` have an entry for each."""

    def __init__(self, shift: int, capacity: Floats, multiplier: Floats) -> None:
        self.shift, self.capacity, self.multiplier = shift, capacity, multiplier
        self._least = 1e-6 * multiplier
        self._load = self._undecided = capacity
        self._steps = 0

    def paid(self) -> Floats:
        """What holding a byte costs from the start until each block."""
        return np.concatenate(([0.0], np.cumsum(self.multiplier))) * (1 << self.shift)

    def worth(self) -> float:
        """The charge for the whole capacity at all times."""
        # Not `@`, whose threads wait for each other on a busy machine.
        return float((self.capacity * self.multiplier).sum()) * (1 << self.shift)

    def move(self, load: Floats, undecided: Floats, rate: float) -> None:
        """The more bytes are about to enter or leave a block, the more its load answers to its multiplier."""
        self._undecided = np.maximum(undecided, 0.9 * self._undecided)
        excess = (2 * load - self._load - self.capacity) / (self._undecided + 0.1 * self.capacity)
        self.multiplier = np.maximum(self.multiplier * np.exp(np.clip(excess * rate, -1, 1)), self._least)
        self._load = load

    def follow(self, spans: tuple[Positions, Positions, Array], chosen: Bools, share: Array) -> None:
        """Move each span's share towards a choice of them, and then the multipliers."""
        calm = 1 + self._steps / FOLLOW.decay
        rate = FOLLOW.share_rate / calm**FOLLOW.share_power if self._steps else 1.0
        loads = _follow(*spans, self.shift, len(self.multiplier), chosen, share, rate)
        self.move(*loads, FOLLOW.multiplier_rate / calm**FOLLOW.multiplier_power)
        self._steps += 1

    def refine(self) -> None:
        """Halve the blocks."""
        if self.shift and len(self.multiplier) < SEPARATE.most_blocks:
            self.shift -= 1
            state = (self.capacity, self.multiplier, self._least, self._load, self._undecided)
            self.capacity, self.multiplier, self._least, self._load, self._undecided = (np.repeat(a, 2) for a in state)


@inlined
def paid_between(paid: Floats, shift: int, begin: int, end: int) -> float:
    first, last, width = begin >> shift, end >> shift, 1.0 / (1 << shift)
    return _paid_until(paid, last, end * width - last) - _paid_until(paid, first, begin * width - first)


@inlined
def _paid_until(paid: Floats, block: int, late: float) -> float:
    before = paid[np.uint64(block)]  # Unsigned, which spares the test for a negative index.
    return before + (paid[np.uint64(block + 1)] - before) * late


@inlined
def spread(change: Floats, shift: int, begin: int, end: int, size: float) -> None:
    """Add bytes to the blocks' mean loads, which are the running sums of `change`."""
    first, last, width = begin >> shift, end >> shift, 1.0 / (1 << shift)
    first_late, last_late = begin * width - first, end * width - last
    change[first] += size * (1 - first_late)
    change[first + 1] += size * first_late
    change[last] -= size * (1 - last_late)
    change[last + 1] -= size * last_late


@compiled
def charges(begin: Positions, end: Positions, size: Array, shift: int, paid: Floats, charge: Array) -> None:
    for at in range(len(charge)):
        charge[at] = size[at] * paid_between(paid, shift, begin[at], end[at])


@compiled
def _follow(
    begin: Positions, end: Positions, size: Array, shift: int, blocks: int, chosen: Bools, share: Array, rate: float
) -> tuple[Floats, Floats]:
    """Returns each block's mean load, and the bytes that moved in it."""
    change, undecided = np.zeros(blocks + 1), np.zeros(blocks + 1)
    for at in range(len(share)):
        if share[at] != chosen[at]:
            share[at] = min(max(share[at] + (rate if chosen[at] else -rate), 0.0), 1.0)
            spread(undecided, shift, begin[at], end[at], size[at])
        if share[at]:
            spread(change, shift, begin[at], end[at], share[at] * size[at])
    return np.cumsum(change[:-1]), np.cumsum(undecided[:-1])
