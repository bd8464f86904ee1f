"""Exponential smoothing of a placement's forecasts, combined with the newest one by least squares.

`rolling` mixes each slot's forecast with running means of the earlier forecasts and of the earlier demand. The mix is
the non-negative least-squares fit to each cell's demand so far, so a true forecast is left as it is. Its option
`smoothing` is the weight that the past keeps: raise it where popularity is steady, or give 0 to take the forecast as it
is. `horizon` is the number of slots over which a fetch may repay its cost. Hidden weights are fitted to the rewards.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array

from ...formulations.data.arrays import Array, Floats
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import Demand, History, PlacementInstance

# A running mean drops the rows below this share of its mean row, so that it does not grow to users × items.
FORGOTTEN = 0.02
# Below this share of the weights, the past is only the rounding error of the fit.
NEGLIGIBLE = 1e-6


class RunningMean:
    """Of tables of users × items. It is the plain mean until the past has the weight `smoothing`."""

    def __init__(self, smoothing: float, shape: tuple[int, int]) -> None:
        self.mean = csr_array(shape)
        self._smoothing, self._count = smoothing, 0

    def add(self, shares: csr_array) -> None:
        if shares.nnz:
            kept = min(self._smoothing, self._count / (self._count + 1))
            self.mean, self._count = kept * self.mean + (1 - kept) * shares, self._count + 1
            self.mean.data[self.mean.data < FORGOTTEN * min(self.mean.data.mean(), shares.data.mean())] = 0
            self.mean.eliminate_zeros()


class Smoother:
    """Mixes a slot's forecast with running means of the earlier forecasts and of the earlier demand.

    The mix is the one that would have predicted each cell's demand best so far, so a true forecast is left as it is.
    """

    def __init__(self, smoothing: float, network: PlacementInstance) -> None:
        self._shape = users, _ = network.users, network.items
        self._cells = csr_array((np.ones(users), (network.home, np.arange(users))), shape=(network.caches, users))
        self._forecasts, self._demand = RunningMean(smoothing, self._shape), RunningMean(smoothing, self._shape)
        self._predictors: list[csr_array] = []
        # The inner products of the three predictors and the demand, summed over the slots.
        self._products = np.zeros((4, 4))

    def smoothed(self, view: PlacementView) -> Demand:
        """Call it once in each slot."""
        if view.last_demand is not None:
            self._learn(self._shares(view.last_demand, view.last_demand.p))
        elif view.requests is not None:
            self._demand.add(self._shares(view.requests, np.ones(len(view.requests))))
        forecast = view.expected.demand
        self._predictors = [self._shares(forecast, forecast.p), self._forecasts.mean, self._demand.mean]
        weights = self._weights()
        if weights[1:].sum() <= NEGLIGIBLE * weights.sum():
            return forecast
        parts = (weight * table for weight, table in zip(weights, self._predictors, strict=True))
        mixed = sum(parts, csr_array(self._shape)).tocoo()
        user, item = (index.astype(np.int64) for index in (mixed.row, mixed.col))
        return Demand(np.zeros(mixed.nnz, np.int64), user, item, mixed.data)

    def _learn(self, demand: csr_array) -> None:
        by_cell = [self._cells @ table for table in (*self._predictors, demand)]
        self._products += [[one.multiply(other).sum() for other in by_cell] for one in by_cell]
        self._forecasts.add(self._predictors[0])
        self._demand.add(demand)

    def _weights(self) -> Floats:
        """Any square root of the products has the same least squares as the slots themselves."""
        values, vectors = np.linalg.eigh(self._products)
        root = np.sqrt(values.clip(0))[:, None] * vectors.T
        seen = self._products.diagonal()[:3] > 0
        return nnls(root[:, :3] * seen, root[:, 3])[0]

    def _shares(self, rows: Demand | History, counts: Array) -> csr_array:
        asked = counts > 0
        return csr_array((counts[asked] / counts.sum(), (rows.user[asked], rows.item[asked])), shape=self._shape)
