"""Why a real cache missed more or less than its replay, from the pattern of the log's own hits and misses."""

import numpy as np

from ...formulations.data.arrays import Array, Bools
from ...formulations.workloads.lifetimes import seconds_fresh, with_lifetimes
from ...formulations.workloads.log_source import LogSource
from .logged import has_lifetimes

# A pause is short if so many of the logged hits came after a longer one.
HITS_AFTER_LONGER = 0.25
# A cause is named if it accounts for this share of the difference.
NOTABLE = 0.2

WARM_START = (
    "a warm start: {:,} of the logged hits are first requests for their item. Leave the start of the log unscored "
    "with --warmup; if the cache ignores query strings, add --key path"
)
OUTLIVED = (
    "lifetimes: {:,} of the logged hits came when the copy should have been stale. Servers differ about the last "
    "second, and may serve stale copies or override Cache-Control; log the TTL in force, or give --ttl"
)
LARGER = (
    "capacity: the real cache kept items for longer, so it is larger or has a better policy. Give its size with "
    "--capacity"
)
UNLOGGED = (
    "lifetimes that are not logged: {:,} misses are of items that were never hit at that age. Log Cache-Control "
    "($sent_http_cache_control in nginx), or give --ttl"
)
IGNORED = "lifetimes that --ttl ignores: {:,} misses are of items that were never hit at that age. Leave out --ttl"
RANGES = (
    "byte ranges or hosts that are not logged: {:,} misses came when a fresh copy should have been there, or with "
    "another size. Log the Range and the host ($http_range and $host in nginx)"
)
SMALLER = (
    "capacity: the further misses come after long pauses, as evictions do, so the real cache has less room for these "
    "requests. Give that with --capacity"
)


def likely_causes(source: LogSource, excess: float, in_bytes: bool) -> str:
    """`excess` is the share of the requests, or of the bytes, that the log missed beyond the replay; or below it."""
    requests = _Requests(source)
    weight = requests.size if in_bytes else np.ones(len(requests.size))
    marked, rest = (requests.odd_misses(), SMALLER) if excess > 0 else (requests.odd_hits(), LARGER)
    difference = abs(excess) * weight[requests.scored].sum()
    shares = {text.format(int(rows.sum())): weight[rows].sum() / difference for text, rows in marked.items()}
    notable = sorted((text for text in shares if shares[text] >= NOTABLE), key=lambda text: -shares[text])
    first, *others = notable or [rest]
    return " ".join([f"The likely cause is {first}.", *(f"Another is {text}." for text in others)])


class _Requests:
    """The rows by cache, item and time. `age` is that of the real cache's copy, and `pause` counts requests."""

    def __init__(self, source: LogSource) -> None:
        import pandas as pd

        start, cut, stop = source.span
        log = with_lifetimes(source.log, source.scenario.ttl).take(slice(start, stop))
        assert log.hit is not None
        cache = np.zeros(len(log), np.int32) if log.cache is None else log.cache
        order = np.lexsort((log.item, cache))
        position = pd.Series(cache).groupby(cache).cumcount().to_numpy()[order]
        self.first = _changes(cache[order]) | _changes(log.item[order])
        self.size = source.log.item_size[log.item[order]]
        self.scored = order >= cut - start
        self.hit, self.missed = self.scored & (log.hit[order] == 1), self.scored & (log.hit[order] == 0)
        self.pause = np.diff(position, prepend=0)

        fetches = np.where(self.first | (log.hit[order] != 1), np.arange(len(log)), 0)
        fetch = np.roll(np.maximum.accumulate(fetches), 1)
        time, lifetime = position if log.time is None else log.time[order], seconds_fresh(log)[order]
        self.age = time - time[fetch]
        self.stale = (self.age >= lifetime[fetch]) | (lifetime == 0)
        self.ignored = source.scenario.ttl.ignore and has_lifetimes(source.log)
        logged = None if self.ignored else source.log.lifetime
        self.unlogged = np.ones(len(log), bool) if logged is None else np.isnan(logged[start:stop][order][fetch])
        if log.outdated is not None:
            self.stale |= log.outdated[order]
        size = self.size if log.size is None else log.size[order]
        self.resized = (size != size[fetch]) & (size > 0) & (size[fetch] > 0)
        self.fits = self.size <= source.instance().capacity.max()

    def odd_hits(self) -> dict[str, Bools]:
        """Hits that no replay can have."""
        return {WARM_START: self.hit & self.first, OUTLIVED: self.hit & ~self.first & self.stale}

    def odd_misses(self) -> dict[str, Bools]:
        """Misses that lack of room does not explain."""
        hit, missed = self.hit & ~self.first, self.missed & ~self.first & ~self.stale & self.fits
        short = np.quantile(self.pause[hit], 1 - HITS_AFTER_LONGER) if hit.any() else np.inf
        soon, hit_age = missed & (self.pause <= short), np.where(hit, self.age, -1)
        # An item with a lifetime is hit below one age, and missed above it.
        expired = missed & self.unlogged & (self.age >= self._largest_of_item(hit_age))
        # Rare items show that only together, if one age parts misses from hits better than one pause does.
        too_old, too_rare = missed & (self.age > hit_age.max()), missed & (self.pause > self.pause[hit].max(initial=0))
        expired &= self._largest_of_item(soon & expired) | (too_old & (too_old.sum() > too_rare.sum()))
        return {IGNORED if self.ignored else UNLOGGED: expired, RANGES: ~expired & (soon | (missed & self.resized))}

    def _largest_of_item(self, values: Array) -> Array:
        return np.maximum.reduceat(values, np.flatnonzero(self.first))[np.cumsum(self.first) - 1]


def _changes(values: Array) -> Bools:
    return np.concatenate(([True], values[1:] != values[:-1]))
