"""Policy or disk as the terminal shows it."""

from ..advice import changes as advice
from ..advice import wording
from ..render.terminal import say, show_rows
from ..sizing_results import Sizing

MOST_SITES = 30


def show_sizing(sizing: Sizing, *, stderr: bool = False) -> None:
    total = sizing.total
    for line in ("", wording.title(sizing), *wording.sentences(sizing, total)):
        say(line, stderr=stderr)
    show_rows(*wording.policy_rows(sizing, total), stderr=stderr)
    if len(sizing.sites) > 1:
        _show_sites(sizing, stderr)
    if sentences := advice.sentences(sizing, total):
        for line in ("", advice.TITLE, *sentences):
            say(line, stderr=stderr)
        show_rows(*advice.change_rows(sizing, total), stderr=stderr)
        show_rows(*advice.cause_rows(sizing, total), stderr=stderr)


def _show_sites(sizing: Sizing, stderr: bool) -> None:
    sites, total = sizing.sites, sizing.total
    if len(sites) > MOST_SITES:
        sites = sorted(sites, key=lambda site: -site.asked.cost(sizing.in_bytes))[:MOST_SITES]
    show_rows(*wording.site_rows(sizing, [*sites, total]), stderr=stderr)
    if footnote := wording.star(sizing, [*sites, total]):
        say(footnote, stderr=stderr)
    if wording.any_meets_target(sizing):
        show_rows(*wording.target_rows(sizing, [*sites, total]), stderr=stderr)
    if len(sites) < len(sizing.sites):
        say(f"These are the {MOST_SITES} busiest sites; the report of --out has all.", stderr=stderr)
