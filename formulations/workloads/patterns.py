"""Scans, loops and bursts: what real traces have, and independent requests lack."""

import numpy as np

from ..data.arrays import Ints
from .fields import Count, Section, Share

LOOPS = 3


class Patterns(Section):
    """The keys for patterns in delivery and hierarchies. All but the last are 0 by default.

    - `scans`: the share of the time in which requests run through the catalogue in order.
    - `loops`: the share of the time in which they run round one of three fixed stretches of it.
    - `bursts`: the chance that a request repeats an earlier one of any user, whose distance is log-uniform up to 10 ×
      `pattern_length`.
    - `pattern_length` (1000): the median length of a scan or loop, in requests.
    """

    scans: Share = 0.0
    loops: Share = 0.0
    bursts: Share = 0.0
    pattern_length: Count = 1000

    @property
    def has_patterns(self) -> bool:
        return bool(self.scans or self.loops or self.bursts)

    def with_patterns(self, item: Ints, items: int, rng: np.random.Generator) -> Ints:
        if not self.has_patterns:
            return item
        item, done = item.copy(), 0
        first, position = rng.integers(items, size=LOOPS), np.zeros(LOOPS, np.int64)
        period = self._lengths(LOOPS, rng)
        while done < len(item):
            stretch, kind, loop = item[done : done + self._lengths(1, rng)[0]], rng.random(), rng.integers(LOOPS)
            if kind < self.scans:
                stretch[:] = (rng.integers(items) + np.arange(len(stretch))) % items
            elif kind < self.scans + self.loops:
                stretch[:] = (first[loop] + (position[loop] + np.arange(len(stretch))) % period[loop]) % items
                position[loop] += len(stretch)
            done += len(stretch)
        # A burst is a repeat of a recent request, which may be repeated in turn. Its lag is log-uniform.
        lag = ((10 * self.pattern_length) ** rng.random(len(item))).astype(np.int64)
        return repeated(item, lag * (rng.random(len(item)) < self.bursts))

    def _lengths(self, count: int, rng: np.random.Generator) -> Ints:
        return np.ceil(self.pattern_length * rng.lognormal(0, 1, count)).astype(np.int64)


def repeated(item: Ints, lag: Ints, first: Ints | int = 0) -> Ints:
    """Each request repeats the one so many before it, unless that lies before its `first`."""
    own = np.arange(len(item))
    origin = np.where(own - lag >= first, own - lag, own)
    while (origin != (further := origin[origin])).any():
        origin = further
    return item[origin]
