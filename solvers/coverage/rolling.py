"""The online optimizer for placement: each slot solved on its smoothed forecast. See docs/reference/solvers.md."""

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array

from ...formulations.budget import NO_LIMIT, Budget
from ...formulations.data.arrays import Array, Floats, whole_number
from ...formulations.data.tables import Contents
from ...formulations.errors import InputError
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import Demand, History, PlacementInstance
from ..bracket import Bracket
from ..rounds import own_rounds

# Rewards are exact, so weights that miss one by more than this have changed.
MISFIT = 1e-7
# A running mean drops the rows below this share of its mean row, so that it does not grow to users × items.
FORGOTTEN = 0.02
# Below this share of the weights, the past is only the rounding error of the fit.
NEGLIGIBLE = 1e-6


class Rolling:
    """Solves each slot on its smoothed forecast; hidden weights are fitted to past rewards.

    It looks at one slot only, so it pays for a fetch only if that slot repays it. With `horizon`, it takes the
    forecast to last that many slots, or as many as are left. `smoothing` is the weight that the past keeps in the
    running means with which the forecast is mixed; with 0 the forecast is taken as it is. Each slot gets one round of
    `auto`, and further ones within its share of the time limit.
    """

    def __init__(self, *, horizon: int = 1, smoothing: float = 0.3) -> None:
        if not 0 <= smoothing <= 1:
            raise InputError(f"smoothing must be from 0 to 1, not {smoothing}")
        self._smoothing = smoothing
        self._horizon = whole_number("horizon", horizon, 1)
        self._last: PlacementInstance | None = None
        self._weights = np.full(3, 1 / 3)
        self._evidence: list[tuple[Floats, float]] = []

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng

    def decide(self, view: PlacementView) -> Contents:
        expected, left = view.expected, view.slots - view.slot
        changes: dict[str, object] = {"fetch_cost": expected.fetch_cost / min(self._horizon, left)}
        if self._smoothing:
            if view.slot == 0:
                self._smoother = Smoother(self._smoothing, expected)
            changes["demand"] = self._smoother.smoothed(view)
        if expected.hidden_weights:
            self._learn(view)
            changes["weights"] = [self._weights.tolist()]
        self._last = expected
        return self._solved(expected.replace(**changes), self._budget.share(0.9 / left))

    def _solved(self, slot: PlacementInstance, budget: Budget) -> Contents:
        """The first round is never cut short: without it, this would be the solver `popular` under another name."""
        seconds, budget.seconds = budget.seconds, NO_LIMIT
        bracket = Bracket(slot, budget)
        for _ in own_rounds(bracket, self._rng):
            budget.seconds = seconds
        return bracket.solution.contents

    def _learn(self, view: PlacementView) -> None:
        """Fit the weights to the longest run of recent rewards that one set of weights explains."""
        if self._last is None:
            return
        self._evidence.append(view.evidence(self._last))
        while True:
            seen, rewards = map(np.array, zip(*self._evidence, strict=True))
            # A faint pull towards the last weights settles what the rewards leave open.
            weights, _ = nnls(np.vstack((seen, 1e-8 * np.eye(3))), np.concatenate((rewards, 1e-8 * self._weights)))
            if len(rewards) == 1 or np.abs(seen @ weights - rewards).max() <= MISFIT * np.abs(rewards).max():
                break
            del self._evidence[0]
        self._weights = weights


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
