"""Placement as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Dict

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Array, Bools, Floats, Ints, positions, starts_of
from ...formulations.data.limits import check_memory
from ...formulations.data.tables import Contents
from ...formulations.errors import InputError
from ...formulations.placement.coverage import radio
from ...formulations.placement.episode import PlacementEpisode, PlacementView
from ...formulations.placement.instance import Demand, PlacementInstance, PlacementSolution
from ...formulations.workloads.provenance import Provenance
from ...heuristics.knapsack import knapsack
from .base import METADATA, Given, SourceEnv

# What storing the item adds to each term by the forecast; its share of the hits in the slot before; whether the station
# has it; and its share of the station's capacity.
COPY_COLUMNS = ("hit", "redundancy", "delay", "last_hit", "in_place", "size")
SLOT_COLUMNS = ("hit_weight", "redundancy_weight", "delay_weight", "hidden", "fetch_cost", "last_reward", "progress")
LARGEST = float(np.finfo(np.float32).max)
# Part of what an action means, and so no tuning.
KNAPSACK_STATES = 5000

Observation = dict[str, Array]
Act = Callable[[Observation, Array], Array]


class PlacementEnv(SourceEnv, gymnasium.Env[Any, Array]):
    """A step is one slot. An action gives each station and item a value a byte, from -1 to 1.

    Each station stores its best knapsack by those values, so every action is feasible, and items at 0 or below are
    never stored. The mean reward of an episode is its objective.

    The observation's `copies` are stations × items × 6: what the copy adds to the hit ratio, redundancy and delay
    efficiency; its hit ratio in the last slot; whether it is in place; and its share of the capacity. Its `slot` has
    the three weights (⅓ each when hidden), whether they are hidden, the fetch cost, the last reward and the progress.
    """

    metadata = METADATA

    def __init__(self, source: Given, part: str = "train", *, render_mode: str | None = None, **options: Any) -> None:
        super().__init__("placement", source, part, render_mode, options)
        shape = (self.instance.caches, self.instance.items)
        check_memory(f"observations of {shape[0]:,} stations × {shape[1]:,} items", 250 * shape[0] * shape[1])
        self.observation_space = Dict(
            copies=Box(0, 1, (*shape, len(COPY_COLUMNS)), np.float32),
            slot=Box(-LARGEST, LARGEST, (len(SLOT_COLUMNS),), np.float32),
        )
        self.action_space = Box(-1, 1, shape, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._draw_instance(seed, self.np_random)
        self._episode = PlacementEpisode(self.instance)
        self._view = self._episode.view()
        return _observation(self._view), {"action_mask": _mask(self._view)}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward = self._episode.step(_contents(self.instance, action))
        if not self._episode.done:
            self._view = self._episode.view()
        return _observation(self._view), reward, self._episode.done, False, {"action_mask": _mask(self._view)}

    def render(self) -> Any:
        """Which items each station holds as the slot begins."""
        in_place = _observation(self._view)["copies"][..., COPY_COLUMNS.index("in_place")].astype(int)
        return self._rendered(pd.DataFrame(in_place).rename_axis(index="station", columns="item"))

    def action_masks(self) -> Bools:
        return _mask(self._view).astype(np.bool_)

    def solution(self) -> PlacementSolution:
        """That of the finished episode, for `score(env.instance, ...)`."""
        return self._episode.solution()

    def solver(self, act: Act) -> "PlacingAgent":
        """`act(observation, mask)` as a solver for `compare`, which refuses to score it on this environment's part."""
        return PlacingAgent(act, [self._provenance])


class PlacingAgent:
    """An agent of `PlacementEnv` as an online solver."""

    def __init__(self, act: Act, trained_on: list[Provenance]) -> None:
        self._act, self.trained_on = act, trained_on

    def decide(self, view: PlacementView) -> Contents:
        return _contents(view.expected, self._act(_observation(view), _mask(view)))


def _observation(view: PlacementView) -> Observation:
    expected = view.expected
    slot = (expected.hidden_weights, expected.fetch_cost, view.last_reward or 0, view.slot / view.slots)
    return {"copies": _copy_columns(view), "slot": np.array([*expected.weights.rows()[0], *slot], np.float32)}


def _mask(view: PlacementView) -> Array:
    """Whether the item can be stored, and fits the station at all."""
    return ((view.expected.size <= view.expected.capacity[:, None]) & view.storable).astype(np.int8)


def _contents(instance: PlacementInstance, action: Array) -> Contents:
    value = np.array(action, float)
    if value.shape != (instance.caches, instance.items) or not np.isfinite(value).all():
        raise InputError(f"an action must be {instance.caches} × {instance.items} finite numbers")
    size, stations = instance.footprint, zip(value, instance.capacity.tolist(), strict=True)
    return Contents.joined(
        [np.flatnonzero(knapsack(row * size, size, room, KNAPSACK_STATES)[0]) for row, room in stations]
    )


def _copy_columns(view: PlacementView) -> Array:
    """The gains are those of a copy that no other station holds, so they are plain sums over the demand."""
    slot, demand, held = view.expected, view.expected.demand, view.expected.held
    home, miss_per_bit, links = radio(slot)
    link_start = starts_of(np.bincount(links.user, minlength=slot.users))
    fits = slot.footprint <= slot.capacity[:, None]

    def served(rows: Demand, amount: Floats, total: float, by_link: Floats) -> Floats:
        sums = np.zeros(fits.shape)
        _add_by_link(rows.user, rows.item, amount, link_start, links.station, by_link, sums)
        return sums * fits / (total or 1)

    columns = np.zeros((*fits.shape, len(COPY_COLUMNS)), np.float32)
    hit, redundancy, delay, last_hit, in_place, size = np.moveaxis(columns, -1, 0)
    found = positions(held.user * slot.items + held.item, demand.user * slot.items + demand.item)
    asked, miss = demand.p * np.append(1 - held.h, 1)[found], slot.size[demand.item] * miss_per_bit[demand.user]
    whole, delay_saved = np.ones(len(links)), 1 - 1 / (links.rate * miss_per_bit[links.user])
    hit[:] = served(demand, asked, demand.p.sum(), whole)
    delay[:] = served(demand, asked * miss, (demand.p * miss).sum(), delay_saved)
    if (last := view.last_demand) is not None:
        last_hit[:] = served(last, last.p.copy(), last.p.sum(), whole)  # Writable, so that Numba compiles once.
    on_devices = slot.size[held.item] * held.h
    at_home = np.bincount(home[held.user] * slot.items + held.item, on_devices, fits.size)
    redundancy[:] = at_home.reshape(fits.shape) / (on_devices.sum() or 1)
    in_place[slot.initial_contents.cache, slot.initial_contents.item] = 1
    size[:] = slot.size / np.maximum(slot.capacity, 1)[:, None]
    return columns.clip(0, 1, out=columns)


@compiled
def _add_by_link(
    user: Ints, item: Ints, amount: Floats, link_start: Ints, station: Ints, by_link: Floats, sums: Floats
) -> None:
    for row in range(len(user)):
        for link in range(link_start[user[row]], link_start[user[row] + 1]):
            sums[station[link], item[row]] += amount[row] * by_link[link]


gymnasium.register("cachegap/Placement-v0", f"{__name__}:PlacementEnv")
