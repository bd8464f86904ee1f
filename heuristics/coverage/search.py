"""Greedy, rounding and local search for a `Coverage`."""

from collections.abc import Callable

import numpy as np

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats
from ...formulations.solution import Solution
from ..incumbent import Incumbent
from ..schedule import schedule
from .annealing import capacity_multipliers, sweep
from .fill import first_fit
from .filling import fill, repack_all
from .params import ANNEAL, PEER, PERTURB, REFINE, SEARCH
from .peer_multipliers import PeerMultipliers
from .perturbation import perturb
from .state import reset, state_of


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
