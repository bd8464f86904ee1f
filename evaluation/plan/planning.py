"""From a source to the plan for its next period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...formulations import gaps
from ...formulations.budget import Budget
from ...formulations.data.arrays import Floats, Ints, frozen, whole_number
from ...formulations.data.tables import Contents
from ...formulations.data.units import seconds
from ...formulations.errors import Infeasible, InputError, error_context
from ...formulations.placement import PLACEMENT
from ...formulations.placement.instance import PlacementInstance
from ...formulations.sources import Named, open_source
from ...formulations.workloads.capacity import each_cache, read_amounts
from ...formulations.workloads.file_source import FileSource
from ...formulations.workloads.source import Source
from ...heuristics.coverage.packing import first_fit
from ...solvers.coverage.fetch_limits import solve_limited
from .. import defaults
from ..study.dispatch import Progress
from .backtest import Backtest, backtest
from .current import Copy, Current, read_current
from .forecasts import DecayedCounts, expected
from .network import among, only
from .past import Past, past_of

PLAN_ROWS = 300_000
# A plan covers every item and uses the whole log.
NOT_FOR_PLANS = ("slot", "warmup", "cost", "sample", "lookback")


class Change(NamedTuple):
    cache: str
    item: str
    action: str
    bytes: int | None


@dataclass(frozen=True)
class Plan:
    """`contents` reach `objective` on `forecast`, and no placement within the same limits passes `bound`.

    `staying` are the items in place that the log never names, but for which there is still room.
    """

    source: Source
    past: Past
    backtest: Backtest
    forecast: PlacementInstance
    contents: Contents
    objective: float
    bound: float
    current: Current | None
    staying: list[Copy]

    @property
    def gap(self) -> float | None:
        return gaps.gap(PLACEMENT, self.bound, self.objective)

    @property
    def fetched(self) -> Ints:
        return self.past.network.fetched(self.forecast.size, self.forecast.initial_contents, self.contents)

    @cached_property
    def site_hit_ratios(self) -> Floats:
        """In the backtest, for the users whose home each site is. NaN where they asked for nothing."""
        network, sites = self.past.network, len(self.contents)
        hits, asked = np.zeros(sites), np.zeros(sites)
        for step in self.backtest.steps:
            demand = self.past.demand_in(step.outcome.period)
            home = network.instance.home[demand.user]
            hits += np.bincount(home, demand.p * network.hits(demand, step.serving), sites)
            asked += np.bincount(home, demand.p, sites)
        return np.divide(hits, asked, out=np.full(sites, np.nan), where=asked > 0)

    def stored(self) -> Iterator[tuple[str, str]]:
        """Each cache and item, under the user's names."""
        rows = [(cache, name) for cache, name, _ in self._named(self.contents) + self.staying]
        return ((self.past.label("caches", cache), name) for cache, name in sorted(rows, key=lambda row: row[0]))

    def changes(self) -> list[Change]:
        """For each cache the evictions first, which make the room for its additions."""
        before, staying = self.forecast.initial_contents, set(self.staying)
        leaving = [one for one in (self.current.unrequested if self.current else ()) if one not in staying]
        evicted = self._named(only(before, ~among(before, self.contents))) + leaving
        added = self._named(only(self.contents, ~among(self.contents, before)))
        rows = [(one, "evict") for one in evicted] + [(one, "add") for one in added]
        rows.sort(key=lambda row: row[0].cache)
        return [Change(self.past.label("caches", one.cache), one.name, action, one.size) for one, action in rows]

    def _named(self, contents: Contents) -> list[Copy]:
        copies = zip(contents.cache.tolist(), contents.item.tolist(), strict=True)
        return [Copy(cache, self.past.label("items", item), int(self.forecast.size[item])) for cache, item in copies]


def make_plan(
    source: Named | Source,
    period: str | float | None = None,
    *,
    current: str | PathLike[str] | None = None,
    max_fetch: Any = None,
    backtest_periods: int = defaults.BACKTEST_PERIODS,
    time_limit: float = defaults.TIME_LIMIT,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Plan:
    """What to store for the next `period`, such as "1d". `options` are those of `load`.

    The source is a log, a table of counts, or a placement scenario or instance, whose slots are then the periods.
    Periods follow the clock in UTC, and those of a day or more end at midnight.

    - `current`: a table of what is stored now, with the columns `cache` and `item`. It need not fit. An item that the
      log never names stays while there is room, if a column `size` gives its size.
    - `max_fetch`: what each site may download in a period, in bytes, as a `%` of its capacity, or as in `a=1GB,b=2GB`.
    - `backtest_periods`: so many periods are reported, and as many before them choose the forecast.
    - `time_limit`: the seconds for the plan itself, after the backtest.

    The setting `fetch_cost=0.05` means that downloading all sites' whole capacity costs 0.05 of hit ratio; a download
    must pay for itself within the period. What may not be stored, by its latest reply, is never planned, and is
    evicted.
    """
    progress = progress or Progress()
    for name in NOT_FOR_PLANS:
        if options.get(name) or name in (options.get("settings") or {}):
            raise InputError(f"{name} does not apply to a plan")
    with error_context("--next"):
        length = None if period is None else seconds(period)
    most_periods, seed = whole_number("--backtest", backtest_periods, 1), whole_number("the seed", seed, 0)
    Budget(time_limit)  # A bad limit is refused before any work.
    opened = source if isinstance(source, Source) else open_source(source, problem="placement", **options)
    past = _with_fetch_limit(past_of(opened, length, seed), max_fetch)
    now = _current(opened, past, current)
    for note in past.notes:
        progress.say(note)

    tested = backtest(past, now and now.contents, most_periods, time_limit, progress)
    progress.begin("planning")
    (counts,) = DecayedCounts(past).counts_before(range(past.periods, past.periods + 1), tested.method.half_life)
    held = now.contents if now else Contents.empty(past.network.instance.caches)
    forecast = expected(past.network, counts, tested.method.blend, held, PLAN_ROWS)
    solution, objective, bound = solve_limited(
        forecast, past.network.fetch_limit, Budget(time_limit), np.random.default_rng(seed)
    )
    staying = _staying(now.unrequested if now else [], forecast, solution.contents)
    plan = Plan(opened, past, tested, forecast, solution.contents, objective, bound, now, staying)
    if (over := plan.fetched > past.network.fetch_limit).any():
        name = past.label("caches", int(over.argmax()))
        raise Infeasible(f"site {name!r} would fetch more than its limit; this is a bug in cachegap")
    return plan


def _with_fetch_limit(past: Past, max_fetch: Any) -> Past:
    """A percentage is of the site's capacity."""
    if max_fetch is None:
        return past
    capacity = past.network.instance.capacity.tolist()
    with error_context("--max-fetch"):
        amounts = read_amounts(max_fetch)
        amounts = {"*": read_amounts("100%"), **amounts} if isinstance(amounts, dict) else amounts  # type: ignore[dict-item]
        each = each_cache(amounts, [past.label("caches", site) for site in range(len(capacity))])
        fetch_limit = [min(room, one.of(room, sized=past.sized)) for one, room in zip(each, capacity, strict=True)]
    return replace(past, network=replace(past.network, fetch_limit=frozen(np.array(fetch_limit, np.int64))))


def _current(source: Source, past: Past, path: str | PathLike[str] | None) -> Current | None:
    if path is None:
        instance = source.instance() if isinstance(source, FileSource) else None
        initial = instance.initial if isinstance(instance, PlacementInstance) else None
        return None if initial is None else Current(initial, [])
    now = read_current(Path(path), past)
    if now.unrequested:
        unsized = sum(one.size is None for one in now.unrequested)
        advice = f". {unsized:,} have no size, so they are evicted: give it in a column size" if unsized else ""
        stored = len(now.unrequested) + len(now.contents.item)
        past.notes.append(
            f"{len(now.unrequested):,} of the {stored:,} items in {path} are never "
            f"asked for, first {now.unrequested[0].name!r}; they stay only where there is room{advice}"
        )
    return now


def _staying(unrequested: list[Copy], forecast: PlacementInstance, contents: Contents) -> list[Copy]:
    room = [int(forecast.capacity[site] - forecast.size[contents[site]].sum()) for site in range(len(contents))]
    sized = [one for one in unrequested if one.size is not None]
    cache, size = np.array([(one.cache, one.size) for one in sized], np.int64).reshape(-1, 2).T.copy()
    return list(compress(sized, first_fit(cache, size, np.array(room))))
