"""What is shown of one problem, beyond rankings and gaps. This is the default, which needs only results."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ...formulations.data.arrays import Floats, Ints
from ..render.blocks import Block
from ..results import Result
from .palette import Palette
from .ranking import Column, by_solver
from .standings import Group, Standing
from .wording import mean_note, number

MOST_METRICS = 4
Fact = TypeVar("Fact")


class Linear(NamedTuple):
    """A metric that is `offset + objective / unit`."""

    unit: float
    offset: float = 0

    def of(self, objective: float) -> float:
        return self.offset + objective / self.unit


def per_instance(read: Callable[[Any], Fact]) -> Callable[[Result], Fact]:
    """Gives what `read` finds in a run's instance. Each instance is loaded once, and is not kept."""
    known: dict[str, Fact] = {}

    def of(run: Result) -> Fact:
        if run.fingerprint not in known:
            known[run.fingerprint] = read(run.load_instance())
        return known[run.fingerprint]

    return of


class ProblemViews:
    """A variant has its base's `shares`, metrics and plans. The rest explains the objective, which it changes."""

    plan_text = ""  # What the rows of a plan's file are. Without it, no plans are written.
    headings: Mapping[str, str] = {}  # For the metrics whose own names will not do.
    round = "round"  # What regret adds up over.
    online_reference = ""  # The solver that the online gap is against, where no bound is proven.

    def __init__(self, palette: Palette) -> None:
        self.palette = palette

    def columns(self, group: Group) -> dict[str, Column]:
        """Further columns of the ranking in the terminal, where no instance is at hand."""
        return {}

    def ratio(self, group: Group) -> str | None:
        """What the objective is called as a share of that with nothing cached, where people think in that share."""
        return None

    def conclusion(self, results: Sequence[Result]) -> str:
        """What the sweep of one source shows, if anything."""
        return ""

    def causes(self, group: Group) -> list[Block]:
        """Where the gap comes from."""

        def mean(standing: Standing, name: str) -> str:
            value = standing.mean_metric(name)
            return "" if math.isnan(value) else number(int(value) if value.is_integer() else value)

        names = dict.fromkeys(name for result in group.results for name in result.metrics)
        columns: dict[str, Any] = {
            group.style.names.get(name, name.replace("_", " ")): partial(mean, name=name) for name in names
        }
        return (
            [by_solver(group, self.palette, columns, f"The metrics of each solver.{mean_note(group)}")] if names else []
        )

    def shares(self, group: Group) -> list[Block]:
        """How the requests are served."""
        return []

    def losses(self, instance: Any, run: Result) -> Floats:
        """What a run loses in each round of its regret. Only a problem that has a regret is asked."""
        raise NotImplementedError

    def adaptation(self, group: Group) -> list[Block]:
        return []

    def usual_metrics(self, group: Group) -> list[str]:
        """What a sweep shows unless the user chooses."""
        gap = ["gap"] if any(run.gap for run in group.results) else []
        own = self.own_metrics(group)
        if own and not group.is_variant:
            return own + gap
        solved = [run.metrics for run in group.results if run.objective is not None]
        scored = [name for name in solved[0] if all(name in metrics for metrics in solved)]
        return list(dict.fromkeys(["objective", *(own or scored[:MOST_METRICS]), *gap]))

    def own_metrics(self, group: Group) -> list[str]:
        """Those that papers on this problem plot."""
        return []

    def linear(self, run: Result, metric: str) -> Linear | None:
        """The metric as a function of the objective, if that holds for every solution of this run's instance."""
        return None

    def floor(self, group: Group, metric: str) -> tuple[str, Callable[[Result], float]] | None:
        """The label and value of a further line along a sweep, which all runs on an instance share."""
        return None

    def remark(self, group: Group, metric: str) -> str:
        """For the caption of a metric's chart along a sweep."""
        return ""

    def plan(self, instance: Any, solution: Any) -> dict[str, Ints]:
        """The columns of a plan's file, `cache` and `item` among them."""
        raise NotImplementedError

    def preview(self, run: Result) -> list[Block]:
        return []
