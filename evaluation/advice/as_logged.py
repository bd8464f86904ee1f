"""What the real caches did by their log's own cache status, where an instance is those caches and their requests."""

from typing import NamedTuple

import numpy as np

from ...formulations.data.arrays import Floats
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.delivery.score import MODES
from ...formulations.hierarchy.from_log import LoggedScenario
from ...formulations.hierarchy.instance import ORIGIN, HierarchyInstance
from ...formulations.instance import Instance
from ...formulations.logs.log import Log
from ...formulations.solution import Score, share
from ...formulations.workloads.lifetimes import with_lifetimes
from ...formulations.workloads.log_source import LogSource

ASSUMED = "This answer assumes that nothing expires and that everything may be stored"


class AsLogged(NamedTuple):
    """The real cache's score, if the `unknown` requests, which have no status, all hit (`least`) or all missed.

    `ratios` are the metrics in which a replay must agree with it, each with words that begin "requests" or "bytes".
    A policy other than LRU must agree in the `further` metrics too, since one of many may match a ratio by chance.
    """

    least: Score
    most: Score
    unknown: int
    ratios: dict[str, str]
    further: tuple[str, ...] = ()


def as_logged(source: LogSource, instance: Instance, *, changed: bool) -> tuple[AsLogged | None, list[str]]:
    """The score, where it can be compared with the replays; else what the reader must know instead.

    `changed` says that a sweep or a problem of the user's own stands between the log and the results.
    """
    logged = _real_score(source, instance)
    if logged is None:
        return None, []
    if source.recorded() is None:
        remedy = "Log the cache status and Cache-Control, or give --ttl."
        caveat = f"{ASSUMED}, since the log has neither a cache status nor lifetimes. {remedy}"
        return None, [caveat] if _lacks_lifetimes(source) else []
    if reason := _why_incomparable(source, instance, changed):
        caveat = f"The log's own cache status is not compared with these replays, since {reason}."
        return None, [caveat, *([f"{ASSUMED}, since the log has no lifetimes."] if _lacks_lifetimes(source) else [])]
    return logged, []


def _real_score(source: LogSource, instance: Instance) -> AsLogged | None:
    """None where no real cache is modelled."""
    if isinstance(instance, HierarchyInstance):
        return _of_hierarchy(source, instance)
    return _of_separate_caches(source, instance) if isinstance(instance, DeliveryInstance) else None


def _why_incomparable(source: LogSource, instance: Instance, changed: bool) -> str | None:
    log, scenario = source.log, source.scenario
    if changed:
        return "a sweep or --problem changes the cache that wrote it"
    if log.cache is None and (scenario.homes(log, []).caches > 1 or "cache" in scenario.log.columns):
        return "their caches are not the ones that wrote it"
    if isinstance(instance, HierarchyInstance) and instance.miss_cost is not None:
        return "it does not say which of the edges' misses the parents served, and each has its own miss_cost"
    if log.count is not None:
        return "rows of counts do not give the order of the requests"
    # Where the log has no lifetime, --ttl supplies the real one.
    taken = with_lifetimes(log, scenario.ttl).lifetime
    if log.lifetime is not None and taken is not None and ((taken < log.lifetime) | (taken > log.lifetime)).any():
        return "--ttl changes the lifetimes that it was written under"
    return None


def has_lifetimes(log: Log) -> bool:
    known = log.lifetime is not None and not np.isnan(log.lifetime).all()
    return known or (log.outdated is not None and bool(log.outdated.any()))


def _lacks_lifetimes(source: LogSource) -> bool:
    """Replies over HTTP expire as a rule. Of any other log, the notes on its reading say that nothing does."""
    return source.log.is_http and not (has_lifetimes(source.log) or source.scenario.ttl.values)


def _of_separate_caches(source: LogSource, instance: DeliveryInstance) -> AsLogged | None:
    """None where transmissions are shared, as those of the caches that wrote the log were not."""
    if not instance.independent:
        return None
    scored = instance.reads(instance.first_scored)
    asked = instance.size[instance.requests.item[scored]]
    requests, size = len(asked), int(asked.sum())
    *counts, known_cost, missed_cost = (column.sum() for column in source.recorded() or [asked[:0]] * 6)
    known, misses, known_size, missed_size = map(round, counts)

    def score(misses: int, missed_bytes: int, cost: float) -> Score:
        metrics = {
            "miss_ratio": share(misses, requests),
            "byte_miss_ratio": share(missed_bytes, size),
            "transmissions": misses,
            "transmitted_bytes": missed_bytes,
            **{f"{mode}_requests": 0 for mode in MODES},
            **{f"{mode}_transmissions": 0 for mode in MODES[1:]},
        }
        metrics |= {"local_requests": requests - misses, "unicast_requests": misses, "unicast_transmissions": misses}
        if instance.miss_cost is not None:
            return Score(round(cost) if instance.has_whole_costs else float(cost), metrics)
        return Score(missed_bytes if instance.cost == "bytes" else misses, metrics)

    ratios = {"miss_ratio": "requests"} | ({"byte_miss_ratio": "bytes"} if instance.cost == "bytes" else {})
    unknown_cost = instance.cost_of(scored).sum() - known_cost if known < requests else 0
    most = score(misses + requests - known, missed_size + size - known_size, missed_cost + unknown_cost)
    return AsLogged(score(misses, missed_size, missed_cost), most, requests - known, ratios, ("byte_miss_ratio",))


def _of_hierarchy(source: LogSource, instance: HierarchyInstance) -> AsLogged:
    """What an edge misses reaches the origin, unless its parent logged a hit. Tallies have a row for the requests and
    one for the bytes, by cache.
    """
    cache, item = (column[instance.reads(instance.warmup)] for column in instance.requests.columns())
    asked = _tally(instance, cache, instance.size[item])
    known, missed = np.zeros_like(asked), np.zeros_like(asked)
    if recorded := source.recorded():
        edges = slice(len(recorded.requests))
        known[:, edges], missed[:, edges] = (
            (recorded.requests, recorded.bytes),
            (recorded.misses, recorded.missed_bytes),
        )
    hits, others = _at_parents(source, instance)

    def passed_up(misses: Floats) -> Floats:
        return np.array([np.bincount(instance.top, row, instance.caches) for row in misses])

    def score(misses: Floats, fetches: Floats) -> Score:
        (requests, size), (edge, edge_bytes), (origin, origin_bytes) = (
            tally.sum(axis=1).round().astype(int).tolist() for tally in (asked, misses, fetches)
        )
        metrics = {
            "miss_ratio": share(edge, requests),
            "byte_miss_ratio": share(edge_bytes, size),
            "origin_ratio": share(origin, requests),
            "origin_byte_ratio": share(origin_bytes, size),
            "edge_misses": edge,
            "origin_fetches": origin,
            "origin_bytes": origin_bytes,
        }
        crossing = np.where(instance.parent == ORIGIN, fetches, misses)[int(instance.cost == "bytes")]
        return Score(round(crossing @ instance.uplink), metrics)

    most_missed = missed + asked - known
    arrived = passed_up(most_missed)
    # A parent may have logged more than these edges missed. Which of its rows are theirs is then open.
    least, most = np.sort([np.maximum(arrived - hits, 0), np.minimum(others, arrived)], axis=0)
    least = np.where(np.isin(np.arange(instance.caches), instance.parent), least, passed_up(missed))
    ratios = {"miss_ratio": "requests at the edges", "origin_ratio": "requests at all levels"}
    if instance.cost == "bytes":
        ratios |= {"byte_miss_ratio": "bytes at the edges", "origin_byte_ratio": "bytes at all levels"}
    unknown = max((asked - known)[0].sum(), (most - least)[0].sum())
    return AsLogged(score(missed, least), score(most_missed, most), round(unknown), ratios, ("byte_miss_ratio",))


def _at_parents(source: LogSource, instance: HierarchyInstance) -> tuple[Floats, Floats]:
    """The hits and the misses that the parents logged in the scored time, of the items that count."""
    import pandas as pd

    log, scenario, (_, cut, stop) = source.as_read, source.scenario, source.span
    assert isinstance(scenario, LoggedScenario)
    rows = scenario.at_parents(log)
    if (cut, stop) != (0, len(source.log)):
        time = source.log.time
        rows &= False if time is None else (log.time >= time[cut]) & (log.time <= time[stop - 1])
    if log.hit is None or log.cache is None or not rows.any():
        return np.zeros((2, instance.caches)), np.zeros((2, instance.caches))
    item = pd.Index(source.log.labels["items"]).get_indexer(pd.Index(log.labels["items"]))[log.item]
    cache = pd.Index(instance.labels["caches"]).get_indexer(pd.Index(log.labels["caches"]))[log.cache]
    hits, misses = (rows & (item >= 0) & (log.hit == status) for status in (1, 0))
    return _tally(instance, cache[hits], instance.size[item[hits]]), _tally(
        instance, cache[misses], instance.size[item[misses]]
    )


def _tally(instance: HierarchyInstance, cache: np.ndarray, size: np.ndarray) -> Floats:
    return np.array([np.bincount(cache, weights, instance.caches) for weights in (None, size)], float)
