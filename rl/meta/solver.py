"""`meta-rl` and `ddpg` as online solvers."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...formulations.budget import Budget
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.data.tables import Contents
from ...formulations.errors import error_context
from ...formulations.placement.episode import PlacementView
from ...formulations.placement.instance import PlacementInstance
from ..networks import as_tensors, one_thread
from ..params import DEFAULT, LearningParams
from ..policy import LearnedSolver
from .agent import Agent, Decision, MetaSettings, initial_parameters, kept_share
from .observation import HIT, Gains, Observation, RunningMeans, Signals, observe, reindexed, stations_of


class Slot(NamedTuple):
    """What is kept of a slot until its outcome is known."""

    expected: PlacementInstance
    keys: Ints
    signals: Signals
    uncovered: Floats
    weights: Floats
    seen: Observation
    decision: Decision


class MetaRL(LearnedSolver):
    """Meta-RL: an actor-critic, meta-trained with MAML, that adapts to hidden weights from its rewards."""

    name = "meta-rl"

    def __init__(self, *, policy: Path | None = None, params: LearningParams = DEFAULT) -> None:
        super().__init__(self.name, policy)
        self._params = params.meta
        with error_context(self.place):
            self.policy.check_shapes(initial_parameters(np.random.default_rng(0)))
            self._settings = MetaSettings.checked(self.policy.settings)

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        super().start(budget, rng)
        self._agent = Agent(
            as_tensors(self.policy.parameters), self._settings, 1, rng, self._params, differentiable=False
        )
        self._running = RunningMeans(0)
        self._last: Slot | None = None
        self.curves["reward"] = []

    def decide(self, view: PlacementView) -> Contents:
        expected, last = view.expected, self._last
        forecast = Gains(expected)
        in_place = expected.initial_contents.keys(expected.items)
        keys = np.union1d(forecast.useful_keys, in_place)
        with one_thread():
            if last is None:
                self._turns = _turns(expected)
                self._running = RunningMeans(len(keys))
            else:
                keys, truth = self._look_back(view, last, keys)
            signals = self._running.signals(forecast.terms(keys), view.slots - view.slot)
            now = self._last = self._place(expected, forecast, keys, signals, np.isin(keys, in_place))
            if last is not None and len(last.keys):
                copies = self._agent.sample(last.seen, last.decision)
                kept = reindexed(kept_share(now.seen, now.decision), keys, last.keys)[copies]
                outcome = (last.weights, (truth * last.uncovered)[copies], kept)
                self._agent.learn_transitions(self._agent.transitions(copies, last.seen, last.decision, *outcome))
        return Contents.from_pairs(expected.caches, *np.divmod(keys[now.decision.stored], expected.items))

    def _look_back(self, view: PlacementView, last: Slot, keys: Ints) -> tuple[Ints, Floats]:
        """Learn from the slot before. Returns the keys with those worth remembering, and that slot's true terms."""
        assert view.last_demand is not None and view.last_reward is not None
        before = last.expected.replace(demand=view.last_demand)
        self.curves["reward"].append((view.slot - 1, view.last_reward))
        if before.hidden_weights:
            terms, weighted = view.evidence(last.expected)
            self._agent.learn_rewards(terms[None], np.array([weighted]))

        actual, slow = Gains(before), self._running.means[:, -1, HIT]
        remembered = last.keys[slow * len(slow) > self._params.forgotten * slow.sum()]
        keys = np.unique(np.concatenate((keys, actual.useful_keys, remembered)))
        self._running.means = reindexed(self._running.means, last.keys, keys)
        shown = last.signals._replace(terms=reindexed(last.signals.terms, last.keys, keys))
        self._running.learn(shown, actual.terms(keys))
        return keys, actual.terms(last.keys)

    def _place(
        self, expected: PlacementInstance, forecast: Gains, keys: Ints, signals: Signals, in_place: Bools
    ) -> Slot:
        shown = np.column_stack(expected.weights.columns())
        weights = self._agent.exploring_weights() if expected.hidden_weights else shown

        def answer(copies: Ints | slice, presence: Floats) -> Slot:
            """The choice of the stations with these copies, if the others store each with the chance `presence`."""
            uncovered, stations = forecast.uncovered(keys, presence), stations_of([(expected, keys[copies])])
            seen = observe(stations, signals.terms[copies] * uncovered[copies, None], signals.context[None], weights)
            decision = self._agent.decide(stations, seen, in_place[copies])
            return Slot(expected, keys, signals, uncovered, weights, seen, decision)

        presence, everything = in_place.astype(float), slice(None)
        if not forecast.overlapping:
            return answer(everything, presence)
        # Taking turns from the start would leave the best items to whichever station goes first.
        for done in range(self._params.joint_rounds):
            presence += (answer(everything, presence).decision.stored - presence) / (done + 2)
        turns = [np.flatnonzero(self._turns[keys // expected.items] == turn) for turn in np.unique(self._turns)]
        for mine in turns * self._params.sweeps:
            presence[mine] = answer(mine, presence).decision.stored
        slot = answer(everything, presence)
        return slot._replace(decision=slot.decision._replace(stored=presence > 0))


class Ddpg(MetaRL):
    """The actor-critic of meta-rl, trained on all tasks together and fine-tuned as the episode runs."""

    name = "ddpg"


def _turns(instance: PlacementInstance) -> Ints:
    """A turn for each station, such that no two of one turn share a user."""
    links = instance.links
    reach = csr_array((np.ones(len(links)), (links.station, links.user)), shape=(instance.caches, instance.users))
    overlap, turn = (reach @ reach.T).tocsr(), np.full(instance.caches, -1)
    for station in np.argsort(-np.diff(reach.indptr), kind="stable"):
        taken = turn[overlap.indices[overlap.indptr[station] : overlap.indptr[station + 1]]]
        turn[station] = np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    return turn
