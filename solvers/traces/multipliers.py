"""The one Lagrangian loop for traces: price each cache's bytes over time, and the items fall apart.

With a multiplier μ on each cache in each step, holding an item is charged its size times the μ that it spans::

    saved ≤ Σ over items of the most that each can gain alone, less its charges + Σ capacity · μ

What one item does at given charges is a `Step`, and is all that differs between plain traces, expiry and hierarchies.
docs/reference/proofs.md has the argument.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import floor, inf
from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats, starts_of
from ...formulations.milp.standard_form import EPSILON
from ...heuristics.traces.intervals import Positions
from .params import MultiplierParams, TraceParams


class Spans(NamedTuple):
    """What could be held: span i takes `size[i]` of a cache in the steps from `begin[i]` up to `end[i]`."""

    begin: Positions
    end: Positions
    size: Array


class Response(NamedTuple):
    """What the items do at the present multipliers.

    `surplus` is at least the most that they can gain after their charges, but for rounding. `magnitude` is the sum of
    its terms without their signs. The rest is what `Blocks.move` takes.
    """

    surplus: float
    magnitude: float
    load: Floats
    undecided: Floats
    rate: float


class Blocks:
    """The multipliers. The caches' steps lie one after another on one axis, where cache c begins at `first_step[c]`.

    A block is `2 ** shift` steps that share a multiplier. `capacity` and `multiplier` have an entry for each.
    """

    def __init__(
        self, steps: Sequence[int], capacity: Sequence[float], multiplier: Sequence[float], params: MultiplierParams
    ) -> None:
        """Each sequence has an entry for each cache."""
        self._params, self.shift = params, (sum(steps) // params.first_blocks).bit_length()
        blocks = (np.array(steps) >> self.shift) + 1
        self.first_step = starts_of(blocks)[:-1] << self.shift
        self.capacity, self.multiplier = np.repeat(np.array(capacity, float), blocks), np.repeat(multiplier, blocks)
        self._least = 1e-6 * self.multiplier  # One that has reached 0 could never grow again.
        self._load = self._undecided = self.capacity

    def paid(self) -> Floats:
        """What holding a byte costs from the start until each block."""
        return np.concatenate(([0.0], np.cumsum(self.multiplier))) * (1 << self.shift)

    def charges(self, spans: Spans, into: Array) -> Array:
        _charges(*spans, self.shift, self.paid(), into)
        return into

    def rent(self) -> float:
        """The charge for the whole capacity at all times."""
        # Not `@`, whose threads wait for each other on a busy machine.
        return float((self.capacity * self.multiplier).sum()) * (1 << self.shift)

    def move(self, load: Floats, undecided: Floats, rate: float) -> None:
        """Raise the multipliers of the blocks whose mean `load` overfills them, and lower the others.

        The more bytes are `undecided`, about to enter or leave a block, the more its load answers to its multiplier.
        """
        self._undecided = np.maximum(undecided, self._params.memory * self._undecided)
        next_load = 2 * load - self._load  # Extrapolated, as in Chambolle and Pock's primal-dual method.
        excess = (next_load - self.capacity) / (self._undecided + self._params.damping * self.capacity)
        self.multiplier = np.maximum(self.multiplier * np.exp(np.clip(excess * rate, -1, 1)), self._least)
        self._load = load

    def halve(self) -> None:
        if self.shift and len(self.multiplier) < self._params.most_blocks:
            self.shift -= 1
            state = (self.capacity, self.multiplier, self._least, self._load, self._undecided)
            self.capacity, self.multiplier, self._least, self._load, self._undecided = (np.repeat(a, 2) for a in state)


class Step(ABC):
    """What each item does alone at given charges. `share` is how much of each span the relaxation holds.

    No solution saves more than `all_gains`. A step that counts costs has that as its `offset`, to which the surplus
    adds, so that the large sum stays a whole number.
    """

    spans: Spans
    share: Array
    blocks: Blocks
    params: TraceParams
    all_gains: int
    offset = 0

    @abstractmethod
    def respond(self, workspace: Floats) -> Response:
        """Move the shares towards what pays at the present multipliers. `workspace` has an entry for each span."""

    def begin_round(self, effort: int) -> int:
        """Returns the number of its iterations."""
        if effort >= self.params.multipliers.refining_effort:
            self.blocks.halve()
        return self.params.multipliers.iterations * effort

    def iterate_cheaply(self, most: int, budget: Budget) -> int:
        """Take up to so many iterations that prove nothing, if any are cheaper. Returns how many were taken."""
        return 0


class PathStep(Step):
    """An item's spans are chosen together, and the shares follow those choices ever more slowly."""

    _responses = 0

    @abstractmethod
    def choose(self, charge: Floats, chosen: Bools) -> tuple[float, float]:
        """Mark the spans that gain most after these charges, which may be overwritten.

        Returns the `surplus` and the `magnitude` of a `Response`.
        """

    def respond(self, workspace: Floats) -> Response:
        blocks, params, chosen = self.blocks, self.params.paths, np.empty(len(self.share), np.bool_)
        surplus, magnitude = self.choose(blocks.charges(self.spans, workspace), chosen)
        rate, share_rate = params.multiplier_rate / self._slowing(), self.share_rate
        load, undecided = _follow(*self.spans, blocks.shift, len(blocks.multiplier), chosen, self.share, share_rate)
        self._responses += 1
        return Response(surplus, magnitude, load, undecided, rate)

    @property
    def share_rate(self) -> float:
        return self.params.paths.share_rate / self._slowing() if self._responses else 1.0

    def _slowing(self) -> float:
        return (1 + self._responses / self.params.paths.decay) ** self.params.paths.decay_power


def most_saved(step: Step, iterations: int, budget: Budget, enough: float = -inf) -> int:
    """A limit on what any solution saves, where all gains are whole numbers. It stops at one that is `enough`."""
    limit = least_limit(step, iterations, budget, enough - step.offset)
    return step.all_gains if limit == inf else min(step.all_gains, step.offset + floor(limit))


def least_limit(step: Step, iterations: int, budget: Budget, enough: float = -inf) -> float:
    """Improve the multipliers. Returns the least sum of rent and surplus in these iterations, each a valid limit."""
    limit, blocks = inf, step.blocks
    workspace = np.empty(len(step.share))  # On a long trace, new memory in each iteration would cost a third more.
    terms = len(step.share) + len(blocks.multiplier) + 100
    while iterations and limit > enough and not budget.expired():
        rent, response = blocks.rent(), step.respond(workspace)
        # Each term has a few roundings, none by more than ε of the whole sum.
        margin = 8 * terms * EPSILON * (rent + response.magnitude)
        limit = min(limit, rent + response.surplus + margin)
        blocks.move(response.load, response.undecided, response.rate)
        iterations -= 1
        if iterations > 1 and limit > enough:  # The last one proves.
            iterations -= step.iterate_cheaply(iterations - 1, budget)
    return limit


def rank_of(charge_for_gain: Array, share: Array, unkept_penalty: float) -> Array:
    """The order of rounding: first the spans that are cheap for their gain, and held by the relaxation.

    It overwrites `charge_for_gain`, since each new array takes a long trace about a second.
    """
    factor = 1 - share
    factor *= unkept_penalty
    factor += 1
    return np.multiply(charge_for_gain, factor, out=charge_for_gain)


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
def _charges(begin: Positions, end: Positions, size: Array, shift: int, paid: Floats, charge: Array) -> None:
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
