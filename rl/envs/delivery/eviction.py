"""One cache's evictions as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from ....formulations.data.arrays import Array, Bools
from ....formulations.delivery.solution import DeliverySolution
from ....formulations.errors import InputError
from ..episodes import Episodes, Given
from ..rendering import METADATA, checked_mode, rendered
from .choices import Act, ChoosingAgent, Game, observation_space


class EvictionEnv(gymnasium.Env[Array, Any]):
    """A step is one choice on a miss that does not fit: action 0 declines the item, action i drops that of row i.

    An observation has `candidates` rows: the new item, then the cache's items or a sample of them, in random order. Its
    columns are: whether the row is in use, whether its item is the new one, the item's requests, age, gap between the
    last two requests, size, cost, all users' requests, holders, askers in this slot, and users who dropped it in the
    last. All but the first two are log(1 + x). A masked action declines.

    The rewards of an episode add up to minus its objective. Under expiry, renewals count in them and call for no
    choice. `info["hits"]` counts the hits since the last step, `info["requested"]` lists the items asked for since
    then, and `info["items"]` has the item of each row, or -1.
    """

    metadata = METADATA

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
        if self.instance.users != 1:
            raise InputError(f"this source has {self.instance.users} caches; set caches=1, or use DeliveryEnv")
        self.observation_space = observation_space(candidates)
        self.action_space = gymnasium.spaces.Discrete(candidates)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.instance = self._episodes.draw(seed, self.np_random)
        self._game = Game(self.instance, self._candidates, self.np_random)
        return self._shown()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward = self._game.play({0: action})
        observation, info = self._shown()
        return observation, reward, self._game.episode.done, False, info

    def render(self) -> Any:
        """The observation."""
        return rendered(self._game.choices.table(0), self.render_mode)

    def action_masks(self) -> Bools:
        return self._game.choices.shown(0)[2].astype(np.bool_)

    def solution(self) -> DeliverySolution:
        """That of the finished episode, for `score(env.instance, ...)`."""
        return self._game.episode.solution()

    def solver(self, act: Act) -> ChoosingAgent:
        """`act(observation, mask)` as a solver for `compare`, which refuses to score it on this environment's part."""
        return ChoosingAgent(act, self._candidates, [self._episodes.provenance])

    def _shown(self) -> tuple[Array, dict[str, Any]]:
        game = self._game
        observation, items, mask = game.choices.shown(0)
        return observation, {"action_mask": mask, "items": items, "hits": game.hits, "requested": game.requested}


gymnasium.register("cachegap/Eviction-v0", f"{__name__}:EvictionEnv")
