"""Whether the replays agree with the log, the row "as logged", and the likely cause where they do not.

docs/reference/methods.md has the rules.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...formulations import gaps
from ...formulations.data.arrays import Array, Bools
from ...formulations.data.units import counted
from ...formulations.workloads.lifetimes import seconds_fresh, with_lifetimes
from ...formulations.workloads.log_source import LogSource
from .. import registry
from ..results import AS_LOGGED, Result, Run
from ..shares import POINTS, are_close, between, beyond, percent
from ..study.settings import NamedRuns
from ..views.wording import number
from .as_logged import AsLogged, has_lifetimes

# Most real caches run something like it.
USUAL = "lru"
# A pause is short if so many of the logged hits came after a longer one.
HITS_AFTER_LONGER = 0.25
# A cause is named if it accounts for this share of the difference.
NOTABLE = 0.2

WARM_START = (
    "a warm start: {:,} of the logged hits are first requests for their item. Leave the start of the log unscored "
    "with --warmup"
)
OUTLIVED = "lifetimes: {:,} of the logged hits came when the copy should have been stale"
LARGER = (
    "capacity: the real cache kept items for longer, so it is larger or has a better policy. Give its size with "
    "--capacity"
)
UNLOGGED = "lifetimes that are not logged: {:,} misses are of items that were never hit at that age"
IGNORED = "lifetimes that --ttl ignores: {:,} misses are of items that were never hit at that age. Leave out --ttl"
UNTOLD = "{:,} misses came when a fresh copy should have been there, or with another size"
SMALLER = (
    "capacity: the further misses come after long pauses, as evictions do, so the real cache has less room for these "
    "requests. Give that with --capacity"
)
# How some causes are put for an HTTP log, and for any other.
FOR_HTTP = {
    WARM_START: "{}; if the cache ignores query strings, add --key path",
    OUTLIVED: "{}. Servers differ about the last second, and may serve stale copies or override Cache-Control; log the "
    "TTL in force, or give --ttl",
    UNLOGGED: "{}. Log Cache-Control ($sent_http_cache_control in nginx), or give --ttl",
    UNTOLD: "byte ranges or hosts that are not logged: {}. Log the Range and the host ($http_range and $host in nginx)",
}
FOR_OTHERS = {
    OUTLIVED: "{}. Give the real lifetimes with --ttl",
    UNLOGGED: "{}. Give them with --ttl",
    UNTOLD: "items that the log does not tell apart: {}. Say what makes an item with --key",
}


def _excess(logged: AsLogged, run: Run) -> tuple[float, str]:
    """By what share the log surely missed more than the run, or else less, in the metric where that is largest."""
    metric = max(logged.ratios, key=lambda name: abs(_excess_in(name, logged, run)))
    return _excess_in(metric, logged, run), metric


def policy_agrees(policy: str, required: Iterable[float], further: Iterable[float]) -> bool:
    """From the shares by which a replay's miss ratios are off the log's.

    One of many policies may match a ratio by chance, so all but LRU must match the `further` ones too.
    """
    return all(map(are_close, (*required, *(() if policy == USUAL else further))))


def agrees(logged: AsLogged, name: str, run: Run) -> bool:
    required, further = ([_excess_in(one, logged, run) for one in names] for names in (logged.ratios, logged.further))
    return policy_agrees(name, required, further)


def replays_until_one_agrees(
    logged: AsLogged, problem: str, runs: NamedRuns, replay: Callable[[str], NamedRuns]
) -> dict[str, Run]:
    """Those among the runs, LRU, and further policies until one agrees, so that --solvers decides nothing."""
    policies = registry.replacement_policies(problem)
    replays = {
        name: run
        for name, run in runs
        if run.online and run.objective is not None and registry.builtin_in(name) in (None, *policies)
    }
    for policy in sorted(policies, key=lambda name: name != USUAL):
        if policy not in replays and (policy == USUAL or not any(agrees(logged, *one) for one in replays.items())):
            replays |= {name: run for name, run in replay(policy) if run.objective is not None}
    return replays


def calibrated(results: list[Result], logged: AsLogged, replays: Mapping[str, Run], source: LogSource) -> list[Result]:
    """The rows of one instance, and then "as logged", which has had no part in their reference."""
    reference = results[0]
    nearest = _nearest(logged, replays)
    holds = None if nearest is None else agrees(logged, nearest, replays[nearest])
    below = reference.bound is not None and gaps.beats(reference, reference.bound, logged.most.objective)
    lines = [] if nearest is None else _against_replays(logged, nearest, replays, source)
    if below:
        lines.append(_below_bound(logged, reference, source, explained=len(lines) > 1))
    elif holds is False and reference.bound is not None:
        lines.append(
            f"Only the bound holds: no cache of this size that starts empty has an objective below "
            f"{number(reference.bound or 0)}. The real cache's is {number(logged.most.objective)}."
        )
    if logged.unknown:
        lines.append(
            f"The status of {counted(logged.unknown, 'request')} is unknown: the objective counts misses there, "
            "and the low end of the gap hits."
        )
    if source.scenario.ttl.values:
        lines.append("The lifetimes of --ttl are taken for those that the real cache had.")
    if source.log.sampled < 1:
        lines.append("The sampled items' statuses are compared with a cache that is scaled down like the sample.")
    row = replace(
        reference,
        solver=AS_LOGGED,
        status="logged",
        objective=logged.most.objective,
        metrics=logged.most.metrics,
        message=" ".join(lines) or None,
        online=True,
        grouping=None,
        seconds=None,
        training_seconds=None,
        own_bound=None,
        trace=[],
        curves={},
        key="",
        **_gaps(logged, reference, below, holds),
    )
    if holds is False:
        results = [replace(one, status="feasible") if one.status == "optimal" else one for one in results]
    return [replace(one, calibrated=holds) for one in (*results, row)]


def _excess_in(metric: str, logged: AsLogged, run: Run) -> float:
    return beyond(run.metrics[metric], logged.least.metrics[metric], logged.most.metrics[metric])


def _nearest(logged: AsLogged, replays: Mapping[str, Run]) -> str | None:
    """LRU if it agrees, and else the nearest of those that do, or of all."""
    agreeing = [name for name, run in replays.items() if agrees(logged, name, run)]
    if USUAL in agreeing:
        return USUAL
    return min(agreeing or replays, key=lambda n: (abs(_excess(logged, replays[n])[0]), n != USUAL), default=None)


def _gaps(logged: AsLogged, reference: Result, below: bool, holds: bool | None) -> dict[str, Any]:
    bound, best, empty = reference.bound, reference.best_known, reference.empty
    if below or bound is None or best is None:
        return dict.fromkeys(("gap", "captured", "gap_to_best", "captured_of_best"))
    # A solution of a model that the log contradicts may be out of the real cache's reach.
    least = logged.least.objective if holds and gaps.better(reference, best, logged.least.objective) else best
    return {
        "gap": gaps.gap(reference, bound, logged.most.objective),
        "captured": gaps.captured(reference, bound, logged.most.objective, empty),
        "gap_to_best": gaps.gap(reference, best, least),
        "captured_of_best": gaps.captured(reference, best, least, empty),
    }


def _against_replays(logged: AsLogged, nearest: str, replays: Mapping[str, Run], source: LogSource) -> list[str]:
    """How near the nearest is, and then, unless LRU agrees, why it may not."""
    run, usual = replays[nearest], replays.get(USUAL, replays[nearest])
    line = _against_replay(logged, nearest, run)
    if not agrees(logged, nearest, run):
        # One that matches a ratio by chance leaves no difference to explain.
        apart = usual if are_close(_excess(logged, run)[0]) else run
        return [line, _causes(logged, apart, source), "No size or policy is advised."]
    if usual is run:
        return [line]
    missed = percent(usual.metrics[_excess(logged, usual)[1]])
    doubt = f"{USUAL}, with {missed}, is not: if the real cache runs LRU, the model is off."
    return [line, doubt, _causes(logged, usual, source)]


def _against_replay(logged: AsLogged, name: str, run: Run) -> str:
    share, metric = _excess(logged, run)
    own = between(percent(logged.least.metrics[metric]), percent(logged.most.metrics[metric]))
    missed, replayed = f"missed {own} of the {logged.ratios[metric]}", percent(run.metrics[metric])
    if agrees(logged, name, run):
        return f"The real cache {missed}, and {name} {replayed}, which is within {POINTS}."
    apart = "".join(
        f", but with a {other.replace('_', ' ')} of {percent(run.metrics[other])} against the log's "
        f"{percent(logged.most.metrics[other])}"
        for other in logged.further
        if are_close(share) and not are_close(_excess_in(other, logged, run))
    )
    return (
        f"The log contradicts the replays: the real cache {missed}, and no replayed policy comes within {POINTS} "
        f"(the nearest is {name}, with {replayed}{apart})."
    )


def _causes(logged: AsLogged, run: Run, source: LogSource) -> str:
    share, metric = _excess(logged, run)
    return _likely_causes(source, share, logged.ratios[metric].startswith("bytes"))


def _below_bound(logged: AsLogged, reference: Result, source: LogSource, *, explained: bool) -> str:
    assert reference.bound is not None
    line = (
        f"Its {number(logged.most.objective)} is below the bound of {number(reference.bound)} for a cache of "
        "this size that starts empty, so it has no gap."
    )
    share = (logged.most.objective - reference.bound) / (reference.empty or 1)
    in_bytes = any(what.startswith("bytes") for what in logged.ratios.values())
    return line if explained else f"{line} {_likely_causes(source, share, in_bytes)}"


def _likely_causes(source: LogSource, excess: float, in_bytes: bool) -> str:
    """`excess` is the share of the requests, or of the bytes, that the log missed beyond the replay; or below it."""
    requests = _Requests(source)
    weight = requests.size if in_bytes else np.ones(len(requests.size))
    marked, rest = (requests.odd_misses(), SMALLER) if excess > 0 else (requests.odd_hits(), LARGER)
    difference = abs(excess) * weight[requests.scored].sum()
    phrasing, shares = FOR_HTTP if source.log.is_http else FOR_OTHERS, {}
    for cause, rows in marked.items():
        shares[phrasing.get(cause, "{}").format(cause.format(int(rows.sum())))] = weight[rows].sum() / difference
    notable = sorted((text for text in shares if shares[text] >= NOTABLE), key=lambda text: -shares[text])
    first, *others = notable or [rest]
    return " ".join([f"The likely cause is {first}.", *(f"Another is {text}." for text in others)])


class _Requests:
    """The rows by cache, item and time. `age` is that of the real cache's copy, and `pause` counts requests."""

    def __init__(self, source: LogSource) -> None:
        import pandas as pd

        start, cut, stop = source.span
        log = with_lifetimes(source.log, source.scenario.ttl).take(slice(start, stop))
        assert log.hit is not None
        cache = np.zeros(len(log), np.int32) if log.cache is None else log.cache
        order = np.lexsort((log.item, cache))
        position = pd.Series(cache).groupby(cache).cumcount().to_numpy()[order]
        self.first = _changes(cache[order]) | _changes(log.item[order])
        self.size = source.log.item_size[log.item[order]]
        self.scored = order >= cut - start
        self.hit, self.missed = self.scored & (log.hit[order] == 1), self.scored & (log.hit[order] == 0)
        self.pause = np.diff(position, prepend=0)

        fetches = np.where(self.first | (log.hit[order] != 1), np.arange(len(log)), 0)
        fetch = np.roll(np.maximum.accumulate(fetches), 1)
        time, lifetime = position if log.time is None else log.time[order], seconds_fresh(log)[order]
        self.age = time - time[fetch]
        self.stale = (self.age >= lifetime[fetch]) | (lifetime == 0)
        self.ignored = source.scenario.ttl.ignore and has_lifetimes(source.log)
        logged = None if self.ignored else source.log.lifetime
        self.unlogged = np.ones(len(log), bool) if logged is None else np.isnan(logged[start:stop][order][fetch])
        if log.outdated is not None:
            self.stale |= log.outdated[order]
        size = self.size if log.size is None else log.size[order]
        self.resized = (size != size[fetch]) & (size > 0) & (size[fetch] > 0)
        self.fits = self.size <= source.instance().capacity.max()

    def odd_hits(self) -> dict[str, Bools]:
        """Hits that no replay can have."""
        return {WARM_START: self.hit & self.first, OUTLIVED: self.hit & ~self.first & self.stale}

    def odd_misses(self) -> dict[str, Bools]:
        """Misses that lack of room does not explain."""
        hit, missed = self.hit & ~self.first, self.missed & ~self.first & ~self.stale & self.fits
        short = np.quantile(self.pause[hit], 1 - HITS_AFTER_LONGER) if hit.any() else np.inf
        soon, hit_age = missed & (self.pause <= short), np.where(hit, self.age, -1)
        # An item with a lifetime is hit below one age, and missed above it.
        expired = missed & self.unlogged & (self.age >= self._largest_of_item(hit_age))
        # Rare items show that only together, if one age parts misses from hits better than one pause does.
        too_old, too_rare = missed & (self.age > hit_age.max()), missed & (self.pause > self.pause[hit].max(initial=0))
        expired &= self._largest_of_item(soon & expired) | (too_old & (too_old.sum() > too_rare.sum()))
        return {IGNORED if self.ignored else UNLOGGED: expired, UNTOLD: ~expired & (soon | (missed & self.resized))}

    def _largest_of_item(self, values: Array) -> Array:
        return np.maximum.reduceat(values, np.flatnonzero(self.first))[np.cumsum(self.first) - 1]


def _changes(values: Array) -> Bools:
    return np.concatenate(([True], values[1:] != values[:-1]))
