"""Delivery as a PettingZoo parallel environment."""

from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import Dict, Discrete, MultiBinary
from pettingzoo import ParallelEnv

from ....formulations.delivery.solution import DeliverySolution
from ..episodes import Episodes, Given
from ..rendering import METADATA, checked_mode, rendered
from .choices import DECLINE, Act, ChoosingAgent, Game, observation_space

ByAgent = dict[str, Any]


class DeliveryEnv(ParallelEnv):
    """Each user is an agent that chooses as in `EvictionEnv`. One with nothing to choose has only action 0.

    A slot takes as many steps as its slowest user needs to make room. All agents get the same rewards, which add up to
    minus the objective.
    """

    metadata = METADATA | {"name": "cachegap_delivery_v0"}

    def __init__(
        self,
        source: Given,
        part: str = "train",
        *,
        candidates: int = 16,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.render_mode = checked_mode(render_mode)
        self._episodes, self._candidates = Episodes("delivery", source, part, options), candidates
        self.instance = self._episodes.first
        self.possible_agents = [f"user_{user}" for user in range(self.instance.users)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: Dict(observation=observation_space(candidates), action_mask=MultiBinary(candidates))
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(candidates) for agent in self.possible_agents}
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.instance = self._episodes.draw(seed, self._rng)
        self._game, self.agents = Game(self.instance, self._candidates, self._rng), self.possible_agents[:]
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        agents = self.agents
        reward = self._game.play({user: actions.get(agent, DECLINE) for user, agent in enumerate(agents)})
        observations, done = self._observations(), self._game.episode.done
        self.agents = [] if done else agents
        rewards, ended, cut_short = (dict.fromkeys(agents, value) for value in (reward, done, False))
        return observations, rewards, ended, cut_short, {agent: {} for agent in agents}

    def render(self) -> Any:
        """All agents' observations."""
        tables = {agent: self._game.choices.table(user) for user, agent in enumerate(self.possible_agents)}
        return rendered(pd.concat(tables), self.render_mode)

    def solution(self) -> DeliverySolution:
        """That of the finished episode, for `score(env.instance, ...)`."""
        return self._game.episode.solution()

    def solver(self, act: Act) -> ChoosingAgent:
        """`act(observation, mask)` for every user, as a solver that `compare` will not score on this part."""
        return ChoosingAgent(act, self._candidates, [self._episodes.provenance])

    def _observations(self) -> ByAgent:
        shown = {agent: self._game.choices.shown(user) for user, agent in enumerate(self.agents)}
        return {agent: {"observation": rows, "action_mask": mask} for agent, (rows, _, mask) in shown.items()}
