"""The parts of a report that are the hierarchy's own."""

import numpy as np

from ...formulations.data.arrays import Ints
from ...formulations.hierarchy.instance import ORIGIN, HierarchyInstance
from ...formulations.hierarchy.solution import HierarchySolution
from ..delivery.stays import stays
from ..report.blocks import Block
from ..report.causes import bars
from ..report.palette import Palette
from ..report.parts import Linear, Parts
from ..report.ranking import by_solver, metric_shares
from ..report.sweeps import Slice
from ..results import Result
from ..summary.standings import Group
from ..summary.wording import mean_note
from .split import SPLIT, best_split

RATIOS = {
    "miss_ratio": "edge miss ratio",
    "byte_miss_ratio": "edge byte miss ratio",
    "origin_ratio": "requests to the origin",
    "origin_byte_ratio": "bytes from the origin",
    "held_twice": "held twice",
}
ORIGIN_RATIOS = {False: "origin_ratio", True: "origin_byte_ratio"}


class HierarchyParts(Parts):
    plan_text = "each stay of an item in a cache, from the first to the last request at which it is held"
    headings = RATIOS | {"hit_ratio": "edge hit ratio", "byte_hit_ratio": "edge byte hit ratio"}

    def __init__(self, palette: Palette) -> None:
        super().__init__(palette)
        self._known: dict[str, tuple[bool, bool]] = {}

    def causes(self, group: Group) -> list[Block]:
        caption = "Held twice is the share of the bytes at the edges that their parent holds at the same time."
        return [by_solver(group, self.palette, metric_shares(**RATIOS), caption + mean_note(group))]

    def shares(self, group: Group) -> list[Block]:
        ratios = [[one.mean_metric("miss_ratio"), one.mean_metric("origin_ratio")] for one in group.solved]
        missed, origin = np.transpose(ratios)
        parts = {"edge": list(1 - missed), "parent": list(missed - origin), "origin": list(origin)}
        caption = f"Where the requests are served.{mean_note(group)}"
        return [bars("requests by level", caption, "share of the requests", group.solved, parts)]

    def own_metrics(self, group: Group) -> list[str]:
        terms = {self._terms(runs[0]) for runs in group.cases.values()}
        traffic = ORIGIN_RATIOS[all(in_bytes for in_bytes, _ in terms)]
        is_the_objective = len(terms) == 1 and all(only_origin for _, only_origin in terms)
        return [*([] if is_the_objective else ["objective"]), traffic, "hit_ratio"]

    def linear(self, run: Result, metric: str) -> Linear | None:
        """Where only the origin's link costs anything, the objective is the origin's traffic."""
        in_bytes, only_origin = self._terms(run)
        return Linear(run.empty) if only_origin and run.empty and metric == ORIGIN_RATIOS[in_bytes] else None

    def remark(self, sweep: Slice, metric: str) -> str:
        if sweep.group.is_variant:
            return ""
        if metric != "objective" and not all(self.linear(run, metric) for run in sweep.group.results):
            usual = metric == ORIGIN_RATIOS[self._terms(sweep.group.results[0])[0]]
            return "For the optimum of the origin's traffic alone, set link_cost=[0, 1]." if usual else ""
        return best_split(sweep.group.results) if sweep.stored_key == SPLIT else ""

    def plan(self, instance: HierarchyInstance, solution: HierarchySolution) -> dict[str, Ints]:
        (cache, item), time = instance.requests.columns(), np.arange(len(instance.requests))
        parent = np.where(solution.hops > 0, instance.parent[cache], ORIGIN)
        up = parent != ORIGIN
        levels = (time, cache, item, solution.keep), (time[up], parent[up], item[up], solution.keep_parent[up])
        columns = [np.concatenate(both) for both in zip(*levels, strict=True)]
        by_time = np.argsort(columns[0], kind="stable")
        time, cache, item, keep = (column[by_time] for column in columns)
        return stays(instance, time, cache, item, keep, unit="request")

    def _terms(self, run: Result) -> tuple[bool, bool]:
        """Whether it counts bytes, and whether it counts only the origin's links, all alike."""
        if run.fingerprint not in self._known:
            instance = run.load_instance()
            assert isinstance(instance, HierarchyInstance)
            at_top = instance.parent == ORIGIN
            weights = instance.uplink[at_top]
            only_origin = bool(not instance.uplink[~at_top].any() and 0 < weights.min() == weights.max())
            self._known[run.fingerprint] = instance.cost == "bytes", only_origin
        return self._known[run.fingerprint]
