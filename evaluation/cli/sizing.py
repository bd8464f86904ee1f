"""Policy or disk as the terminal shows it."""

from rich.box import SIMPLE_HEAD
from rich.table import Table

from ..sizing import wording
from ..sizing.answers import Sizing
from .terminal import console, plain, say

MOST_SITES = 30


def show_sizing(sizing: Sizing, *, stderr: bool = False) -> None:
    total = sizing.total

    def show(table: wording.Rows) -> None:
        shown = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at, heading in enumerate(table.headings):
            shown.add_column(heading, justify="right" if at else "left", overflow="fold")
        for row in table.rows:
            shown.add_row(*map(plain, row))
        say("", stderr=stderr)
        console(stderr=stderr).print(shown)

    for line in ("", wording.title(sizing), *wording.sentences(sizing, total)):
        say(line, stderr=stderr)
    show(wording.policy_rows(sizing, total))
    if len(sizing.sites) == 1:
        return
    sites = sizing.sites
    if len(sites) > MOST_SITES:
        sites = sorted(sites, key=lambda site: -site.asked.cost(sizing.in_bytes))[:MOST_SITES]
    show(wording.site_rows(sizing, [*sites, total]))
    if footnote := wording.star(sizing, [*sites, total]):
        say(footnote, stderr=stderr)
    if sizing.target_miss is not None:
        show(wording.target_rows(sizing, [*sites, total]))
    if len(sites) < len(sizing.sites):
        say(f"These are the {MOST_SITES} busiest sites; the report of --out has all.", stderr=stderr)
