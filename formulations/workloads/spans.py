"""Which rows of a log warm the caches up, and which are scored."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..data import limits
from ..data.arrays import Ints
from ..data.fields import fraction, whole
from ..data.units import DURATION, PERCENT, PLAIN, quantity, seconds
from ..errors import InputError
from ..logs.log import Log

TRAINING_SHARE = Fraction(4, 5)


class Length(NamedTuple):
    """A stretch of a log: a "share" of its requests, a number of "requests", or "seconds"."""

    value: Fraction
    unit: str

    @classmethod
    def read(cls, given: Any) -> "Length":
        amount, unit = quantity(given, {**PERCENT, **PLAIN, **DURATION}, "'20%', '1d' or 10000")
        if unit == "%":
            return cls(fraction(given), "share")
        if unit:
            return cls(Fraction(seconds(given)) if amount else amount, "seconds")
        if 0 < amount < 1:
            raise InputError(f"write a share with %, as in '{float(100 * amount):g}%'")
        return cls(Fraction(whole(given)), "requests")

    def end(self, log: Log, start: int, stop: int) -> int:
        """The row at which this stretch ends, if it begins at `start`. A share is of the rows up to `stop`."""
        if self.unit == "seconds":
            if log.time is None:
                raise InputError("the log has no times, so give the warm-up as a share or a number of requests")
            return min(stop, int(np.searchsorted(log.time, log.time[start] + float(self.value))))
        # A number of requests is that of the whole log, of which a sample has only its share.
        if log.count is None:
            return min(stop, start + int(self.value * (stop - start if self.unit == "share" else log.sampled)))
        so_far = np.cumsum(log.count[start:stop])
        requests = float(self.value) * (so_far[-1] if self.unit == "share" else float(log.sampled))
        row = start + int(np.searchsorted(so_far, requests, side="right"))
        if log.time is None or row == stop or not requests:
            return row
        # The counts of one period have no order among themselves, so they stay together.
        before, after = (int(np.searchsorted(log.time, log.time[row], side)) for side in ("left", "right"))
        return before if before > start or after >= stop else after


def share(value: Fraction) -> Length:
    return Length(value, "share")


class Span(NamedTuple):
    """The rows from `start` up to `cut` are the warm-up, and those from there up to `stop` are scored."""

    start: int
    cut: int
    stop: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def as_one_slot(self) -> Ints:
        """The slot of each row: -1 in the warm-up, and then 0."""
        return np.repeat([-1, 0], [self.cut - self.start, self.stop - self.cut])

    def part(self, log: Log, name: str, needs_history: bool) -> "Span":
        """Training and validation share the warm-up, which is the earlier half where there was none."""
        start, cut, stop = self
        if cut == start:
            cut = share(Fraction(1, 2)).end(log, start, stop)
        if name == "test":
            return Span(start, cut, stop)
        split = share(TRAINING_SHARE).end(log, start, cut) if cut > start else start
        if name == "validation":
            return Span(start, split, cut)
        history = share(1 - TRAINING_SHARE).end(log, start, split) if needs_history and split > start else start
        return Span(start, history, split)

    def window(self, log: Log, index: int, count: int, warmup: Length | None) -> "Span":
        """Folds with equal shares of the requests. Unless `warmup` is given, it is as long as one fold."""
        limits.check_limit("windows", count, min(limits.WINDOWS, self.stop - self.start - 1))
        start, cut, stop = self
        if warmup is None and cut == start:
            cut = share(Fraction(1, count + 1)).end(log, start, stop)
        first, last = (share(Fraction(at, count)).end(log, cut, stop) for at in (index, index + 1))
        if warmup is not None and warmup.unit == "seconds" and log.time is not None and first < stop:
            return Span(int(np.searchsorted(log.time, log.time[first] - float(warmup.value))), first, last)
        before = first - (cut - start)
        if log.count is not None and log.time is not None and before < first:
            before = int(np.searchsorted(log.time, log.time[before]))
        return Span(before, first, last)
