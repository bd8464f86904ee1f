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
        search="heuristics.coverage.placement:copy_search",
        replay="heuristics.coverage.placement:replay",
        play="formulations.placement.episode:play",
        is_online="formulations.placement.episode:is_online",
    ),
    "routing": Heuristics(
        search="heuristics.coverage.routing:copy_search", replay="heuristics.coverage.routing:replay"
    ),
    "delivery": Heuristics(
        search="heuristics.traces.separate:SeparateSearch",
        annealer="heuristics.coded.search:annealer",
        replay="heuristics.traces.online:replay",
        play="heuristics.traces.online:play",
        grouping="heuristics.packets:grouping_for",
    ),
    "hierarchy": Heuristics(
        search="heuristics.traces.hierarchy_search:HierarchySearch", replay="heuristics.traces.hierarchy_replay:replay"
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
