"""What can be plotted and tabulated, and the check of the metrics and names that a user chose."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ...formulations.errors import InputError, unknown
from ..results import Comparison, Number, Result
from ..style import spellings
from . import online
from .charts import Unit
from .problems import VIEWS
from .renaming import clash
from .standings import Group, captured_of, gap_of, split
from .statistics import Range
from .wording import Quantity, amount, duration, field, share

Reader = Callable[[Mapping[str, Number]], float | None]
SHOW: dict[Unit, Callable[[float], str]] = {"share": share, "seconds": duration, "number": amount}
# Of the built-in scorers. A new problem may use the same names for other units.
SHARES = (
    *("hit_ratio", "byte_hit_ratio", "miss_ratio", "byte_miss_ratio", "origin_ratio", "origin_byte_ratio"),
    *("held_twice", "redundancy", "delay_efficiency", "refill", "service_quality", "satisfaction"),
    *("local_share", "neighbour_share", "cloud_share", "substitute_share"),
)
UNITS: dict[str, Unit] = {"mean_delay": "seconds", **dict.fromkeys(SHARES, "share")}
# A ratio of misses, and the name of what it leaves.
COMPLEMENTS = {"miss_ratio": "hit_ratio", "cloud_share": "hit_ratio", "byte_miss_ratio": "byte_hit_ratio"}


class Metric(NamedTuple):
    """`read` takes it from a solution's metrics, if it is one of them. Of a range, curves follow the end `plotted`."""

    name: str
    quantity: Quantity
    unit: Unit
    read: Reader | None = None
    plotted: Literal["low", "high"] = "low"

    def point(self, run: Result) -> Range:
        return Range(*[getattr(self.quantity.value(run), self.plotted)] * 2)

    def headed(self, heading: str) -> "Metric":
        return self._replace(quantity=self.quantity._replace(heading=heading))


def metrics_of(group: Group) -> dict[str, Metric]:
    """All that some run has, by name. A metric that has the name of a field is `metrics.NAME`, as in results.csv."""
    found = {
        "objective": Metric("objective", Quantity("objective", field("objective"), amount), "number"),
        "gap": Metric("gap", Quantity("gap", gap_of, share), "share", plotted="high"),
        "captured": Metric("captured", Quantity("captured", captured_of, share), "share"),
        "seconds": Metric("seconds", Quantity("time", field("seconds"), duration), "seconds"),
    }
    for name, quantity in online.quantities(group).items():
        found[name] = Metric(name, quantity, "share" if quantity.show is share else "number")
    built_in = group.base in VIEWS
    readers: dict[str, Reader] = {}
    for name in dict.fromkeys(name for run in group.results for name in run.metrics):
        readers.setdefault(f"metrics.{name}" if name in found else name, _reader(name))
        if built_in and name in COMPLEMENTS:
            readers.setdefault(COMPLEMENTS[name], _reader(name, complement=True))
    for name, read in readers.items():
        found[name] = _scored(name, read, UNITS.get(name, "number") if built_in else "number")
    return found


def _reader(name: str, *, complement: bool = False) -> Reader:
    return lambda metrics: None if name not in metrics else 1 - metrics[name] if complement else metrics[name]


def _scored(name: str, read: Reader, unit: Unit) -> Metric:
    def value(run: Result) -> Range:
        return Range.between(read(run.metrics), read(run.metrics))

    return Metric(name, Quantity(name.removeprefix("metrics.").replace("_", " "), value, SHOW[unit]), unit, read)


def check_style(comparison: Comparison, names: Iterable[str], metrics: Iterable[str]) -> None:
    """Refuse those of `names` and `metrics` that no result has, and names that would merge two rows."""
    known = _metric_names(comparison.results)
    for metric in metrics:
        if metric not in known:
            raise unknown("metric", metric, known)
    known = known_names(comparison.results)
    for name in names:
        if name not in known:
            raise unknown("name", name, known)
    if merged := clash(comparison):
        raise InputError(merged)


def known_names(results: Sequence[Result]) -> set[str]:
    names = {name for solver in {run.solver for run in results} for name, _ in spellings(solver)}
    names |= {name for run in results for name in (run.source, *run.sweep, *run.solver_sweep)}
    return names | _metric_names(results)


def _metric_names(results: Sequence[Result]) -> set[str]:
    return {name for runs in split(results, lambda run: run.problem).values() for name in metrics_of(Group(runs))}
