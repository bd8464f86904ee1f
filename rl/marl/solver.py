"""`marl` as an online solver."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Ints
from ...formulations.delivery.episode import DeliveryView
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.errors import error_context
from ...heuristics.coded.mixture import Mixture
from ...heuristics.coded.mixture.eviction import CANDIDATES
from ...heuristics.coded.mixture.memory import Memory
from ..layers import initial_layers
from ..policy import LearnedSolver, Policy
from .actor import Actor, decide_slot
from .observation import FEATURES
from .plan import Plan
from .reuse.critic import initial_critic
from .reuse.serving import keeps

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
