"""A comparison as blocks: its answers, the short form that the terminal shows, and the chapters of its report."""

import re
from collections.abc import Collection

from .. import registry
from ..registry import BEST_FIXED
from ..render.blocks import Block, Section, Text
from ..results import Comparison
from .answer import answer
from .base import ProblemViews
from .charts import Palette
from .gap_charts import curve_blocks, gap_charts
from .metric_blocks import MetricBlocks
from .online import online_table, regret_chart
from .plans import PlanFiles, plan_blocks
from .problems import views_of
from .ranking import MOST_ROWS, by_point, messages, paired_differences, ranking, short_ranking
from .renaming import stored
from .standings import Group, split
from .sweeps import curve_name
from .writes import write_chart

# With more sources of one problem than this, only those with a sweep get a chapter of their own.
MOST_CHAPTERS = 6
DEFINITIONS = (
    "Gap: the distance from the optimum, as a share of it. Until the optimum is proven, the gap is a range: from the "
    "distance to the best known solution, to the distance to the proven bound.",
    "Captured: the share that a solver gets of the attainable gain over caching nothing.",
    "Baseline: the best built-in heuristic that is not learned. A solver that does not know the future is paired "
    "with the best that does not either. --against NAME pairs all with that solver.",
)
TERMS = Section("What the terms mean", list(map(Text, DEFINITIONS)), folded=True)
ONLINE = "Among online solvers"


class ComparisonViews:
    """The comparison's results bear the names that are shown."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        # An option of a variant may turn its direction, and such runs are not ranked together.
        problems = split(comparison.results, lambda result: (result.problem, result.maximise))
        self._problems = [Group(results, comparison.against) for results in problems.values()]
        self.palette = _palette(self._problems)
        self.by_base = {base: views_of(base)(self.palette) for base in {run.base for run in comparison.results}}

    def answers(self) -> list[Text]:
        lines = []
        for group in self._problems:
            lines.append(answer(group))
            for source, results in split(group.results, lambda result: result.source).items():
                if conclusion := self.by_base[group.base].conclusion(results):
                    lines.append(f"{source}: {conclusion}")
        return [Text(line, "answer") for line in lines]

    def in_short(self, named: Collection[str | None]) -> list[Block]:
        """One table for each problem, and what went wrong. It reads no instance, since none may have been kept.

        To have `named` a solver that online ones are measured against is to ask for their table too.
        """
        blocks: list[Block] = []
        for group in self._problems:
            views, aim = self.by_base[group.base], f"{'higher' if group.maximise else 'lower'} is better"
            if len(group.points) > 1:
                name, table = group.name, by_point(group, self.palette, views.ratio(group))
            else:
                name, table = group.title, short_ranking(group, self.palette, views.columns(group), intervals=False)
            title = f"{name} ({group.problem}, {aim})"
            blocks += [Section(title, [table, *messages(group)]), self._against(group, with_record=True)]
            if BEST_FIXED in named or views.online_reference in named:
                blocks.append(Section(ONLINE, online_table(group, self.palette)))
        return blocks

    def chapters(self, plans: PlanFiles) -> tuple[list[Block], list[Block]]:
        """The blocks of the summary, and the chapters."""
        summary: list[Block] = []
        chapters: list[Block] = []
        for overall in self._problems:
            sources = _own_chapters(overall)
            for group in (overall, *sources):
                opening: list[Block] = [] if group is overall else [Text(answer(group))]
                is_overview = group is overall and bool(sources)
                tables, details = self._overview(group) if is_overview else self._in_full(group, plans)
                title = group.name if group.problem in group.name else f"{group.name} ({group.problem})"
                summary += [*opening, *tables]
                chapters.append(Section(title, [*opening, *details]))
        return summary, chapters

    def _overview(self, group: Group) -> tuple[list[Block], list[Block]]:
        """Of sources that have chapters of their own: the tables for the summary, and all blocks."""
        tables: list[Block] = [ranking(group, self.palette), self._against(group, with_record=False)]
        if not group.sweep:
            tables.append(self._by_point(group))
        return tables, [*tables, Section("Gaps", gap_charts(group, self.palette))]

    def _in_full(self, group: Group, plans: PlanFiles) -> tuple[list[Block], list[Block]]:
        """The tables for the summary, and all blocks. A log that contradicts the replays gets no metrics or charts."""
        views, palette = self.by_base[group.base], self.palette
        tables: list[Block] = [
            ranking(group, palette),
            self._by_point(group),
            self._against(group, with_record=False),
            Section(ONLINE, [*online_table(group, palette), *regret_chart(group, views)]),
        ]
        went_wrong = any(run.status in ("failed", "infeasible") for run in group.results)
        # What is said of a log stands beside the answer, but only for one of its windows.
        said = messages(group, of_logs=len(group.cases) > len(group.points))
        failures = Section("Failures and other messages", said, folded=not went_wrong)
        blocks = [tables[0], failures, *tables[1:], self._at_each_point(group)]
        is_one_source = len(group.sources) == 1 and bool(group.solved)
        if not group.is_contradicted:
            metrics = MetricBlocks(group, views)
            by_metric = metrics.tables()
            tables += by_metric
            if len(group.points) > 1:
                by_metric = [Section("The metrics at each point", by_metric, folded=True)]
            title = "Along the sweep" if group.sweep or group.solver_sweep else "Metrics"
            blocks.append(Section(title, [*(metrics.charts() if is_one_source else []), *by_metric]))
            blocks.append(Section("Gaps", gap_charts(group, palette)))
            if is_one_source:
                blocks += _explanations(group, views)
        return tables, [*blocks, Section("The plans", plan_blocks(group, views, plans))]

    def _by_point(self, group: Group) -> Section:
        several = len(group.points) > 1
        tables = [by_point(group, self.palette, self.by_base[group.base].ratio(group))] if several else []
        return Section("At each point" if group.sweep else "At each source", tables)

    def _against(self, group: Group, *, with_record: bool) -> Section:
        return Section(f"Against {group.against}", paired_differences(group, self.palette, with_record=with_record))

    def _at_each_point(self, group: Group) -> Section:
        """What the tables that pool the points leave out."""
        points: list[Block] = []
        for point in group.points[:MOST_ROWS] if len(group.points) > 1 else ():
            table = short_ranking(point, self.palette, self.by_base[group.base].columns(point), intervals=True)
            points.append(Section(point.title, [table, *paired_differences(point, self.palette, with_record=True)]))
        return Section(f"The ranking at each {'point' if group.sweep else 'source'}", points, folded=True)


def _own_chapters(overall: Group) -> list[Group]:
    sources = split(overall.results, lambda result: result.source)
    detailed = len(sources) > 1 and (len(sources) <= MOST_CHAPTERS or overall.sweep or overall.solver_sweep)
    return [Group(results, overall.against) for results in sources.values() if detailed]


def _explanations(group: Group, views: ProblemViews) -> list[Block]:
    explaining = ProblemViews(views.palette) if group.is_variant else views
    causes = explaining.causes(group)
    causes[1:1] = views.shares(group)
    return [
        Section("Where the gap comes from", sorted(causes, key=lambda block: isinstance(block, Text))),
        Section("Writes", write_chart(group, views.palette) if group.base in registry.TRACES else []),
        Section("Learning and adaptation", curve_blocks(group, views.palette) + explaining.adaptation(group)),
    ]


def _palette(problems: list[Group]) -> Palette:
    """The clearest colours go to the user's own solvers. The order depends neither on who wins nor on shown names."""
    order = {name: at for at, name in enumerate(registry.NAMES)}
    together, shown = [], dict[str, str]()
    for group in problems:
        runs = list({run.solver: run for run in map(stored, group.results)}.values())
        curves = [{curve_name(run, option) for run in runs} for option in group.solver_sweep]
        for names in (*curves, {run.solver for run in runs}):
            ordered = sorted(names, key=lambda name: (order.get(name.partition(":")[0], -1), _by_number(name)))
            together.append(list(map(group.style.name_of, ordered)))
        shown |= {group.style.name_of(run.solver): run.solver for run in runs}
    return Palette(together, shown)


def _by_number(name: str) -> list[str | float]:
    """Sorts `restarts=4` before `restarts=16`."""
    return [float(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]
