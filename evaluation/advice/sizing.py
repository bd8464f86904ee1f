"""Policy, disk or lifetime: why today's policy misses and what would help, for each site and in total."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

from ...formulations.data.limits import cores
from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.gaps import BoundBeaten
from ...formulations.solution import share
from ...formulations.workloads.log_source import LogSource, Recorded
from ...heuristics.traces.policies import POLICIES
from .. import defaults
from ..shares import read_target_miss
from ..sizing_results import Answer, Causes, Change, Measure, Sizing, Traffic, off_the_log, together
from .calibration import USUAL, policy_agrees
from .capacity import Proven, floor_at, lru_curve, needs_at, prove, total_needs
from .site import Site, lifetimes_of, sites_of

MORE_DISK = 2
TOTAL = "all sites"
Logged = tuple[Traffic, Traffic]


def size_up(
    instance: DeliveryInstance,
    *,
    target_miss: float | str | None = None,
    seed: int = 0,
    seconds: float = defaults.TIME_LIMIT,
    source: LogSource | None = None,
    recorded: Recorded | None = None,
    known: Proven | None = None,
    on_site: Callable[[str], None] = lambda name: None,
) -> Sizing:
    """Weigh the built-in policies against more capacity and longer lifetimes, on an instance of separate caches.

    `seconds` limits each proof. `source` is the instance's log, and `recorded` what its own cache status says.
    `known` is what has been proven already of the whole instance; the total is at least as tight.
    """
    assert instance.sharing == "none"
    target, lifetimes = read_target_miss(target_miss), lifetimes_of(instance, source)
    answers, sites = [], []
    with ThreadPoolExecutor(cores()) as pool:
        for at, site in enumerate(sites_of(instance, lifetimes, seed)):
            sites.append(site)
            on_site(site.name)
            floor = floor_at(site)
            proven = prove(site, site.capacity, floor, seconds).tightened(known if instance.caches == 1 else None)
            answer = _answer(
                site.name, [site], floor.bound, proven, [_recorded(recorded, at, instance.cost_unit)], pool
            )
            if target is not None and answer.today:
                answer = replace(answer, needs=needs_at(site, target, floor, proven.bound, seconds, pool))
            answers.append(answer)
        total = answers[0]
        if len(sites) > 1:
            least = sum(answer.least for answer in answers)
            summed = Proven(sum(answer.bound for answer in answers), sum(answer.feasible for answer in answers))
            total = _answer(TOTAL, sites, least, summed.tightened(known), [one.recorded for one in answers], pool)
            total = replace(total, needs=total_needs([answer.needs for answer in answers]) if total.today else None)
    commonest = lifetimes.commonest if lifetimes else []
    sized, unit = bool(instance.size.max() > 1), None if instance.miss_cost is None else instance.cost_unit
    return Sizing(instance.cost == "bytes", sized, target, answers, total, commonest, unit)


def _answer(
    name: str, sites: Sequence[Site], floor: int, proven: Proven, logged: Sequence[Logged | None], pool: Executor
) -> Answer:
    def today(policy: str) -> Traffic:
        return together(site.missed(policy, site.capacity) for site in sites)

    measure = sites[0].measure
    missed = dict(zip(POLICIES, pool.map(today, POLICIES), strict=True))
    best = min(missed, key=lambda policy: (missed[policy].cost(measure), policy != "lru"))
    proven = proven.tightened(Proven(floor, missed[best].cost(measure)))
    if proven.feasible < proven.bound:
        raise BoundBeaten(
            f"{name}: {proven.feasible} is reached, below the proven bound of {proven.bound}; this is a bug in cachegap"
        )
    answer = Answer(
        name=name,
        capacity=sum(site.capacity for site in sites),
        asked=together(site.asked for site in sites),
        first_requests=together(site.first_requests for site in sites),
        missed=missed,
        best=best,
        bound=proven.bound,
        feasible=proven.feasible,
        recorded=_all_together(logged),
        today=_policy_today(sites, logged),
        expiring=any(site.expiring for site in sites),
        least=floor,
    )
    if answer.today is None:
        return answer
    causes, changes = _causes(sites, floor, proven, missed[answer.today]), _changes(sites, answer.today, pool)
    return _against_lru(replace(answer, causes=causes, changes=changes), sites, pool)


def _against_lru(answer: Answer, sites: Sequence[Site], pool: Executor) -> Answer:
    curve, cost = lru_curve(sites, pool), answer.missed[answer.best].cost(sites[0].measure)
    equal = curve.first_within(cost, curve.today)
    steady = None if equal is None else curve.always_within(cost, equal)
    limit = None if equal is None else curve.first_within(answer.bound, equal)
    marks = [curve.today, equal, steady and max(equal or 0, steady - 1), steady, limit]
    scales = curve.scales_to_show([mark for mark in marks if mark is not None])
    runs = [run for scale in scales for run in zip(sites, curve.capacities(scale), strict=True)]
    lru = list(pool.map(lambda run: run[0].missed("lru", run[1]), runs))

    def capacity(scale: int | None) -> int | None:
        return None if scale is None else sum(curve.capacities(scale))

    return replace(
        answer,
        lru_equal=capacity(equal),
        lru_steady=capacity(steady),
        lru_limit=capacity(limit),
        lru_curve=[
            (sum(curve.capacities(scale)), together(lru[at * len(sites) : (at + 1) * len(sites)]))
            for at, scale in enumerate(scales)
        ],
    )


def _policy_today(sites: Sequence[Site], logged: Sequence[Logged | None]) -> str | None:
    """LRU, unless the log disagrees with it: then the nearest policy that agrees, if any does.

    Differences add up site by site, so that too many misses at one cannot hide too few at another.
    """

    def distance(policy: str, measure: Measure) -> float:
        each = [(site, own) for site, own in zip(sites, logged, strict=True) if own]
        off = sum(off_the_log(site.missed(policy, site.capacity), site.asked, own, measure) for site, own in each)
        return share(off, sum(site.asked.cost(measure) for site in sites))

    required: set[Measure] = {"requests", sites[0].measure}
    off = {policy: ([distance(policy, one) for one in required], [distance(policy, "bytes")]) for policy in POLICIES}
    agreeing = [policy for policy in POLICIES if policy_agrees(policy, *off[policy])]
    return min(agreeing, key=lambda policy: (policy != USUAL, max(map(max, off[policy]))), default=None)


def _recorded(recorded: Recorded | None, cache: int, unit: float) -> Logged | None:
    if recorded is None or not recorded.requests[cache]:
        return None
    requests, misses, size, missed_bytes, cost, missed_cost = (column[cache] for column in recorded)
    known = Traffic(round(requests), round(size), round(cost / unit))
    return known, Traffic(round(misses), round(missed_bytes), round(missed_cost / unit))


def _all_together(logged: Sequence[Logged | None]) -> Logged | None:
    known = [own for own in logged if own]
    return (together(asked for asked, _ in known), together(missed for _, missed in known)) if known else None


def _causes(sites: Sequence[Site], floor: int, proven: Proven, missed: Traffic) -> Causes:
    """Each part is what one more limit adds to the optimum, so none is negative."""
    measure = sites[0].measure
    first = sum(site.first_requests.cost(measure) for site in sites)
    uncacheable = sum(site.uncacheable.cost(measure) for site in sites)
    return Causes(
        first=first,
        uncacheable=uncacheable,
        expired=floor - first - uncacheable,
        room=proven.bound - floor,
        unsettled=proven.feasible - proven.bound,
        policy=missed.cost(measure) - proven.feasible,
    )


def _changes(sites: Sequence[Site], policy: str, pool: Executor) -> list[Change]:
    def with_longer(factor: int | None) -> Traffic:
        return together(pool.map(lambda site: site.replay(site.longer[factor], policy, site.capacity), sites))

    more_disk = together(pool.map(lambda site: site.missed(policy, MORE_DISK * site.capacity), sites))
    factors = sites[0].longer if any(site.expiring for site in sites) else {}
    return [
        Change("disk", MORE_DISK, more_disk),
        Change("disk", None, together(site.unlimited for site in sites)),
        *(Change("ttl", factor, with_longer(factor)) for factor in factors),
    ]
