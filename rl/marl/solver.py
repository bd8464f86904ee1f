"""`marl` as an online solver.

The agents' joint plan where transmissions are shared: who holds which ranks of the estimated popularity.

XOR pays only once a user has given up several items that the others hold. No single swap leads there, so no actor finds
it by its own credit. Now and then the agents run the search of `static` on the law that they have estimated so far.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Bools, Floats, Ints, frozen
from ...formulations.delivery.episode import DeliveryView
from ...formulations.delivery.instance import DeliveryInstance, Probabilities
from ...formulations.errors import error_context
from ...heuristics.coded.mixture import CANDIDATES, NEIGHBOURHOOD, Memory, Mixture, is_steady
from ...heuristics.coded.request_law import Law
from ...heuristics.coded.static import SAMPLE_WORK, improved
from ..layers import initial_layers
from ..policy import LearnedSolver, Policy
from .actor import FEATURES, Actor, decide_slot
from .reuse import initial_critic, keeps

# Release 0.1.0 had two more features, both 0 for all but every sixth user.
FORMER_FEATURES = FEATURES + 2


class Marl(LearnedSolver, Mixture):
    """Multi-agent RL: each user's learned actor or critic decides what it evicts or declines."""

    def __init__(self, *, policy: Path | None = None, adapt: bool = True, plan: bool = True) -> None:
        super().__init__("marl", policy)
        self.policy, self._adapts, self._plans = _migrated(self.policy), adapt, plan
        parameters, rng = self.policy.parameters, np.random.default_rng(0)
        agents, critic = max(len(np.atleast_1d(parameters.get("actor.first", []))), 1), initial_critic(rng)
        self._has_critic = bool(critic.keys() & parameters.keys())
        with error_context(self.place):
            self.policy.check_shapes(initial_layers("actor", agents, FEATURES, 1, rng))
            self.policy.check_shapes(critic if self._has_critic else {})
        self._actor = Actor.among(parameters)

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        LearnedSolver.start(self, budget, rng)
        Mixture.start(self, budget, rng)
        self._plan: Plan | None = None

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        drops = super().decide(view)
        if self._plans and self._memory:
            self._plan = self._plan or Plan(view.setting, self._budget, self._rng)
            self._plan.update(self._memory, self._records)
        return drops

    def _drops(self, memory: Memory, requests: Ints) -> list[tuple[int, int]]:
        return decide_slot(memory, self._actor, requests, CANDIDATES, self._random)

    def _whole_run(self, instance: DeliveryInstance, budget: Budget, rng: np.random.Generator) -> Ints | None:
        if not self._has_critic or not instance.separate:
            return None
        self.start(budget, rng)
        return keeps(instance, self.policy.parameters, rng, adapts=self._adapts)


def _migrated(policy: Policy) -> Policy:
    """In an older policy, every user acts as those did for whom the further features were 0."""
    inputs = {
        name: array[:, :FEATURES]
        for name, array in policy.parameters.items()
        if name in ("actor.first", "actor.direct") and array.shape[1:2] == (FORMER_FEATURES,)
    }
    return replace(policy, parameters=policy.parameters | inputs)


class PlanParams(NamedTuple):
    first_search: int = 16  # cachefuls of requests
    search_growth: int = 2  # each search comes after so many times the slots of the last
    check_growth: float = 1.05  # likewise, the ranks are matched to the items anew,
    longest_pause: int = 200  # but after at most so many slots
    time_share: float = 0.7  # of the time limit, after which no search goes on
    most_pairs: int = 50_000  # of user and item
    errors: float = 2.0  # standard errors beyond which users count as different, and popularity as changing


PLAN = PlanParams()


class Plan:
    def __init__(self, setting: DeliveryInstance, budget: Budget, rng: np.random.Generator) -> None:
        self._setting, self._budget, self._rng = setting, budget.share(PLAN.time_share), rng
        self._slots, self._ranks = 0, np.zeros((setting.users, 0), np.bool_)
        possible = not setting.separate and setting.users <= NEIGHBOURHOOD
        cacheful = np.clip(setting.capacity.mean() / setting.size.mean(), 1, setting.items)
        self._next_check = self._next_search = PLAN.first_search * cacheful if possible else np.inf

    def update(self, memory: Memory, records: dict[int, int]) -> None:
        """Call this in each slot. While popularity is steady, it marks the wanted items in the memory."""
        self._slots += 1
        if self._slots < self._next_check:
            return
        self._next_check = min(self._slots * PLAN.check_growth, self._slots + PLAN.longest_pause)
        memory.wanted[:], users = 0, self._setting.users
        if not is_steady(memory, PLAN.errors) or len(records) > PLAN.most_pairs:
            return
        owner, item = np.divmod(np.fromiter(records, np.int64), self._setting.items)
        items, column = np.unique(item, return_inverse=True)
        record = np.zeros((users + 1, len(items)), np.int64)  # The last row is the neighbourhood's.
        record[owner, column] = list(records.values())
        law = _law(np.where(record > 0, memory.counts[record, -1], 0)[:-1]) / self._slots
        order = np.argsort(-law * np.exp(memory.log_density[items]), axis=1, kind="stable")
        held = np.zeros(law.shape, np.bool_)
        np.put_along_axis(held, order[:, : self._ranks.shape[1]], self._ranks, axis=1)
        if self._slots >= self._next_search and law.size <= PLAN.most_pairs and not self._budget.expired():
            self._next_search, held = self._slots * PLAN.search_growth, self._searched(items, law, held)
            self._ranks = np.take_along_axis(held, order, axis=1)
        user, column = np.nonzero(held)
        np.bitwise_or.at(memory.wanted, record[-1, column], 1 << user)

    def _searched(self, items: Ints, chance: Floats, held: Bools) -> Bools:
        """Better contents by user and item, if there are any."""
        setting, (user, item) = self._setting, np.nonzero(chance)
        rows = Probabilities(frozen(user), frozen(item), frozen(chance[user, item] * (1 - 1e-9)))
        size = setting.size[items]
        law = Law(setting.replace(size=size, probabilities=rows, labels={}))
        start = (held & (held @ size <= setting.capacity)[:, None])[law.user, law.item]
        # Drawing far more requests from the estimate than went into it would tell little more.
        sample = min(self._slots * setting.users, max(SAMPLE_WORK // setting.users**2, 200))
        found = np.zeros_like(held)
        found[law.user, law.item] = improved(law, start, sample, self._budget, self._rng)
        return found


def _law(counts: Floats) -> Floats:
    """Each user's counts, shrunk towards the common law as far as chance explains their differences from it."""
    common = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    chi_square = ((counts - common) ** 2 / np.maximum(common, 1e-9)).sum()
    by_chance = freedom + PLAN.errors * np.sqrt(2 * freedom)
    return common + (counts - common) * max(1 - by_chance / max(chi_square, 1e-9), 0)
