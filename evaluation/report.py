"""The report of a comparison."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..formulations.errors import InputError, unknown
from . import registry
from .advice.disk import disk_blocks
from .render.blocks import Block, Links, Section, Text
from .render.figures import Figures
from .render.html import Origin, write_page
from .render.latex import write_summaries
from .render.output import Output
from .results import ONLINE_COLUMNS, TABLE_COLUMNS, Comparison, records
from .study.store import Folder, load_results
from .style import Style, font_family
from .views.answer import answer
from .views.base import ProblemViews
from .views.gap_charts import curve_blocks, gap_charts
from .views.metric_views import MetricViews
from .views.metrics import check_style
from .views.online import online_section, pairs_section
from .views.palette import Palette
from .views.plans import plan_blocks, write_plans
from .views.problems import views_of
from .views.ranking import gaps_by, messages, ranking
from .views.renaming import renamed, stored
from .views.standings import Group, split
from .views.sweeps import curve_name
from .views.wording import warnings

TITLE = "How far from the best possible?"
# With more sources of one problem than this, only those with a sweep get a chapter of their own.
MOST_CHAPTERS = 6
DEFINITIONS = (
    "Gap: the distance from the optimum, as a share of it. Until the optimum is proven, the gap is a range: from the "
    "distance to the best known solution, to the distance to the proven bound.",
    "Captured: the share that a solver gets of the attainable gain over caching nothing.",
    "Baseline: the best built-in heuristic that is not learned. A solver that does not know the future is paired "
    "with the best that does not either. --against NAME pairs all with that solver.",
)
COLUMNS = (
    *TABLE_COLUMNS,
    *("online", "gap_to_best", "captured_of_best", "best_known", "empty", "proven", "reference", "own_bound"),
    *("training_seconds", "time_limit", "case", "source", "instance_seed", "window", "message", "base", "maximise"),
    "calibrated",
    *ONLINE_COLUMNS,
    "grouping",
)
TERMS = Section("What the terms mean", list(map(Text, DEFINITIONS)), folded=True)
DOWNLOADS = Links([(name, name) for name in ("results.csv", "summary.md", "summary.tex")])


def write_report(
    folder: str | Path,
    *,
    against: str | None = None,
    all_plans: bool = False,
    on_wait: Callable[[str], None] = print,
    style: Style | None = None,
    **choices: Any,
) -> Path:
    """Write report.html and the files beside it from a results folder, and return the page's path. No solver runs.

    `choices` change the `style`, which is by default that of the study file:

    - `metrics`: a list of the scorer's metrics, those of a solver's `budget.metrics`, `objective`, `gap`, `captured`,
      `seconds`, and yardsticks such as `regret`. Every built-in problem has `hit_ratio`.
    - `names`: from stored names to those to show. A name for `mine.py:Coop` also shows `mine.py:Coop:bonus=0` as `NAME
      (bonus=0)`. Stored results, file names and the written advice on policy or disk keep theirs. Names are never read
      as HTML, LaTeX or mathtext, so write `β` itself. Scripts such as Chinese need a font that has them, and XeLaTeX or
      LuaLaTeX.
    - `width`: inches, or text in `in`, `cm`, `mm` or TeX's `pt`.
    - `font`, `font_size`: an installed font, and points. `serif` matches Times and is always there. Prefer `.ttf`
      files, since PDF checkers may flag an embedded `.otf`.

    `against` is the solver that paired differences refer to, in place of the one that `compare` was given.

    `plans/*.csv` have the `cache`, `item` and `size` of each stored copy, with its `slot` in placement, `first_slot`
    and `last_slot` in delivery, and `first_request` and `last_request` in a hierarchy. Past 100 files or a million rows
    they need `all_plans`. In CSV, a name that a spreadsheet would run as a formula has an apostrophe in front.
    """
    load_results(folder)  # Locking would make a folder where the name is mistyped.
    if not (Path(folder) / "instances").is_dir():
        raise InputError(f"{folder}: instances/ is missing; a report needs the whole results folder")
    with Folder(folder).locked(on_wait):
        saved, output = load_results(folder), Output(Path(folder))
        if not saved.results:
            raise InputError(f"{folder}: there are no results to report")
        report = _Report(_as_shown(saved, against, style, choices))
        columns = records(saved.results, COLUMNS)
        output.csv("results.csv", list(columns), zip(*columns.values(), strict=True))
        report.write_plans(output, everything=all_plans)
        summary, blocks = report.blocks()
        write_summaries(output, summary)
        origin = Origin(saved.command, saved.versions, saved.hardware, saved.notes)
        page = write_page(output, TITLE, blocks, origin, report.style)
        output.finish()
    return page


def figures(comparison: Comparison | str | Path, **choices: Any) -> Mapping[str, Figure]:
    """The report's figures as Matplotlib objects, by the names of their PDFs. Each is drawn when it is first used.

    `comparison` is what `compare` returned, or a results folder. `choices` are those of `write_report`.
    """
    saved = comparison if isinstance(comparison, Comparison) else load_results(comparison)
    report = _Report(_as_shown(saved, None, None, choices))
    return Figures(report.blocks()[1], report.style)


def _as_shown(saved: Comparison, against: str | None, style: Style | None, choices: Mapping[str, Any]) -> Comparison:
    """A saved style may name solvers that did not run, as after Ctrl-C. Only what is given now must be known."""
    if against is not None and against not in (names := {result.solver for result in saved.results}):
        raise unknown("solver for --against", against, names)
    given = (style or Style()).changed(choices)
    comparison = replace(saved, against=against or saved.against, style=(style or saved.style).changed(choices))
    if comparison.style.font:
        font_family(comparison.style.font)
    check_style(comparison, given.names, given.metrics)
    return renamed(comparison)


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


class _Report:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self.style = comparison, comparison.style
        # An option of a variant may turn its direction, and such runs are not ranked together.
        problems = split(comparison.results, lambda r: (r.problem, r.maximise))
        self._problems = [Group(results, comparison.against) for results in problems.values()]
        self._palette = _palette(self._problems)
        self._views: dict[str, ProblemViews] = {
            base: views_of(base)(self._palette) for base in {result.base for result in comparison.results}
        }
        self._plans: dict[tuple[int, str, int], str] = {}

    def write_plans(self, output: Output, *, everything: bool) -> None:
        self._plans = write_plans(output, self._comparison, self._views, everything=everything)

    def blocks(self) -> tuple[list[Block], list[Block]]:
        """Those of the summary, and those of the page."""
        head: list[Block] = [Text(line, lead=True) for line in warnings(self._comparison)]
        if self._comparison.interrupted:
            head.append(Text("This study was interrupted, so some runs are missing. The same command resumes it."))
        if self._comparison.sizing:
            head += disk_blocks(self._comparison.sizing, self._palette, self.style)
        summary, answers, chapters = list(head), [], []
        for overall in self._problems:
            answers.append(Text(answer(overall), lead=True))
            for group in self._groups(overall):
                text, table = answer(group), ranking(group, self._palette)
                measures = self._measures(group)
                tables, charts = self._metrics(group)
                summary += [Text(text), table, *measures, *tables]
                opening = [table] if group is overall else [Text(text), table]
                title = group.name if group.problem in group.name else f"{group.name} ({group.problem})"
                chapters.append(Section(title, [*opening, *measures, *self._details(group, tables, charts)]))
        leads = [block for block in head if isinstance(block, Text)] + answers
        return summary, [
            *leads,
            TERMS,
            *(block for block in head if isinstance(block, Section)),
            *chapters,
            Section("Files", [DOWNLOADS]),
        ]

    @staticmethod
    def _groups(overall: Group) -> list[Group]:
        sources = split(overall.results, lambda result: result.source)
        detailed = len(sources) > 1 and (len(sources) <= MOST_CHAPTERS or overall.sweep or overall.solver_sweep)
        return [overall, *(Group(results, overall.against) for results in sources.values() if detailed)]

    def _measures(self, group: Group) -> list[Block]:
        """Sources that have chapters of their own show their online solvers there."""
        views = self._views[group.results[0].base]
        online = [online_section(group, self._palette, views)] if len(self._groups(group)) == 1 else []
        return [pairs_section(group, self._palette), *online]

    def _metrics(self, group: Group) -> tuple[list[Block], list[Block]]:
        """Tables and charts. They are never pooled over sources, and a log that contradicts the replays has none."""
        if len(self._groups(group)) > 1 or any(result.calibrated is False for result in group.results):
            return [], []
        views = MetricViews(group, self._palette, self._views[group.results[0].base])
        return views.tables(), views.charts() if len(group.sources) == 1 else []

    def _details(self, group: Group, tables: list[Block], charts: list[Block]) -> list[Block]:
        palette, views = self._palette, self._views[group.results[0].base]
        failures, gaps = messages(group), Section("Gaps", gap_charts(group, palette))
        if len(group.sources) > 1 or not group.solved:
            plans = plan_blocks(group, views, self._plans) if len(self._groups(group)) == 1 else []
            sources = gaps_by(group, "source", lambda result: result.source)
            return [failures, sources, Section("The metrics", tables, folded=True), gaps, Section("The plans", plans)]
        if any(result.calibrated is False for result in group.results):
            return [failures, Section("The plans", plan_blocks(group, views, self._plans))]
        explaining = ProblemViews(palette) if group.is_variant else views
        causes = explaining.causes(group)
        causes[1:1] = views.shares(group)
        if group.sweep:
            points = gaps_by(group, "point", lambda run: ", ".join(f"{key}={run.sweep[key]}" for key in group.sweep))
            tables = [points, Section("The metrics at each point", tables, folded=True)]
        return [
            failures,
            Section("Along the sweep" if group.sweep or group.solver_sweep else "Metrics", [*charts, *tables]),
            gaps,
            Section("Where the gap comes from", sorted(causes, key=lambda block: isinstance(block, Text))),
            Section("Learning and adaptation", curve_blocks(group, palette) + explaining.adaptation(group)),
            Section("The plans", plan_blocks(group, views, self._plans)),
        ]
