"""The map of the sites, and how many of them a user can use."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ...formulations.data.arrays import Bools, Floats
from ...formulations.workloads.topology import read_positions, read_sites
from ..render.blocks import WIDE, Chart
from ..views.axes import in_percent, in_plain_numbers, short
from ..views.palette import MUTED, SHADES
from .planning import Plan

MOST_NAMES = 20
MOST_VECTOR_POINTS = 3000


class Positions(NamedTuple):
    """In metres."""

    sites: Floats
    macro: Bools
    users: Floats


def _positions(plan: Plan) -> Positions | None:
    scenario = getattr(plan.source, "scenario", None)
    sites = read_sites(scenario.sites) if scenario and scenario.sites else None
    if scenario is None or sites is None or sites.position is None:
        return None
    users = sites.metres(read_positions(scenario.user_positions)) if scenario.user_positions else np.empty((0, 2))
    return Positions(sites.metres(), sites.macro, users)


def map_charts(plan: Plan) -> list[Chart]:
    positions, overlap = _positions(plan), plan.past.network.usable_stations.max() > 1
    return ([_map(plan, positions)] if positions else []) + ([_usable(plan)] if overlap else [])


def _map(plan: Plan, positions: Positions) -> Chart:
    everything = np.vstack((positions.sites, positions.users))
    corner, extent = everything.min(axis=0), np.ptp(everything, axis=0).clip(min=1)
    unit, scale = ("km", 1000) if extent.max() > 5000 else ("m", 1)
    sites, users = (positions.sites - corner) / scale, (positions.users - corner) / scale
    forecast = plan.forecast
    asked = np.bincount(plan.past.network.instance.home[plan.past.demand.user], plan.past.demand.p, forecast.caches)
    area = 10 + np.clip(9000 / len(sites), 20, 200) * asked / asked.max()
    ratios = plan.site_hit_ratios
    known = ratios[~np.isnan(ratios)]

    def draw(axes: Axes) -> None:
        if len(users):
            many = len(users) > MOST_VECTOR_POINTS
            axes.scatter(
                users[:, 0], users[:, 1], 4, color=MUTED, alpha=0.5, linewidths=0, label="user or area", rasterized=many
            )
        colours = colormaps["viridis"].with_extremes(bad="white")
        shade = ScalarMappable(
            Normalize(known.min() - 0.005, known.max() + 0.005) if len(known) else Normalize(0, 1), colours
        )
        for marker, label, members in (("o", "site", ~positions.macro), ("^", "macro site", positions.macro)):
            if order := [site for site in np.argsort(-area) if members[site]]:
                x, y = sites[order].T
                axes.scatter(
                    x, y, area[order], shade.to_rgba(ratios[order]), marker=marker, edgecolors="black", linewidths=0.5
                )
                axes.plot([], [], marker, color="white", markeredgecolor="black", markersize=7, label=label)
        if len(sites) <= MOST_NAMES:
            for site in range(len(sites)):
                name, above = short(plan.past.label("caches", site), 14), 2 + np.sqrt(area[site]) / 2
                axes.annotate(name, sites[site], (0, above), textcoords="offset points", ha="center", fontsize=8)
        if len(known):
            label = "backtested hit ratio of a site's users"
            in_percent(
                axes.figure.colorbar(shade, ax=axes, location="top", shrink=0.7, aspect=30, label=label).ax.xaxis
            )
        axes.margins(0.08 if len(sites) <= MOST_NAMES else 0.03)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel=f"east ({unit})", ylabel=f"north ({unit})")
        in_plain_numbers(axes.xaxis)
        in_plain_numbers(axes.yaxis)

    caption = (
        "The sites. A marker's area grows with the requests of the users whose home it is; a white one has no backtest."
    )
    return Chart("map", caption, draw, 1.2 + 0.85 * WIDE * float(np.clip(extent[1] / extent[0], 0.4, 1)), wide=True)


def _usable(plan: Plan) -> Chart:
    users = np.bincount(plan.past.network.usable_stations)[1:]

    def draw(axes: Axes) -> None:
        axes.bar(np.arange(1, len(users) + 1), users / users.sum(), 0.7, color=SHADES[1])
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="x", visible=False)
        axes.set(xlabel="usable stations", ylabel="share of the users")
        in_percent(axes.yaxis)

    return Chart("usable stations", "A station is usable if a hit there is no slower than a miss at home.", draw, 2.2)
