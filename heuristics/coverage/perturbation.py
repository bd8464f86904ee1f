"""Local search by whole caches. Where few items fit, single flips cannot trade one large item for two small ones."""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats
from ..knapsack import knapsack
from .params import PERTURB
from .state import State, flip, marginal_gain


@compiled
def perturb(
    cover: Coverage,
    state: State,
    caches: tuple[int, int],
    charge: Floats,
    noise: float,
    rng: np.random.Generator,
    best: Bools,
    behind: float,
) -> tuple[float, float]:
    """Repack a range of caches by their copies' gains, each off by up to the share `noise`, less their `charge`.

    The state's value is `behind` that of the `best` copies, which are replaced whenever it passes them. Returns how far
    it is behind afterwards, and how much the best value has risen.
    """
    risen = 0.0
    for cache in range(caches[0], caches[1]):
        first, stop = cover.copy_start[cache], cover.copy_start[cache + 1]
        profit, chosen, wanted = np.empty(stop - first), np.empty(stop - first, np.bool_), 0
        for copy in range(first, stop):
            gain = marginal_gain(cover, state, copy) * (1 + noise * (2 * rng.random() - 1))
            profit[copy - first], chosen[copy - first] = gain - charge[copy], gain > charge[copy]
            wanted += cover.size[copy] * chosen[copy - first]
        if wanted > cover.capacity[cache]:
            chosen, _ = knapsack(profit, cover.size[first:stop], cover.capacity[cache], PERTURB.knapsack_states)
        for copy in range(first, stop):
            if chosen[copy - first] != state.stored[copy]:
                behind -= flip(cover, state, copy) + (-charge[copy] if chosen[copy - first] else charge[copy])
        if behind < 0:
            risen, behind = risen - behind, 0.0
            for copy in range(cover.copy_start[caches[0]], cover.copy_start[caches[1]]):
                best[copy] = state.stored[copy]
    return behind, risen
