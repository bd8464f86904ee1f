"""Edges or parents? What a sweep over the split of one budget says."""

from collections.abc import Sequence
from statistics import fmean

from ...formulations.workloads.fields import fraction
from ..results import Result
from ..shares import percent
from ..summary.renaming import stored
from ..summary.standings import Group, split

SPLIT = "parent_share"


def best_split(results: Sequence[Result]) -> str:
    """Nothing, unless the split is all that is swept."""
    if any(stored(result).sweep.keys() != {SPLIT} for result in results):
        return ""
    points = {value: Group(runs) for value, runs in split(results, lambda run: stored(run).sweep[SPLIT]).items()}
    return " ".join(filter(None, (_for_policies(points), _for_the_optimum(points)))) if len(points) > 1 else ""


def _for_policies(points: dict[str, Group]) -> str:
    replays = [
        (standing, value)
        for value, point in points.items()
        for standing in point.solved
        if standing.online and len(standing.solved) == len(standing.runs)
    ]
    if not replays:
        return ""
    best, value = min(replays, key=lambda replay: replay[0].objective or 0)
    origin, edges = (percent(best.mean_metric(name)) for name in ("origin_ratio", "miss_ratio"))
    return (
        f"Of the online policies, {best.solver} costs least, with {float(100 * fraction(value)):g}% of the bytes in "
        f"parents. The edges then miss {edges} of the requests, and {origin} reach the origin."
    )


def _for_the_optimum(points: dict[str, Group]) -> str:
    firsts = {value: [runs[0] for runs in point.cases.values()] for value, point in points.items()}
    if any(None in (run.bound, run.best_known) for runs in firsts.values() for run in runs):
        return ""
    least = min(fmean(run.best_known or 0 for run in runs) for runs in firsts.values())
    possible = [value for value, runs in firsts.items() if fmean(run.bound or 0 for run in runs) <= least]
    return f"Of these splits, the optimum is proven to be lowest at {' or '.join(possible)}."
