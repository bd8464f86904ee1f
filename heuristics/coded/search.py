"""Rounding and local search for delivery with shared transmissions."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from ...formulations.budget import schedule
from ...formulations.data.arrays import Floats, Ints
from ...formulations.data.limits import cores
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.sharing import sharing
from ..incumbent import Incumbent
from .annealing import NOISES, Run, anneal, new_move
from .params import AnnealingParams
from .serving import Serving, cost_of, hold_what_fits, serving_of, solution_of


class CodedSearch:
    """Each method offers what it finds to the incumbent.

    `typical_price` is a guess at each step's capacity multiplier. `move_time` is about how many times longer a move
    takes than with short intervals.
    """

    def __init__(self, incumbent: Incumbent, rng: np.random.Generator, params: AnnealingParams) -> None:
        instance = incumbent.instance
        assert isinstance(instance, DeliveryInstance)
        self.instance, self.incumbent, self.rng, self._params = instance, incumbent, rng, params
        self.shared = shared = sharing(instance)
        self._user, self._unit = instance.requests.user[shared.row], float(instance.size.mean())
        # At this price, a full cache costs in each step what a request costs without one.
        usual = shared.multicast_shares().sum() / max(len(shared.member_row), 1) or 1.0
        self.typical_price = usual / np.maximum(shared.capacity, self._unit)
        self._price = self._scale = params.first_price * self.typical_price
        self._rounds = np.arange(len(shared.round_start) - 1)
        steps = int((shared.until - shared.origin).sum()) / max(len(shared.origin), 1)
        self.move_time = 1 + steps / params.steps_a_move
        self._calls = (len(shared.member_row) + 1) * self.move_time / params.moves_a_call  # for one sweep
        # The packets of the latest solution that equals the best. From these the search can drift along a plateau.
        self._best, self._best_cost = shared.member_kind, np.inf

    def follow(self, x: Floats, per_byte: Floats) -> None:
        """Round the shares `x` of the intervals, and from now on go by these capacity multipliers."""
        users_mean = (np.bincount(self._user, per_byte) / np.maximum(np.bincount(self._user), 1))[self._user]
        self._price = per_byte
        self._scale = np.maximum((per_byte + users_mean) / 2, self._params.least_scale * self.typical_price)
        state = serving_of(self.shared, self.shared.member_kind)
        hold_what_fits(self.shared, state, x, self._params.least_share)
        self._descend(state)
        self._finish(state)

    def improve(self, sweeps: int) -> None:
        """Anneal from the best solution so far. A long run is spent on windows of time, several at once.

        Each window is then kept or not on its own merit, so that luck in one is not spent on bad luck in another.
        """
        if self.incumbent.objective < self._best_cost:
            self._best = self.incumbent.solution.packet[self.shared.member_row]
            self._best_cost = self.incumbent.objective
        params = self._params
        if sweeps > params.longest_run and len(self._rounds):
            sweeps_a_batch = params.windows * params.window * params.window_run
            with ThreadPoolExecutor(cores()) as threads:
                for _ in range(int(sweeps / sweeps_a_batch)):
                    if self.incumbent.done():
                        break
                    self._splice(list(threads.map(self._anneal_window, self.rng.spawn(params.windows))))
            return
        run, before = self._run(serving_of(self.shared, self._best), self.rng), 0.0
        at_once = int(np.clip(1 / self._calls, 1, max(sweeps // 8, 1)))
        for done in schedule(sweeps // at_once, self.incumbent.budget.share(params.time_share)):
            self._sweep(run, _stages(np.linspace(before, done, at_once + 1)[1:], params))
            before = done
        self._finish(run.state)

    def _run(self, state: Serving, rng: np.random.Generator) -> Run:
        prices = self._scale, self._unit, self._price.copy(), np.ones(len(self._scale))
        tuning = self._params.single_moves, self._params.price_rate, self._params.most_growth
        return Run(state, new_move(self.shared), *prices, -rng.gumbel(size=NOISES), *tuning)

    def _sweep(self, run: Run, stages: Floats, *, repriced: bool = True) -> None:
        for at, rounds in enumerate(np.array_split(self._rounds, ceil(self._calls))):
            if not self.incumbent.budget.expired():
                anneal(self.shared, run, rounds, stages, repriced and not at, int(self.rng.integers(2**31)))

    def _descend(self, state: Serving) -> None:
        """A sweep that allows no overflow. A low price makes it prefer short intervals."""
        state.penalty[:] = 2.0 * self.instance.item_cost.max()
        state.price_sum[1:] = self._params.last_price * np.cumsum(self._scale[:-1])
        self._sweep(self._run(state, self.rng), np.zeros((1, 3)), repriced=False)

    def _finish(self, state: Serving) -> None:
        """Send alone what overflows, and use the room that is left."""
        state = serving_of(self.shared, state.packet)
        self._descend(state)
        self._offer(state)

    def _anneal_window(self, rng: np.random.Generator) -> tuple[int, slice, Ints]:
        """The cost that it came to, and the members of the window with their packets."""
        params = self._params
        length = rng.uniform(0.6, 1.4) * params.window * len(self._rounds) + 2
        middle = rng.uniform(0, len(self._rounds))
        rounds = np.flatnonzero(abs(self._rounds - middle) <= length / 2)
        members = slice(*self.shared.round_start[[rounds[0], rounds[-1] + 1]])
        run = self._run(serving_of(self.shared, self._best), rng)
        stages = _stages(np.linspace(0, 1, params.window_run), params)
        for some in np.array_split(stages, ceil(len(stages) * params.window * self._calls)):
            if not self.incumbent.budget.expired():
                anneal(self.shared, run, rounds, some, True, int(rng.integers(2**31)))
        return cost_of(self.shared, run.state), members, run.state.packet[members]

    def _splice(self, windows: list[tuple[int, slice, Ints]]) -> None:
        """Put those that are no worse into the latest best, the best first."""
        before = self._best_cost
        for cost, members, packets in sorted(windows, key=lambda window: window[0]):
            if cost <= before:
                packet = self._best.copy()
                packet[members] = packets
                self._offer(serving_of(self.shared, packet))

    def _offer(self, state: Serving) -> None:
        cost = cost_of(self.shared, state)
        if cost <= min(self._best_cost, self.incumbent.objective) and (state.excess <= 0).all():
            self._best, self._best_cost = state.packet, cost
            if cost < self.incumbent.objective:
                self.incumbent.offer(solution_of(self.shared, state))


def _stages(done: Floats, params: AnnealingParams) -> Floats:
    """The rows that `anneal` takes, at these points of a run."""
    temperature = np.interp(done, params.points, params.temperature)
    weight = np.exp(np.interp(done, params.points, np.log(params.weight)))
    return np.column_stack((temperature, weight, np.interp(done, params.points, params.growth)))
