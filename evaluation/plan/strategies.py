"""Ways to decide a period from the counts before it and from what is stored."""

from collections.abc import Callable

import numpy as np

from ...formulations.data.tables import Contents
from ...formulations.placement.coverage import coverage, with_fetch_limit
from ...heuristics.coverage.fetch_limits import greedy_copies
from ...heuristics.coverage.fill import first_fit
from ...heuristics.coverage.placement import with_idle_copies
from ...heuristics.coverage.state import state_of
from .forecasts import Counts, expected
from .network import Network

Strategy = Callable[[Network, Counts, float, Contents], Contents]
BACKTEST_ROWS = 1_000


def optimized(network: Network, counts: Counts, blend: float, held: Contents) -> Contents:
    """The plan's own search, without the proof: it takes no random numbers and no time limit, so it always repeats."""
    instance = expected(network, counts, blend, held, BACKTEST_ROWS)
    cover = with_fetch_limit(instance, coverage(instance), network.fetch_limit)
    return with_idle_copies(instance, cover.contents(greedy_copies(cover, state_of(cover))))


def most_popular(network: Network, counts: Counts, blend: float, held: Contents, *, per_byte: bool = False) -> Contents:
    """By each site's own counts, or with a `blend` of 1 by the network's. Room that is left keeps what it holds."""
    instance = network.instance
    merit = counts.requests / counts.size[counts.item].clip(min=1) if per_byte else counts.requests
    everywhere = np.bincount(counts.item, merit, instance.items)
    common = np.argsort(-everywhere, kind="stable")[: np.count_nonzero(everywhere)]
    start, parts = np.searchsorted(counts.site, np.arange(instance.caches + 1)), []
    for site in range(instance.caches):
        own = slice(start[site], start[site + 1])
        wanted = common if blend else counts.item[own][np.argsort(-merit[own], kind="stable")]
        wanted = np.concatenate((wanted, held[site][~np.isin(held[site], wanted)]))
        wanted = wanted[counts.cacheable[wanted]]
        size = counts.size[wanted]
        fetches = (size * ~np.isin(wanted, held[site]), network.fetch_limit)
        parts.append(np.sort(wanted[first_fit(np.full(len(wanted), site), size, instance.capacity, fetches)]))
    return Contents.joined(parts)
