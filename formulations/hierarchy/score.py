"""The hierarchy scorer. It works from the instance's own fields, and checks each cache as delivery's scorer does."""

from typing import NamedTuple

import numpy as np

from ..compiled import compiled
from ..data.arrays import Array, Ints, frozen, grouped
from ..delivery.instance import HIT
from ..delivery.score import FINE, OVERFULL, cache_fault, fetches, written_bytes
from ..errors import Infeasible
from ..solution import Score, share
from .instance import ORIGIN, HierarchyInstance, HierarchySolution


class Level(NamedTuple):
    """The edges, or the caches next to the origin. `order[start[c]:start[c + 1]]` are the requests that reach cache c.

    By request: `keep` at this level, and `packet`, which is `HIT` if this level serves it.
    """

    order: Array
    start: Ints
    keep: Ints
    packet: Array


def score(instance: HierarchyInstance, solution: HierarchySolution) -> Score:
    (cache, item), hops = instance.requests.columns(), solution.hops
    time, at_edge = frozen(np.arange(len(item))), (instance.parent != ORIGIN)[cache]
    _check_ranges(solution, time, at_edge)
    if instance.updates is not None and (bad := instance.updates & (hops <= at_edge)).any():
        raise Infeasible(f"hops[{bad.argmax()}] stops at a cache, but that row is an update, which goes to the origin")
    of_levels = _check_levels(instance, solution, time)

    scored = instance.reads(instance.warmup)
    missed, from_origin, size = hops[scored] > 0, hops[scored] > at_edge[scored], instance.size[item[scored]]
    above = np.where(instance.parent == ORIGIN, 0, instance.uplink[instance.parent])
    weights = _weights(cache[scored], hops[scored], instance.uplink, above)
    objective = (weights * instance.cost_of(scored)).sum().item()
    metrics = {
        "miss_ratio": share(missed.sum(), len(size)),
        "byte_miss_ratio": share(size.sum(where=missed), size.sum()),
        "origin_ratio": share(from_origin.sum(), len(size)),
        "origin_byte_ratio": share(size.sum(where=from_origin), size.sum()),
        "edge_misses": int(missed.sum()),
        "origin_fetches": int(from_origin.sum()),
        "origin_bytes": int(size.sum(where=from_origin)),
    }
    return Score(objective, metrics | of_levels)


def empty_solution(instance: HierarchyInstance) -> HierarchySolution:
    time = frozen(np.arange(len(instance.requests)))
    return HierarchySolution(frozen(np.where(instance.parent == ORIGIN, 1, 2)[instance.requests.cache]), time, time)


def _check_levels(instance: HierarchyInstance, solution: HierarchySolution, time: Ints) -> dict[str, float]:
    """Returns the metrics that go by what the caches hold."""
    edges, tops = _levels(instance, solution)
    written = 0
    for level in (edges, tops):
        _check_caches(instance, level, time)
        rows = time, instance.requests.item, level.packet, level.keep
        written += written_bytes(level.order, len(level.order), *rows, instance.size, instance.warmup)
    if instance.expires is not None:
        _check_freshness(instance, edges, tops, time)
    return {"held_twice": _held_twice(instance, edges, tops), "written_bytes": written}


def _levels(instance: HierarchyInstance, solution: HierarchySolution) -> tuple[Level, Level]:
    cache, hops, nowhere = instance.requests.cache, solution.hops, instance.caches
    at_edge = (instance.parent != ORIGIN)[cache]

    def level(reached: Ints, keep: Ints, serves: Array) -> Level:
        order, start = grouped(reached, nowhere + 1)
        return Level(order[: start[-2]].astype(np.int32), start[:-1], frozen(keep), serves * np.int8(HIT))

    top = np.where(hops >= at_edge, np.where(at_edge, instance.parent[cache], cache), nowhere)
    return (
        level(np.where(at_edge, cache, nowhere), solution.keep, hops == 0),
        level(top, np.where(at_edge, solution.keep_parent, solution.keep), hops == at_edge),
    )


def _stay_ends(instance: HierarchyInstance, level: Level) -> tuple[Array, Array]:
    """By request: the last time of the stay that follows it, and the item's next request that reaches the cache."""
    following = _following(level.order, level.start, instance.requests.item, instance.items)
    end = np.minimum(following, len(following) - 1)
    return np.minimum(level.keep, end, out=end, casting="unsafe"), following


def _check_ranges(solution: HierarchySolution, time: Ints, at_edge: Array) -> None:
    for name, values in solution.to_fields(compact=True).items():
        if len(values) != len(time):
            raise Infeasible(f"{name} has {len(values)} entries for {len(time)} requests")
    if (bad := (solution.hops < 0) | (solution.hops > 1 + at_edge)).any():
        row = int(bad.argmax())
        raise Infeasible(f"hops[{row}] is {solution.hops[row]}; it must be from 0 to {1 + at_edge[row]}, the origin")
    for name, counts in (("keep", True), ("keep_parent", at_edge & (solution.hops > 0))):
        if (bad := counts & (getattr(solution, name) < time)).any():
            row = int(bad.argmax())
            raise Infeasible(f"{name}[{row}] is {getattr(solution, name)[row]}, before the request's own time {row}")


def _check_caches(instance: HierarchyInstance, level: Level, time: Ints) -> None:
    item = instance.requests.item
    fault, row, used = cache_fault(*level[:2], time, item, level.keep, level.packet, instance.size, instance.capacity)
    if fault == FINE:
        return
    cache = int(np.searchsorted(level.start, np.argmax(level.order == row), "right")) - 1
    name = instance.describe("caches", cache)
    if fault == OVERFULL:
        room = instance.capacity[cache]
        raise Infeasible(f"at time {row + 1}, cache {name} holds {used:,} bytes, over its capacity of {room:,}")
    raise Infeasible(
        f"hops[{row}] has cache {name} serve item {instance.describe('items', item[row])}, which it does not hold then"
    )


def _check_freshness(instance: HierarchyInstance, edges: Level, tops: Level, time: Ints) -> None:
    assert instance.expires is not None
    item = instance.requests.item
    from_above, from_origin = (fetches(level.order, item, level.packet, instance.items) for level in (edges, tops))
    fetch = from_origin[from_above]
    if (bad := instance.expires[fetch] < time).any():
        row = int(bad.argmax())
        raise Infeasible(
            f"hops[{row}] serves a stale copy of item {instance.describe('items', item[row])}: it left the origin "
            f"with request {fetch[row]}, and expired after time {instance.expires[fetch[row]]}"
        )


def _held_twice(instance: HierarchyInstance, edges: Level, tops: Level) -> float:
    """Of the bytes that edges hold over the scored time, the share that their parent holds too."""
    if not len(edges.order):
        return 0.0
    families = grouped(instance.top[instance.requests.cache], instance.caches)
    stays = _stay_ends(instance, edges)[0], *_stay_ends(instance, tops)
    return share(*_overlap(*families, instance.requests.item, instance.size, *stays, instance.warmup))


@compiled
def _weights(cache: Ints, hops: Ints, own: Ints, above: Ints) -> Ints:
    """Of the links that each request climbs."""
    weights = np.empty(len(hops), np.int64)
    for row in range(len(hops)):
        weights[row] = own[cache[row]] * (hops[row] > 0) + above[cache[row]] * (hops[row] > 1)
    return weights


@compiled
def _following(order: Ints, start: Ints, item: Ints, items: int) -> Array:
    """The number of requests where there is none, and -1 for a request that does not reach this level."""
    following, upcoming = np.full(len(item), -1, np.int32), np.full(items, len(item), np.int32)
    for cache in range(len(start) - 1):
        for row in order[start[cache] : start[cache + 1]][::-1]:
            following[row], upcoming[item[row]] = upcoming[item[row]], row
        for row in order[start[cache] : start[cache + 1]]:
            upcoming[item[row]] = len(item)
    return following


@compiled
def _overlap(
    order: Ints, start: Ints, item: Ints, size: Ints, edge_end: Array, top_end: Array, following: Array, warmup: int
) -> tuple[float, float]:
    latest, twice, held = np.zeros(len(size), np.int32), 0.0, 0.0
    for top in range(len(start) - 1):
        for row in order[start[top] : start[top + 1]]:
            if following[row] >= 0:  # An item's first request always gets this far.
                latest[item[row]] = row
            begin, end, above = max(row, warmup - 1), edge_end[row], latest[item[row]]
            if end > begin:
                held += float(size[item[row]]) * (end - begin)
                while above < end:
                    twice += float(size[item[row]]) * max(min(top_end[above], end) - max(above, begin), 0)
                    above = following[above]
    return twice, held
