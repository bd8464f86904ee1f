"""Rounding and local search for delivery with shared transmissions."""

import numpy as np

from ...formulations.arrays import Floats
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.sharing import Sharing, sharing
from ...formulations.delivery.solution import DeliverySolution
from ..incumbent import Incumbent
from ..packets import with_packets
from ..schedule import schedule
from .admission import typical_cutoff
from .annealing import NOISES, sweep
from .intervals import intervals_by_cache
from .serving import fitting_holds, serving_of

P0, P1 = 8, 14


class CodedSearch:
    """Each method offers what it finds to the incumbent. `price` is a guess at a byte's worth in each gap."""

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator, problem: Sharing | None = None) -> None:
        instance = incumbent.instance
        assert isinstance(instance, DeliveryInstance)
        self.instance, self.incumbent, self.rng = instance, incumbent, rng
        self.problem = sharing(instance) if problem is None else problem
        usual = float(instance.item_cost.mean() / instance.size.mean())
        self.price = np.concatenate(
            [
                np.full(
                    len(cache.rows), 1 / typical_cutoff(cache) if len(cache.size) else usual / (len(cache.rows) + 1)
                )
                for cache in intervals_by_cache(instance)
            ]
        )

    def round(self, x: Floats) -> DeliverySolution:
        """Take the holds that fit, those with the largest fraction first."""
        order = np.lexsort((self.problem.until - self.problem.origin, -x.round(3)))
        solution = with_packets(self.instance, self.problem.keep(fitting_holds(self.problem, order)))
        self.incumbent.offer(solution)
        return solution

    def shake(self, sweeps: int) -> None:
        """Anneal from the best solution so far, with penalties that grow where overflow stays; then make it fit."""
        assert isinstance(self.incumbent.solution, DeliverySolution)
        state, stubborn = serving_of(self.problem, self.incumbent.solution.packet), np.ones(len(self.price))
        rent, noise = np.concatenate(([0.0], np.cumsum(self.price))) / 2, -self.rng.gumbel(size=NOISES)
        # A short run cannot afford to melt the solution, nor to wait for overflow to go by itself.
        hottest, growth = min(0.16, 0.07 + 0.009 * np.log(sweeps)), 1 + min(0.3, 10 / sweeps)
        for done in schedule(sweeps + 2, self.incumbent.budget):
            heat, weight = (
                np.interp(done, (0, 0.9, 1), (hottest, 0.07, 0.02)),
                np.interp(done, (0, 0.9, 1), (P0, P1, 100)),
            )
            state.penalty[:] = self.price * weight * stubborn
            sweep(self.problem, state, rent, heat * noise, int(self.rng.integers(2**31)))
            stubborn = np.clip(stubborn * np.where(state.excess > 0, growth, 1 / growth), 1, 100)
        self.round((state.uses > 0).astype(float))
