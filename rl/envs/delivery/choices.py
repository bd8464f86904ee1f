"""A slot of delivery as a series of fixed-size choices: drop one of the items shown, or decline the new one."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from gymnasium.spaces import Box

from ....formulations.budget import Budget
from ....formulations.data.arrays import Array, whole_number
from ....formulations.delivery.episode import DeliveryEpisode, DeliveryView
from ....formulations.delivery.instance import DeliveryInstance
from ....formulations.errors import InputError
from ....formulations.workloads.provenance import Provenance
from ....heuristics.delivery.packets import grouper_for

DECLINE = 0
# Counts, times and sizes are log(1 + x). Times are in the user's own requests, and sizes in the mean item's.
COLUMNS = ("shown", "new", "requests", "age", "gap", "size", "cost", "all_requests", "holders", "askers", "droppers")

Act = Callable[[Array, Array], int]


def observation_space(candidates: int) -> Box:
    return Box(0, 50, (whole_number("candidates", candidates, 2), len(COLUMNS)), np.float32)


class Choices:
    """Row 0 of an observation is the new item. The others are the cache's items, or a random sample of them."""

    def __init__(self, setting: DeliveryInstance, candidates: int, rng: np.random.Generator) -> None:
        self._candidates, self._rng = candidates, rng
        self._size: list[int] = setting.size.tolist()
        self._capacity: list[int] = setting.capacity.tolist()
        self._relative = np.column_stack([values / values.mean() for values in (setting.size, setting.item_cost)])
        self._held: list[list[int]] = [[] for _ in self._capacity]
        # For each user and item: its requests, the time of the last, and the time between the last two.
        self._requests: list[dict[int, tuple[int, int, int]]] = [{} for _ in self._capacity]
        self._clock = [0] * len(self._capacity)
        self._all_requests, self._holders = Counter[int](), Counter[int]()
        self._askers, self._droppers = Counter[int](), Counter[int]()
        self._asked: dict[int, int] = {}
        self.drops: dict[int, list[int]] = {}
        # The users who have to choose, and the bytes that each still lacks.
        self.short: dict[int, int] = {}

    def begin(self, view: DeliveryView) -> None:
        self._droppers = Counter(item for items in self.drops.values() for item in items)
        self._asked, self._askers, self.drops = view.requests, Counter(view.requests.values()), {}
        self._all_requests.update(self._askers)
        for user, item in view.requests.items():
            now = self._clock[user] = self._clock[user] + 1
            count, last, _ = self._requests[user].get(item, (0, 0, 0))
            self._requests[user][item] = (count + 1, now, now - last)
        for user in view.missed:
            size = self._size[view.requests[user]]
            if size > self._capacity[user]:
                self.drops[user] = [view.requests[user]]
            else:
                self._go_on(user, size - view.free[user])

    def observation(self, user: int) -> Array:
        """All zeros for a user who has nothing to choose."""
        rows = np.zeros((self._candidates, len(COLUMNS)), np.float32)
        if user in self.short:
            items = self._shown(user)
            own, counters = self._requests[user], (self._all_requests, self._holders, self._askers, self._droppers)
            past = np.array([(*own[item], *(counter[item] for counter in counters)) for item in items])
            past[:, 1] = self._clock[user] - past[:, 1]
            rows[: len(items), 0] = rows[DECLINE, 1] = 1
            rows[: len(items), 2:] = np.log1p(np.column_stack((past[:, :3], self._relative[items], past[:, 3:])))
        return rows

    def items(self, user: int) -> Array:
        """The item of each row of the observation, or -1."""
        shown = self._shown(user)
        return np.array(shown + [-1] * (self._candidates - len(shown)))

    def table(self, user: int) -> pd.DataFrame:
        return pd.DataFrame(self.observation(user), pd.Index(self.items(user), name="item"), COLUMNS)

    def mask(self, user: int) -> Array:
        shown = 1 + len(self._held[user]) * (user in self.short)
        return (np.arange(self._candidates) < shown).astype(np.int8)

    def choose(self, user: int, action: int) -> None:
        """A masked action declines. Declining takes back what this slot has dropped for the new item."""
        if not 0 <= action < self._candidates:
            raise InputError(f"an action must be from 0 to {self._candidates - 1}, not {action}")
        short, held = self.short.pop(user), self._held[user]
        if action == DECLINE or action > len(held):
            self._admit(user, *self.drops.get(user, []))
            self.drops[user] = [self._asked[user]]
            return
        held[action - 1], held[-1] = held[-1], held[action - 1]
        item = held.pop()
        self._holders[item] -= 1
        self.drops.setdefault(user, []).append(item)
        self._go_on(user, short - self._size[item])

    def _shown(self, user: int) -> list[int]:
        return [self._asked[user], *self._held[user][: self._candidates - 1]] if user in self.short else []

    def _go_on(self, user: int, short: int) -> None:
        held = self._held[user]
        if short <= 0:
            self._admit(user, self._asked[user])
            return
        self.short[user] = short
        for at, draw in enumerate(self._rng.random(min(self._candidates - 1, len(held))).tolist()):
            other = at + int(draw * (len(held) - at))
            held[at], held[other] = held[other], held[at]

    def _admit(self, user: int, *items: int) -> None:
        self._held[user] += items
        self._holders.update(items)


class Game:
    """An episode that runs on by itself until some user has to choose."""

    def __init__(self, instance: DeliveryInstance, candidates: int, rng: np.random.Generator) -> None:
        self.episode, self.choices = (
            DeliveryEpisode(instance, grouper_for(instance)),
            Choices(instance, candidates, rng),
        )
        self._warmup, self._unreported = instance.warmup, 0
        # Between the last two steps: how many requests hit, and the items of all.
        self.hits, self.requested = 0, list[int]()
        self._run_on()

    def play(self, actions: Mapping[int, int]) -> float:
        """Returns minus the scored cost since the last call, so that the rewards add up to minus the objective."""
        self.hits, self.requested = 0, []
        for user in list(self.choices.short):
            self.choices.choose(user, int(actions[user]))
        if not self.choices.short and not self.episode.done:
            self.episode.step(self.choices.drops)
            self._run_on()
        cost, self._unreported = self._unreported, 0
        return float(-cost)

    def _run_on(self) -> None:
        while not self.episode.done:
            view = self.episode.view()
            self._unreported += view.cost * (view.slot >= self._warmup)
            self.hits += len(view.requests) - len(view.missed) - len(view.renewed)
            self.requested += view.requests.values()
            self.choices.begin(view)
            if self.choices.short:
                return
            self.episode.step(self.choices.drops)


class ChoosingAgent:
    """An agent of `EvictionEnv` or `DeliveryEnv` as an online solver. Every user acts by `act(observation, mask)`."""

    def __init__(self, act: Act, candidates: int, trained_on: list[Provenance]) -> None:
        self._act, self._candidates, self.trained_on = act, candidates, trained_on

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._rng = rng
        self._choices: Choices | None = None

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        choices = self._choices = self._choices or Choices(view.setting, self._candidates, self._rng)
        choices.begin(view)
        while choices.short:
            actions = {user: self._act(choices.observation(user), choices.mask(user)) for user in choices.short}
            for user, action in actions.items():
                choices.choose(user, int(action))
        return choices.drops
