"""Policy or disk, at the head of a report."""

from typing import TYPE_CHECKING, Any

from ...formulations.solution import share
from ..render.blocks import Block, Chart, Section, Table, Text
from ..sizing_results import Answer, Sizing
from ..style import Style
from ..views.axes import in_percent, in_plain_numbers
from ..views.palette import MUTED, OPTIMUM, Palette
from . import changes as advice
from . import wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def disk_blocks(sizing: Sizing, palette: Palette, style: Style) -> list[Block]:
    total = sizing.total
    sentences, advised = wording.sentences(sizing, total), advice.sentences(sizing, total)
    blocks: list[Block] = [*map(Text, sentences[2:]), _policy_table(sizing, total)]
    if total.capacity and total.lru_curve:
        measures = [sizing.in_bytes, not sizing.in_bytes] if sizing.sized else [sizing.in_bytes]
        blocks += [_curve(sizing, palette, style, in_bytes) for in_bytes in measures]
    if len(sizing.sites) > 1:
        blocks += _site_blocks(sizing)
    leads = [Text(" ".join(lines), lead=True) for lines in (sentences[:2], advised) if lines]
    return [*leads, Section(advice.TITLE, _advice_tables(sizing, total)), Section(wording.title(sizing), blocks)]


def _advice_tables(sizing: Sizing, answer: Answer) -> list[Block]:
    if answer.causes is None:
        return []
    changes = "Each row changes one thing. A longer TTL leaves replies that may not be stored as they are."
    causes = "Expired is what expiry adds to the optimum with unlimited disk."
    if answer.causes.unsettled:
        causes += " The optimum is not proven exactly, so two causes are ranges: what one lacks, the other has."
    return [Table(*advice.change_rows(sizing, answer), changes), Table(*advice.cause_rows(sizing, answer), causes)]


def _site_blocks(sizing: Sizing) -> list[Block]:
    answers = [*sizing.sites, sizing.total]
    caption = "Each site's best policy. In the last row, one policy runs everywhere and all sites grow in proportion."
    blocks: list[Block] = [
        Table(*wording.site_rows(sizing, answers), f"{caption} {wording.star(sizing, answers)}", [2])
    ]
    if wording.any_meets_target(sizing):
        blocks.append(Table(*wording.target_rows(sizing, answers), "The capacity that meets the target."))
    for site in sizing.sites:
        own: list[Block] = [*map(Text, wording.sentences(sizing, site)), _policy_table(sizing, site)]
        own += [*map(Text, advice.sentences(sizing, site)), *_advice_tables(sizing, site)]
        blocks.append(Section(f"Site {site.name}", own, folded=True))
    return blocks


def _policy_table(sizing: Sizing, answer: Answer) -> Table:
    caption = f"The built-in policies at today's {wording.amount(sizing, answer.capacity)}."
    return Table(*wording.policy_rows(sizing, answer), f"{caption} The best possible knows the future.")


def _curve(sizing: Sizing, palette: Palette, style: Style, in_bytes: bool) -> Chart:
    answer, measure = sizing.total, wording.measure(in_bytes)
    asked, is_optimised = answer.asked.cost(in_bytes), in_bytes == sizing.in_bytes

    def draw(axes: "Axes") -> None:
        def level(cost: int, matched_at: int | None, **look: Any) -> None:
            end = answer.lru_curve[-1][0] if matched_at is None else matched_at
            axes.plot([1, end / answer.capacity], [share(cost, asked)] * 2, markevery=[0], zorder=3, **look)

        points = [(room / answer.capacity, share(missed.cost(in_bytes), asked)) for room, missed in answer.lru_curve]
        unmarked: dict[str, Any] = palette.line(style.name_of("lru")) | {"marker": ""}
        axes.plot(*zip(*(point for point in points if point[0]), strict=True), **unmarked)
        if answer.best != "lru":
            matched_at = answer.lru_equal if is_optimised else answer.capacity
            level(answer.missed[answer.best].cost(in_bytes), matched_at, **palette.line(style.name_of(answer.best)))
        if is_optimised:
            level(answer.bound, answer.lru_limit, color=OPTIMUM, marker="v", linestyle="--", label="proven limit")
        floor = share(answer.unlimited.cost(in_bytes), asked)
        axes.axhline(floor, color=MUTED, linestyle=":", label="unlimited disk")
        axes.set(xscale="log", xlabel=f"capacity, as a multiple of today's {wording.amount(sizing, answer.capacity)}")
        axes.set_ylabel(measure)
        low, high = axes.get_xlim()
        ticks = [2.0**power for power in range(-2, 64, 1 if high < 40 else 2 if high < 4000 else 4)]
        axes.set_xticks([tick for tick in ticks if low <= tick <= high])
        in_plain_numbers(axes.xaxis)
        in_percent(axes.yaxis)

    reading = f"Each level line ends where LRU first does as well{'' if answer.lru_limit else ', if it does'}."
    reading = reading if is_optimised else "It is not what was optimised."
    return Chart(f"disk-{measure}", f"LRU's {measure} as its disk grows. {reading}", draw)
