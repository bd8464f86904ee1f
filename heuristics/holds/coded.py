"""Rounding and local search for delivery with shared transmissions."""

import numpy as np

from ...formulations.arrays import Floats
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.sharing import Sharing, sharing
from ...formulations.delivery.solution import DeliverySolution
from ..incumbent import Incumbent
from ..packets import with_packets
from .admission import typical_cutoff
from .annealing import fitting_holds, serving_of, sweep
from .intervals import intervals_by_cache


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

    def shake(self, sweeps: int, heat: float = 0.2, end=0.08, p0=1.0, p1=4.0, up=1.05) -> None:
        """Anneal from the best solution so far, with penalties that grow where overflow stays; then make it fit."""
        assert isinstance(self.incumbent.solution, DeliverySolution)
        state = serving_of(self.problem, self.incumbent.solution.packet, self.price)
        budget, stubborn = self.incumbent.budget, np.ones(len(self.price))
        schedule = zip(np.geomspace(heat, end, sweeps), np.geomspace(p0, p1, sweeps), strict=True)
        for now, weight in schedule:
            state.penalty[:] = self.price * weight * stubborn
            sweep(self.problem, state, now, int(self.rng.integers(2**31)))
            stubborn = np.clip(stubborn * np.where(state.excess > 0, up, 1 / up), 1, 100)
            if budget.expired():
                break
        for _ in range(sweeps // 10 + 3):
            if budget.expired():
                break
            state.penalty[:] *= np.where(state.excess > 0, 1.5, 1.0)
            np.minimum(state.penalty, 1e6 * self.price, out=state.penalty)
            sweep(self.problem, state, end / 2, int(self.rng.integers(2**31)))
        self.round((state.uses > 0).astype(float))
