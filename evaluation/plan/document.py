"""A plan as it is shown and written: its answer, its report, and the tables to act on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from ...formulations.data.units import counted, show_bytes, show_duration
from ...formulations.errors import InputError
from ...formulations.placement import PLACEMENT
from .. import environment
from ..render.blocks import DOCUMENTS, Block, Chart, Document, Links, Section, Table, Text, how_it_was_made
from ..render.output import Output
from ..study.store import INDEX, Folder
from ..style import Style
from ..views.axes import in_percent
from ..views.palette import MUTED, Palette
from ..views.statistics import Range, paired_record
from ..views.wording import duration, share, span
from .backtest import Outcome, mean
from .past import Past
from .planning import Change, Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAN, CURRENT, HINDSIGHT = "this plan", "keeping the current contents", "hindsight optimum"
JSON_FORMAT = 1
TABLES = ("plan.csv", "changes.csv", "backtest.csv")
MOST_SITES = 500
EMPHASIS: dict[str, dict[str, Any]] = {
    PLAN: {"linewidth": 2.2, "zorder": 3},
    HINDSIGHT: {"color": MUTED},
}


def for_the_terminal(plan: Plan) -> list[Block]:
    return [Section(_title(plan), _answer(plan))]


def as_json(plan: Plan) -> dict[str, Any]:
    past, tested = plan.past, plan.backtest
    fields = ("hit_ratio", "delay", "uncached_delay", "objective")
    return {
        "format": JSON_FORMAT,
        "start": past.names[-1],
        "forecast": tested.method.describe(past.unit, len(plan.contents)),
        "chosen_on": [past.names[period] for period in tested.chosen_on],
        "reported": [past.names[period] for period in tested.reported],
        "backtest": {
            name: {field: mean(outcomes, field) for field in fields} for name, outcomes in _strategies(plan).items()
        },
        "objective": plan.objective,
        "bound": plan.bound,
        "gap": plan.gap,
        "plan": list(plan.stored()),
        "changes": [change._asdict() for change in plan.changes()],
    }


def check_folder(folder: Path, inputs: list[Path]) -> None:
    names = (*TABLES, *DOCUMENTS, "report.html", "figures")
    Folder(folder).check_writable(names)
    if (folder / INDEX).exists():
        raise InputError(f"{folder} holds a comparison, whose report would be overwritten; choose another --out")
    Folder(folder).refuse_to_overwrite(inputs, names)


def write_plan(plan: Plan, folder: str | Path, *, command: str = "", on_wait: Callable[[str], None] = print) -> Path:
    """Write plan.csv, changes.csv, backtest.csv and the report, and return the report's path."""
    from .site_map import map_charts

    output, past = Output(Path(folder)), plan.past
    check_folder(output.folder, list(past.paths))
    head = _answer(plan)
    blocks = [
        *head,
        Links([(name, name) for name in (*TABLES, *DOCUMENTS)]),
        Section("Map", map_charts(plan)),
        Section("Backtest", [*_over_time(plan), _methods(plan)] if plan.backtest.reported else []),
        Section("Sites", [_sites(plan)]),
    ]
    with Folder(folder).locked(on_wait):
        output.csv("plan.csv", ("cache", "item"), plan.stored())
        output.csv("changes.csv", Change._fields, plan.changes())
        outcomes = ((name, one) for name, outcomes in _strategies(plan).items() for one in outcomes)
        rows = ((name, past.names[one.period], *one[1:]) for name, one in outcomes)
        output.csv("backtest.csv", ("strategy", *Outcome._fields), rows)
        footer = how_it_was_made(command, past.notes, environment.versions(), environment.hardware())
        return output.finish(Document(_title(plan), blocks, head, footer), Style())


def _answer(plan: Plan) -> list[Block]:
    blocks: list[Block] = [Text(headline(plan), "answer")]
    if plan.past.network.limited and plan.current is None and plan.backtest.reported:
        empty = (
            "Without --current the sites start empty, and --max-fetch fills them only in part. The backtest had "
            f"earlier {plan.past.unit}s to fill them, so expect less at first."
        )
        blocks.append(Text(empty, "caveat"))
    blocks += [_comparison(plan)] if plan.backtest.reported else []
    return [*blocks, *map(Text, _details(plan))]


def _title(plan: Plan) -> str:
    past = plan.past
    length = show_duration(past.length) if past.length and past.unit == "period" else past.unit
    return f"What to store for the next {length}, from {past.names[-1]}"


def headline(plan: Plan) -> str:
    past, tested = plan.past, plan.backtest
    if not tested.reported:
        advice = "give a longer log or a shorter --next" if past.length else "give times, or more slots"
        return f"The past is a single {past.unit}, so there is no backtest and no predicted hit ratio; {advice}."
    own, name = tested.plan, max(tested.rivals, key=lambda name: mean(tested.rivals[name], "objective"))
    delay = f", at a mean delay of {duration(mean(own, 'delay'))}" if past.sized else ""
    return (
        f"Backtested on the last {counted(len(own), past.unit)}, this way of planning hit "
        f"{share(mean(own, 'hit_ratio'))} of the requests{delay}, and saved {share(_delay_saved(own))} of the delay. "
        f"The best alternative ({name}) hit {share(mean(tested.rivals[name], 'hit_ratio'))}."
    )


def _comparison(plan: Plan) -> Table:
    past, tested = plan.past, plan.backtest
    weights, cost = past.network.instance.weights, past.network.instance.fetch_cost
    hits_only = not weights.delay[0] and not cost and weights.hit[0] > 0

    def ends(outcomes: Sequence[Outcome]) -> Range:
        low = mean(outcomes, "objective")
        return Range(low, low if outcomes[0].bound is None else max(low, mean(outcomes, "bound")))

    def row(name: str, outcomes: Sequence[Outcome]) -> dict[str, str]:
        cells = {
            "strategy": f"{name} (no prediction)" if name in (CURRENT, HINDSIGHT) else name,
            "hit ratio": share(mean(outcomes, "hit_ratio")),
        }
        if hits_only:
            cells["hit ratio"] = span(Range(*(np.array(ends(outcomes)) / weights.hit[0]).clip(max=1)))
        if past.sized:
            cells["mean delay"] = duration(mean(outcomes, "delay"))
        cells["delay saved"] = share(_delay_saved(outcomes))
        if not hits_only:
            cells["objective"] = " to ".join(dict.fromkeys(f"{end:.4f}" for end in ends(outcomes)))
        cells[f"fetched each {past.unit}"] = _amount(past, fmean(outcome.fetched for outcome in outcomes))
        pairs = ((own.objective, other.objective) for own, other in zip(tested.plan, outcomes, strict=True))
        record = "–".join(map(str, paired_record(PLACEMENT, pairs)))
        return cells | {"plan's wins–ties–losses": record if name in tested.rivals else ""}

    rows = [row(name, outcomes) for name, outcomes in _strategies(plan).items()]

    caption = [f"{_periods(past, tested.reported)}, each decided from the {past.unit}s before it."]
    if past.network.limited:
        caption.append("All keep to the same download limit.")
    caption += [f"Hindsight knew each {past.unit}'s requests, and no plan can expect its figures."]
    if plan.current:
        caption.append(f"The current contents may have been chosen after these {past.unit}s were seen.")
    return Table(list(rows[0]), [list(cells.values()) for cells in rows], " ".join(caption))


def _strategies(plan: Plan) -> dict[str, list[Outcome]]:
    tested = plan.backtest
    found = {PLAN: tested.plan, **tested.rivals, CURRENT: tested.current, HINDSIGHT: tested.hindsight}
    return {name: outcomes for name, outcomes in found.items() if outcomes}


def _details(plan: Plan) -> list[str]:
    past, tested, changes = plan.past, plan.backtest, plan.changes()
    method = tested.method.describe(past.unit, past.network.instance.caches)
    why = f"the best of {len(tested.tried)} on {_periods(past, tested.chosen_on)}" if tested.tried else ""
    added = sum(change.action == "add" for change in changes)
    each = f", at most {_amount(past, plan.fetched.max())} at a site" if len(plan.contents) > 1 else ""
    lines = [
        f"Forecast: {method}; {why or 'the past is too short to choose one'}.",
        f"Plan: store {counted(len(plan.contents.item) + len(plan.staying), 'item')} at "
        f"{counted(len(plan.contents), 'site')}. Add {added:,} and evict {len(changes) - added:,}; "
        f"download {_amount(past, plan.fetched.sum())}{each}.",
        f"Proof: {_proof(plan)}",
    ]
    if (usable := past.network.usable_stations).max() > 1:
        spread = f" ({usable.min()} to {usable.max()})" if np.ptp(usable) else ""
        several = f"{(usable > 1).mean():.0%} have several"
        lines.append(f"A user has {usable.mean():.3g} usable stations on average{spread}; {several}.")
    return lines


def _delay_saved(outcomes: Sequence[Outcome]) -> float:
    return round(1 - mean(outcomes, "delay") / mean(outcomes, "uncached_delay"), 12) + 0.0


def _amount(past: Past, total: float) -> str:
    if past.sized:
        return show_bytes(total)
    return f"{total:,.1f} items" if total % 1 else counted(round(total), "item")


def _periods(past: Past, some: range) -> str:
    ends = " to ".join(dict.fromkeys((past.names[some[0]], past.names[some[-1]])))
    return f"{counted(len(some), past.unit)}, {ends}"


def _proof(plan: Plan) -> str:
    within = " within the download limit" if plan.past.network.limited else ""
    if plan.gap == 0:
        return f"on that forecast, no placement{within} is better."
    bound = f"its objective is {plan.objective:.6g}, and no placement{within} passes {plan.bound:.6g}"
    return f"on that forecast {bound}" + ("." if plan.gap is None else f": a gap of at most {share(plan.gap)}.")


def _over_time(plan: Plan) -> list[Chart]:
    past, tested, reported = plan.past, _strategies(plan), plan.backtest.reported
    palette = Palette([tested])

    def chart(name: str, value: Callable[[Outcome], float]) -> Chart:
        def draw(axes: "Axes") -> None:
            for strategy, outcomes in tested.items():
                online = strategy not in (CURRENT, HINDSIGHT)
                style: dict[str, Any] = palette.line(strategy, online=online) | {"markersize": 3}
                style |= EMPHASIS.get(strategy, {})
                axes.plot(reported, list(map(value, outcomes)), **style)
            ticks = sorted({reported[0], reported[len(reported) // 2], reported[-1]})
            axes.set_xticks(ticks, [past.names[tick].removesuffix(":00 UTC") for tick in ticks])
            axes.set_ylim(bottom=0)
            axes.set_ylabel(name)
            in_percent(axes.yaxis)

        return Chart(f"backtest: {name}", f"The {name} in each {past.unit}. Dashed lines are no prediction.", draw, 2.6)

    return [chart("hit ratio", lambda one: one.hit_ratio), chart("delay saved", lambda one: _delay_saved([one]))]


def _methods(plan: Plan) -> Section:
    past, tested = plan.past, plan.backtest
    if not tested.tried:
        return Section("", [])
    ranked = sorted(tested.tried.items(), key=lambda pair: (-pair[1], pair[0] != tested.method))
    rows = [[f"{value:.4f}", method.describe(past.unit, len(plan.contents))] for method, value in ranked]
    caption = f"On {_periods(past, tested.chosen_on)}. The first is used; these figures chose it, so they flatter it."
    return Section("The forecasts that were tried", [Table(["objective", "forecast"], rows, caption, [1])], folded=True)


def _sites(plan: Plan) -> Block:
    past, network, size = plan.past, plan.past.network, plan.forecast.size
    stored = np.diff(plan.contents.start)
    used = np.bincount(plan.contents.cache, size[plan.contents.item], len(stored))
    for one in plan.staying:
        stored[one.cache] += 1
        used[one.cache] += one.size
    amounts = {"capacity": network.instance.capacity, "stores": used, "downloads": plan.fetched}
    amounts |= {"may download": network.fetch_limit} if network.limited else {}
    columns = {"site": [past.label("caches", site) for site in range(len(stored))][:MOST_SITES]}
    columns |= {"items": [f"{count:,}" for count in stored]} if past.sized else {}
    columns |= {name: [_amount(past, one) for one in values[:MOST_SITES]] for name, values in amounts.items()}
    if plan.backtest.reported:
        columns["backtested hit ratio"] = list(map(share, plan.site_hit_ratios[:MOST_SITES]))
    caption = f"The first {MOST_SITES} of {len(stored):,} sites; plan.csv has all." if len(stored) > MOST_SITES else ""
    table = Table(list(columns), list(zip(*columns.values(), strict=False)), caption)
    return table if len(stored) <= 20 else Section(f"All {len(stored):,} sites", [table], folded=True)
