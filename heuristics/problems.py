"""The table of the problems that have heuristics. It goes by `instance.problem`, so a variant has those of its base."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.solution import Solution


class Heuristics(NamedTuple):
    """Each is a function as `module:attribute` inside cachegap, so that a run imports only what it uses.

    `search(incumbent, rng)` makes an object with the methods `greedy(perturbed=False)` and `anneal(sweeps)`.
    `annealer(search)` makes another to anneal with, where that one does not suit all instances.
    `replay(instance, policy, rng)` runs a replacement policy, and `play(instance, policy, budget, rng)` one that has
    `decide`. Their keyword parameters are options of the solver.
    `is_online(instance, policy)` is needed only if `play` may show a policy the requests that it is scored on.
    `grouping(instance, option)` names how `replay` and `play` group requests into transmissions there, if they do.
    """

    search: str | None = None
    annealer: str | None = None
    replay: str | None = None
    play: str | None = None
    is_online: str | None = None
    grouping: str | None = None


HEURISTICS = {
    "placement": Heuristics(
        search="heuristics.placement.search:copy_search",
        replay="heuristics.placement.baselines:replay",
        play="formulations.placement.episode:play",
        is_online="formulations.placement.episode:is_online",
    ),
    "routing": Heuristics(search="heuristics.routing.search:copy_search", replay="heuristics.routing.baselines:replay"),
    "delivery": Heuristics(
        search="heuristics.intervals.separate:SeparateSearch",
        annealer="heuristics.intervals.coded:annealer",
        replay="heuristics.delivery.online:replay",
        play="heuristics.delivery.online:play",
        grouping="heuristics.delivery.packets:grouping_for",
    ),
    "hierarchy": Heuristics(
        search="heuristics.hierarchy.search:HierarchySearch", replay="heuristics.hierarchy.replay:replay"
    ),
}
LACKING = {
    "search": "has no search for {}",
    "replay": "is a replacement policy, and {} has no requests to replay",
    "play": "decides slot by slot, and {} has no slots",
}


def find(problem: str, role: str) -> Callable[..., Any] | None:
    """The problem's function for a field of `Heuristics`, if it has one."""
    target = getattr(HEURISTICS.get(problem, Heuristics()), role)
    return None if target is None else resolve_name(f"{__package__.rpartition('.')[0]}.{target}")


def required(problem: str, role: str) -> Callable[..., Any]:
    if function := find(problem, role):
        return function
    raise Skipped(LACKING[role].format(problem))


def replay(instance: Instance, policy: Any, rng: np.random.Generator, **options: Any) -> Solution:
    """Run one of `POLICIES`, or a user's `ReplacementPolicy`, in every cache."""
    return required(instance.problem, "replay")(instance, policy, rng, **options)
