"""Numbers as a report shows them."""

import math

from ...formulations.workloads.remarks import counted
from ..shares import UNDEFINED, between, percent
from ..statistics import Estimate, Range
from .blocks import Cell
from .standings import Group


def share(value: float) -> str:
    return UNDEFINED if math.isnan(value) else percent(value)


def span(value: Range) -> str:
    return between(share(value.low), share(value.high))


def bracket(interval: Range) -> str:
    return f"[{share(interval.low).removesuffix('%')}, {share(interval.high)}]"


def estimated(value: Estimate) -> Cell:
    return Cell(span(value.mean), bracket(value.interval) if value.interval else "")


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
    return f"{1000 * seconds:.3g} ms"


def scope(group: Group) -> str:
    """What a mean is taken over, as in "10 seeds and 3 values of capacity"."""
    parts = [counted(group.samples, group.sample)] * (group.samples > 1)
    parts += [counted(len(group.sources), "scenario")] * (group.sample == "seed" and len(group.sources) > 1)
    parts += [f"{len(values)} values of {key}" for key, values in group.sweep.items()]
    return " and ".join(parts)


def mean_note(group: Group) -> str:
    return f" Means over {scope(group)}." if len(group.cases) > 1 else ""


def examined_note(group: Group) -> str:
    count, total = len(group.examined), len(group.cases)
    return f" Means over {count} of the {total:,} instances." if count < total else mean_note(group)
