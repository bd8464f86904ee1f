"""Replacement policies at the edges and at their parent. The levels take turns, since a copy brings its age along."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numba import types
from numba.experimental import structref
from numba.typed import List

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Ints, frozen, grouped
from ...formulations.errors import unknown
from ...formulations.hierarchy.instance import HierarchyInstance, HierarchySolution
from ...formulations.progress import METER
from .online import check_admission
from .policies import POLICIES
from .replay import NEVER, NONE, UNMARKED, Checked, is_built_in, started, steps_of
from .trace import Trace, fields_of, traces

Copies = Literal["everywhere", "down"]


class CacheState(NamedTuple):
    """By item: its `latest` request if it is held, the last time at which its copy is `fresh`, and its `uses`."""

    policy: Any
    size: Ints
    capacity: int
    latest: Array
    fresh: Ints
    uses: Array


class Requests(NamedTuple):
    """The requests of one parent and its edges. `edge` is `NONE` for those of the parent itself.

    `item`, `copied` and `until` have a row for the edges and one for the parent. `until` is as in `loop.serve`.
    """

    time: Ints
    expires: Ints
    updates: Bools
    edge: Ints
    item: Array
    copied: Array
    min_uses: int
    down: bool
    hops: Array
    until: Array


def replay(
    instance: HierarchyInstance,
    policy: Any,
    rng: np.random.Generator,
    *,
    edge: str | None = None,
    parent: str | None = None,
    copies: Copies = "everywhere",
    probability: float = 1.0,
    min_uses: int = 1,
) -> HierarchySolution:
    """`edge` and `parent` name a built-in policy to run at that level instead.

    A missed item is offered to each cache below the one that serves it, or with `copies="down"` only to the first of
    them that is large enough for it, from its `min_uses`-th request there on, and each time with this `probability`.
    """
    if copies not in get_args(Copies):
        raise unknown("copies", copies, get_args(Copies))
    check_admission(probability, min_uses)
    for name in {edge, parent} - {None, *POLICIES}:
        raise unknown("replacement policy", str(name), POLICIES)
    below, above = (policy if name is None else POLICIES[name] for name in (edge, parent))
    cache, count = instance.requests.cache, len(instance.requests)
    seed = int(rng.integers(2**62))
    hops, keep, keep_parent = (np.empty(count, np.int64) for _ in range(3))
    order, start = grouped(instance.top[cache], instance.caches)
    with METER.replaying(count):
        for top in np.flatnonzero(np.diff(start)).tolist():
            rows, edges = order[start[top] : start[top + 1]], np.flatnonzero(instance.parent == top)
            place = np.full(instance.caches, NONE)
            place[edges] = np.arange(len(edges))
            levels = 2, len(rows)
            family = Requests(
                time=rows,
                expires=np.full(len(rows), NEVER) if instance.expires is None else instance.expires[rows],
                updates=UNMARKED if instance.updates is None else frozen(instance.updates[rows]),
                edge=place[cache[rows]],
                item=np.empty(levels, np.uint32),
                copied=rng.random(levels) < probability if probability < 1 else np.ones(levels, np.bool_),
                min_uses=min_uses,
                down=copies == "down",
                hops=np.empty(len(rows), np.int8),
                until=np.full(levels, len(rows), np.int32),
            )
            _serve(instance, family, top, edges, (below, above if len(edges) else below), seed)
            at_edge, (own, up) = family.edge != NONE, np.append(rows, count - 1)[family.until]
            hops[rows], keep[rows] = family.hops, np.where(at_edge, own, up)
            keep_parent[rows] = np.where(at_edge & (family.hops > 0), up, rows)
    return HierarchySolution(frozen(hops), frozen(keep), frozen(keep_parent))


def _serve(instance: HierarchyInstance, family: Requests, top: int, edges: Ints, policies: Any, seed: int) -> None:
    fields = fields_of(instance, family.time, family.time.view())  # The loop counts the whole family's requests.

    def empty(policy: Any, trace: Trace, index: int) -> CacheState:
        trace = replace(trace, cache=index, **fields)
        state, size, capacity, _ = started(policy, trace, int(instance.capacity[index]), seed)
        latest, uses = np.full(trace.items, NONE, np.int32), np.zeros(trace.items, np.int32)
        return CacheState(state, size, capacity, latest, np.empty(trace.items, np.int64), uses)

    item = instance.requests.item[family.time]
    whole = next(traces(item, item, instance.size, 1))
    family.item[1], parent = whole.item, empty(policies[1], whole, top)
    below = []
    for trace in traces(family.edge + 1, item, instance.size, len(edges) + 1):
        if trace.cache:
            family.item[0, trace.rows] = trace.item
            below.append(empty(policies[0], trace, edges[trace.cache - 1]))
    below = below or [parent]  # A compiled list needs a first entry to have a type.
    free = np.array([one.capacity for one in below])
    if all(map(is_built_in, policies)):
        _compiled_loop(*policies)(family, _compiled_list(below), free, parent)
    else:
        loop = _loop_of(*(policy if is_built_in(policy) else Checked for policy in policies))
        loop(family, [SimpleNamespace(value=state) for state in below], free, parent)


def _loop_of(edge_kind: Any, parent_kind: Any) -> Callable[..., None]:
    (edge_hit, edge_offer), (parent_hit, parent_offer) = steps_of(edge_kind), steps_of(parent_kind)
    positions: Any = range if is_built_in(edge_kind) and is_built_in(parent_kind) else METER.counted

    def loop(family: Requests, edges: Any, free: Ints, parent: CacheState) -> None:
        parent_free, own, up = parent.capacity, family.until[0], family.until[1]
        for at in positions(len(family.time)):
            time, index, item = family.time[at], family.edge[at], family.item[0, at]
            edge, held, hops = edges[max(index, 0)].value, False, 0
            is_read = not (len(family.updates) and family.updates[at])
            if index != NONE:
                held = edge.latest[item] != NONE
                if held:
                    own[edge.latest[item]], edge.latest[item] = at, at
                    if edge.fresh[item] >= time and is_read:
                        edge_hit(edge.policy, item, at, edge.fresh[item])
                        family.hops[at] = 0
                        continue
                hops = 1

            asked, size = family.item[1, at], parent.size[family.item[1, at]]
            served = parent.latest[asked] != NONE and parent.fresh[asked] >= time and is_read
            family.hops[at] = hops + (not served)
            fresh = parent.fresh[asked] = parent.fresh[asked] if served else family.expires[at]
            if parent.latest[asked] != NONE:
                up[parent.latest[asked]], parent.latest[asked] = at, at
                parent_hit(parent.policy, asked, at, fresh)
            elif _is_offered(family, 1, at, parent, asked, fresh):
                parent_free = parent_offer(parent.policy, asked, at, fresh, parent_free, parent.size, parent.latest, up)
            else:
                up[at] = at

            if index != NONE:
                edge.fresh[item] = fresh
                wanted = served or not family.down or size > parent.capacity
                if held:
                    edge_hit(edge.policy, item, at, fresh)
                elif _is_offered(family, 0, at, edge, item, fresh) and wanted:
                    free[index] = edge_offer(edge.policy, item, at, fresh, free[index], edge.size, edge.latest, own)
                else:
                    own[at] = at

    return loop


@inlined
def _is_offered(family: Requests, level: int, at: int, cache: CacheState, item: int, fresh: int) -> bool:
    """Counts a request for an item that the cache does not hold."""
    if family.min_uses > 1:
        cache.uses[item] += 1
        if cache.uses[item] < family.min_uses:
            return False
    return fresh > family.time[at] and cache.size[item] <= cache.capacity and family.copied[level, at]


@cache
def _compiled_loop(edge_kind: type, parent_kind: type) -> Callable[..., None]:
    loop = _loop_of(edge_kind, parent_kind)
    loop.__qualname__ = f"{edge_kind.__name__}_{parent_kind.__name__}"
    return compiled(loop, inspect.getfile(edge_kind), inspect.getfile(parent_kind))


@structref.register
class StateRefType(types.StructRef):
    pass


class StateRef(structref.StructRefProxy):
    """Numba's lists cannot hold the records of a policy's state, but they can hold a reference to it."""


structref.define_proxy(StateRef, StateRefType, ["value"])


def _compiled_list(states: list[Any]) -> Any:
    """Its entries point into `states`, which must outlive it."""
    references = _list_of(states[0])
    for state in states[1:]:
        _append(references, state)
    return references


# Numba's own ways to fill a list from Python are compiled anew in every process.
@compiled
def _list_of(first: Any) -> Any:
    references = List()
    references.append(StateRef(first))
    return references


@compiled
def _append(references: Any, state: Any) -> None:
    references.append(StateRef(state))
