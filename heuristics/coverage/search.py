"""Greedy, rounding and simulated annealing for a `Coverage`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...formulations.budget import schedule
from ...formulations.compiled import compiled, inlined
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats
from ...formulations.placement import coverage as placement
from ...formulations.placement.instance import PlacementInstance
from ...formulations.routing import coverage as routing
from ...formulations.routing.instance import RoutingInstance
from ...formulations.solution import Solution
from ..incumbent import Incumbent
from .packing import fill, first_fit, perturb, repack_all
from .params import ANNEAL, PEER, PERTURB, REFINE, SEARCH
from .peer_multipliers import PeerMultipliers
from .state import State, flip, marginal_gain, reset, state_of


def copy_search(incumbent: Incumbent, rng: np.random.Generator) -> "CopySearch":
    instance = incumbent.instance
    if isinstance(instance, PlacementInstance):
        cover = placement.coverage(instance)
        return CopySearch(incumbent, rng, cover, partial(placement.solution_of, instance, cover))
    assert isinstance(instance, RoutingInstance)
    cover = routing.coverage(instance)
    return CopySearch(incumbent, rng, cover, partial(routing.solution_of, instance, cover))


class CopySearch:
    """Each method offers what it finds to the incumbent.

    `solution_of(stored)` makes a solution. With peer limits it is `solution_of(stored, taken)`, for the options taken.
    """

    # Copies take the place of the `best` if their value is higher by this share.
    margin = 0.0

    def __init__(
        self, incumbent: Incumbent, rng: np.random.Generator, cover: Coverage, solution_of: Callable[..., Solution]
    ) -> None:
        self.incumbent, self.rng, self.cover, self.solution_of = incumbent, rng, cover, solution_of
        self.peer = PeerMultipliers(cover)
        self._state = state_of(cover)
        self.best, self._best_value = np.zeros(cover.copies, np.bool_), -np.inf

    def greedy(self, *, perturbed: bool = False) -> None:
        """By gain a byte, slot after slot. With a fetch cost it tries paying a fetch off over 1, 4, 16, … slots."""
        cover = self.cover
        burden = cover.size.astype(float)
        if perturbed:
            burden = burden ** self.rng.random() * self.rng.lognormal(0, SEARCH.greedy_noise, cover.copies)
        slot_start = cover.copy_start[:: self.incumbent.instance.caches]
        horizon, slots = 1, len(slot_start) - 1
        pays_off_later = slots > 1 and cover.fetch.any()
        while horizon == 1 or (pays_off_later and horizon < 4 * slots and not self.incumbent.done()):
            reset(cover, self._state, np.zeros(cover.copies, np.bool_))
            for slot in range(slots):
                fill(cover, self._state, slot_start[slot], slot_start[slot + 1], burden, 1 - 1 / horizon)
            self._offer()
            horizon *= 4

    def round(self, x: Floats) -> None:
        """Store the copies with the largest fractions that fit, and repack each cache."""
        cover = self.peer.applied()
        order = np.flatnonzero(x > SEARCH.least_fraction)
        order = order[np.argsort(-x[order], kind="stable")]
        stored = np.zeros(cover.copies, np.bool_)
        stored[order] = first_fit(cover.cache[order], cover.size[order], cover.capacity)
        reset(cover, self._state, stored)
        self._repack(cover)
        self._offer()

    def improve(self, sweeps: int, temperature: float = ANNEAL.temperature) -> None:
        """Anneal from the best copies so far, then repack."""
        cover = self.peer.applied()
        reset(cover, self._state, self.best)
        per_byte = capacity_multipliers(cover, self._state)
        for count, done in enumerate(schedule(sweeps, self.incumbent.budget)):
            if cover.limited and (count + 1) % PEER.adapt_every == 0:
                self.peer.adapt(cover, self._state.stored.astype(float), PEER.rate)
                cover = self.peer.applied()
                reset(cover, self._state, self._state.stored)
            sweep(cover, self._state, per_byte, temperature / ANNEAL.cooling**done, 0.0, int(self.rng.integers(2**31)))
        self._repack(cover)
        self._offer()

    def refine(self, core: Coverage, start: Bools, sweeps: int) -> None:
        """Anneal from `start`, coolly and with shifts, on a `core` that has the same copies and fewer options."""
        state = state_of(core, start)
        per_byte = capacity_multipliers(core, state)
        for done in schedule(sweeps, self.incumbent.budget):
            temperature = REFINE.temperature / REFINE.cooling**done
            sweep(core, state, per_byte, temperature, REFINE.shifts, int(self.rng.integers(2**31)))
        reset(self.cover, self._state, state.stored)
        self._repack(self.cover)
        self._offer()

    def perturb(self, sweeps: int) -> None:
        """Anneal from the best copies so far by whole caches, which always fit. Many short runs beat one long run."""
        cover, best, budget = self.peer.applied(), self.best.copy(), self.incumbent.budget
        caches, no_charge, run = (0, len(cover.capacity)), np.zeros(cover.copies), min(sweeps, PERTURB.run)
        reset(cover, self._state, best)
        for _ in range(sweeps // run):
            behind = 0.0
            for noise in np.geomspace(self.rng.uniform(*PERTURB.first_noise), PERTURB.last_noise, run).tolist():
                if budget.expired():
                    break
                behind, _ = perturb(cover, self._state, caches, no_charge, noise, self.rng, best, behind)
            reset(cover, self._state, best)
            if budget.expired():
                break
        self._repack(cover)
        self._offer()

    def _repack(self, cover: Coverage) -> None:
        for _ in range(SEARCH.repacks):
            if not repack_all(cover, self._state) or self.incumbent.budget.expired():
                break

    def _offer(self) -> None:
        cover, stored = self.cover, self._state.stored.copy()
        value = self._offer_within_limits(stored | cover.pinned) if cover.limited else reset(cover, self._state, stored)
        if value > self._best_value + self.margin * abs(value):
            self.best, self._best_value = stored, value
            if not cover.limited:
                self.incumbent.offer(self.solution_of(stored))

    def _offer_within_limits(self, stored: Bools) -> float:
        peer, choices = PeerMultipliers(self.cover), []
        peer.per_byte = self.peer.per_byte
        for done in range(PEER.rounds + 1):
            if done % PEER.route_every == 0:
                choices.append(peer.routes(stored))
            if self.incumbent.budget.expired():
                break
            peer.adapt(peer.applied(), stored.astype(float), 1 / (1 + done / 5))
        taken = max(choices, key=lambda options: self.cover.option_value[options].sum())
        return self.incumbent.offer(self.solution_of(stored, taken))


@compiled
def capacity_multipliers(cover: Coverage, state: State) -> Floats:
    """For each cache, the gain a byte of the best copy that finds no room when the densest go first."""
    per_byte = np.zeros(len(cover.capacity))
    for cache in range(len(per_byte)):
        first, stop = cover.copy_start[cache], cover.copy_start[cache + 1]
        density = np.empty(stop - first)
        for copy in range(first, stop):
            density[copy - first] = min(marginal_gain(cover, state, copy), state.gain[copy]) / cover.size[copy]
        room = cover.capacity[cache]
        for at in np.argsort(-density, kind="mergesort"):
            room -= cover.size[first + at]
            if room < 0:
                per_byte[cache] = max(density[at], 0.0)
                break
    return per_byte


@compiled
def sweep(cover: Coverage, state: State, per_byte: Floats, temperature: float, shifts: float, seed: int) -> None:
    """Offer each copy one flip, together with a random run of the same copy in the following slots.

    The share `shifts` of the stored copies is offered a shift too.
    The noise is `temperature` times the multiplier on the copy's bytes, so that large and small copies move alike.
    """
    np.random.seed(seed)
    for first in range(len(cover.item)):
        if shifts and state.stored[first] and np.random.random() < shifts:
            _shift(cover, state, per_byte, first, temperature)
        sign = -1 if state.stored[first] else 1
        noise = temperature * per_byte[cover.cache[first]] * cover.size[first]
        follows = cover.before[first] >= 0 and state.stored[cover.before[first]]
        if sign > 0 and not follows and state.gain[first] < ANNEAL.least_gain * noise / temperature:
            continue
        change, last = 0.0, first
        while True:
            change += sign * (state.gain[last] - _charge(cover, state, per_byte, last))
            after = cover.after[last]
            if after < 0 or state.stored[after] != state.stored[first] or np.random.random() < ANNEAL.run_end:
                break
            last = after
        if not follows:
            change -= sign * cover.fetch[first]
        if after >= 0 and state.stored[after]:
            change += sign * cover.fetch[after]
        if change > -8 * noise and change > noise * np.random.logistic(0.0, 1.0):
            copy = first
            while copy != after:
                flip(cover, state, copy)
                copy = cover.after[copy]
    for cache in range(len(per_byte)):
        per_byte[cache] *= 1 + ANNEAL.multiplier_rate * min(state.used[cache] / max(cover.capacity[cache], 1) - 1, 1.0)


@inlined
def _shift(cover: Coverage, state: State, per_byte: Floats, copy: int, temperature: float) -> None:
    """Drop a copy, and store it again or another that serves some of its demands. Neither flip would pay alone."""
    first, demands = state.demand_start[copy], state.demand_start[copy + 1] - state.demand_start[copy]
    kept = marginal_gain(cover, state, copy)
    charge, noise = _charge(cover, state, per_byte, copy), temperature * per_byte[cover.cache[copy]] * cover.size[copy]
    if not demands or kept > ANNEAL.most_shifted * charge:
        return
    flip(cover, state, copy)
    winner, most, seen = copy, kept - charge + noise * np.random.logistic(0.0, 1.0), 0
    while seen < ANNEAL.rivals:
        d = state.demand[first + int(np.random.random() * demands)]
        for option in range(cover.option_start[d], cover.option_start[d + 1]):
            rival, seen = cover.option_copy[option], seen + 1
            if rival != copy and not state.stored[rival]:
                value = marginal_gain(cover, state, rival) - _charge(cover, state, per_byte, rival)
                if value > most:
                    winner, most = rival, value
    flip(cover, state, winner)


@inlined
def _charge(cover: Coverage, state: State, per_byte: Floats, copy: int) -> float:
    """For the copy's bytes, at the cache's fullness halfway through its flip."""
    cache, size = cover.cache[copy], cover.size[copy]
    fullness = (state.used[cache] + (-size if state.stored[copy] else size) / 2) / cover.capacity[cache]
    return per_byte[cache] * max(1 + ANNEAL.stiffness * (fullness - 1), 0.0) * size
