"""A slot of delivery as a series of fixed-size choices: drop one of the items shown, or decline the new one."""

from array import array
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from gymnasium.spaces import Box

from ....formulations.budget import Budget
from ....formulations.compiled import compiled
from ....formulations.data.arrays import Array, Floats, Ints, whole_number
from ....formulations.delivery.episode import DeliveryEpisode, DeliveryView
from ....formulations.delivery.instance import DeliveryInstance
from ....formulations.errors import InputError
from ....formulations.workloads.provenance import Provenance
from ....heuristics.packets import grouper_for

DECLINE = 0
# Counts, times and sizes are log(1 + x). Times are in the user's own requests, and sizes in the mean item's.
COLUMNS = ("shown", "new", "requests", "age", "gap", "size", "cost", "all_requests", "holders", "askers", "droppers")
# What is kept for a user and an item that it has asked for: LAST is the time of the last request, and GAP the time
# between the last two. And what is kept for each item. Both are flat tables with `FIELDS` numbers a row.
ITEM, REQUESTS, LAST, GAP = range(FIELDS := 4)
ALL_REQUESTS, HOLDERS, ASKERS, DROPPERS = range(FIELDS)

Act = Callable[[Array, Array], int]


def observation_space(candidates: int) -> Box:
    return Box(0, 50, (whole_number("candidates", candidates, 2), len(COLUMNS)), np.float32)


class Choices:
    """Row 0 of an observation is the new item. The others are the cache's items, or a random sample of them."""

    def __init__(self, setting: DeliveryInstance, candidates: int, rng: np.random.Generator) -> None:
        self._candidates, self._rng = candidates, rng
        self._size: list[int] = setting.size.tolist()
        self._capacity: list[int] = setting.capacity.tolist()
        self._sizes = np.log1p(np.column_stack([one / one.mean() for one in (setting.size, setting.item_cost)]))
        # Python changes single entries of an `array` as fast as a list's, and compiled code can read it.
        self._pairs, self._counts = array("q"), array("q", bytes(8 * FIELDS * setting.items))
        # A pair goes by the place of its row in `_pairs`.
        self._pair_of: list[dict[int, int]] = [{} for _ in self._capacity]
        self._held = [array("q") for _ in self._capacity]
        self._clock = [0] * len(self._capacity)
        self._asked: dict[int, int] = {}
        self._dropped: dict[int, list[int]] = {}
        self.drops: dict[int, list[int]] = {}
        # The users who have to choose, and the bytes that each still lacks.
        self.short: dict[int, int] = {}

    def begin(self, view: DeliveryView) -> None:
        pairs, counts = self._pairs, self._counts
        for items in self._dropped.values():
            for item in items:
                counts[FIELDS * item + DROPPERS] = 0
        for items in self.drops.values():
            for item in items:
                counts[FIELDS * item + DROPPERS] += 1
        for item in self._asked.values():
            counts[FIELDS * item + ASKERS] = 0
        self._asked, self._dropped, self.drops = view.requests, self.drops, {}
        for user, item in view.requests.items():
            counts[FIELDS * item + ALL_REQUESTS] += 1
            counts[FIELDS * item + ASKERS] += 1
            now = self._clock[user] = self._clock[user] + 1
            pair = self._pair_of[user].setdefault(item, len(pairs))
            if pair == len(pairs):
                pairs.extend((item, 0, 0, 0))
            pairs[pair + REQUESTS] += 1
            pairs[pair + GAP], pairs[pair + LAST] = now - pairs[pair + LAST], now
        for user in view.missed:
            size = self._size[view.requests[user]]
            if size > self._capacity[user]:
                self.drops[user] = [view.requests[user]]
            else:
                self._go_on(user, size - view.free[user])

    def shown(self, user: int) -> tuple[Array, Ints, Array]:
        """The observation, the item of each of its rows or -1, and the mask.

        The observation is all zeros for a user who has nothing to choose.
        """
        rows, items = np.zeros((self._candidates, len(COLUMNS)), np.float32), np.empty(self._candidates, np.int64)
        mask = np.zeros(self._candidates, np.int8)
        new = self._pair_of[user][self._asked[user]] if user in self.short else -1
        _show(new, self._held[user], self._pairs, self._counts, self._sizes, self._clock[user], rows, items, mask)
        return rows, items, mask

    def table(self, user: int) -> pd.DataFrame:
        rows, items, _ = self.shown(user)
        return pd.DataFrame(rows, pd.Index(items, name="item"), COLUMNS)

    def choose(self, user: int, action: int) -> None:
        """A masked action declines. Declining takes back what this slot has dropped for the new item."""
        if not 0 <= action < self._candidates:
            raise InputError(f"an action must be from 0 to {self._candidates - 1}, not {action}")
        short, held = self.short.pop(user), self._held[user]
        if action == DECLINE or action > len(held):
            for item in self.drops.get(user, ()):
                self._admit(user, item)
            self.drops[user] = [self._asked[user]]
            return
        held[action - 1], held[-1] = held[-1], held[action - 1]
        item = self._pairs[held.pop() + ITEM]
        self._counts[FIELDS * item + HOLDERS] -= 1
        self.drops.setdefault(user, []).append(item)
        self._go_on(user, short - self._size[item])

    def _go_on(self, user: int, short: int) -> None:
        held = self._held[user]
        if short <= 0:
            self._admit(user, self._asked[user])
            return
        self.short[user] = short
        _sample(held, self._rng.random(min(self._candidates - 1, len(held))))

    def _admit(self, user: int, item: int) -> None:
        self._held[user].append(self._pair_of[user][item])
        self._counts[FIELDS * item + HOLDERS] += 1


@compiled
def _sample(held: array, draws: Floats) -> None:
    """Move a random sample to the front."""
    for at in range(len(draws)):
        other = at + int(draws[at] * (len(held) - at))
        held[at], held[other] = held[other], held[at]


@compiled
def _show(
    new: int, held: array, pairs: array, counts: array, sizes: Floats, now: int, rows: Array, items: Ints, mask: Array
) -> None:
    """`new` is the pair that is asked for, or -1."""
    items[:], mask[DECLINE], rows[DECLINE, 1] = -1, 1, new >= 0
    for at in range(min(len(items), 1 + len(held)) if new >= 0 else 0):
        pair, row = held[at - 1] if at else new, rows[at]
        item = items[at] = pairs[pair + ITEM]
        row[0] = mask[at] = 1
        row[2], row[3] = np.log1p(pairs[pair + REQUESTS]), np.log1p(now - pairs[pair + LAST])
        row[4], row[5], row[6] = np.log1p(pairs[pair + GAP]), sizes[item, 0], sizes[item, 1]
        for field in range(FIELDS):
            row[7 + field] = np.log1p(counts[FIELDS * item + field])


class Game:
    """An episode that runs on by itself until some user has to choose."""

    def __init__(self, instance: DeliveryInstance, candidates: int, rng: np.random.Generator) -> None:
        self.episode = DeliveryEpisode(instance, grouper_for(instance))
        self.choices = Choices(instance, candidates, rng)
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
            shown = {user: choices.shown(user) for user in choices.short}
            actions = {user: self._act(observation, mask) for user, (observation, _, mask) in shown.items()}
            for user, action in actions.items():
                choices.choose(user, int(action))
        return choices.drops
