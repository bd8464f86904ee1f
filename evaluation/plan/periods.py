"""Where a log's periods begin and end.

A ragged period at either end is left out, with a note: one in which the log is silent for over half the time at a
stretch, and which has under half the requests of a usual period. So stray requests after midnight change nothing, a log
that ends early in a day plans for that day, and a quiet day counts. Periods of more than a day are trimmed by days. In
a table with a row for each period, one is left out if its count is below the square root of the usual one.
"""

import math

import numpy as np

from ...formulations.data.arrays import Floats
from ...formulations.errors import InputError
from ...formulations.workloads.logs.reading import show_time
from ...formulations.workloads.remarks import counted
from ...formulations.workloads.units import show_duration

DAY = 86400


def whole_periods(time: Floats, count: Floats | None, length: float, notes: list[str]) -> tuple[slice, float]:
    """The rows between the log's ragged ends, and the time at which their last period ends.

    Periods follow the clock, so that their edges do not move with the requests: longer ones end at midnight, UTC.
    """
    if (extent := time[-1] - time[0]) / length > 2**52:
        raise InputError(f"--next {show_duration(length)} is too short for a log of {show_duration(extent)}")
    spacing = 0.0  # A row of counts stands for the time until the next one.
    if count is not None and extent:
        steps = np.diff(time)
        spacing = float(steps[steps > 0].min())
        if spacing > 1.05 * length:  # A day is an hour longer when the clocks change.
            raise InputError(f"the counts are {show_duration(spacing)} apart; --next must be at least that long")
    step, count = min(length, DAY), np.ones(len(time)) if count is None else count
    rows = _without_ragged_ends(time, count, step, spacing)
    last = float(time[rows.stop - 1])
    end = step * max(math.floor(last / step) + 1, math.floor((last + spacing) / step))
    for left_out, when in (
        (count[: rows.start], f"before {show_time(time[rows.start] // step * step)}"),
        (count[rows.stop :], f"from {show_time(end)} on"),
    ):
        if len(left_out):
            notes.append(f"Left out {counted(int(left_out.sum()), 'request')} {when}: the log has little of that time")
    if (missing := end - last - spacing) > length / 10:
        notes.append(f"The log ends {show_duration(missing)} before the period that is planned for")
    return rows, end


def _without_ragged_ends(time: Floats, count: Floats, step: float, spacing: float) -> slice:
    """At either end, a step is ragged if the log lacks half of it, both by the clock and by its requests.

    So a quiet day stays, and so does a busy morning. Stray requests go, however far from the rest they lie.
    """
    number = time // step
    start = np.append(np.flatnonzero(np.diff(number, prepend=-np.inf)), len(time))
    requests = np.add.reduceat(count, start[:-1])
    usual = np.quantile(requests, 0.75, method="higher")  # In a short log the median may be a ragged step.

    def is_ragged(at: int) -> bool:
        if spacing >= step / 2:  # Such times cannot show a silence: is it nearer to one request than to the usual?
            return requests[at] ** 2 < usual
        begin = number[start[at]] * step
        silence = np.diff(time[start[at] : start[at + 1]], prepend=begin, append=begin + step).max() - spacing
        return silence > step / 2 and requests[at] < usual / 2

    steps = range(len(requests))
    first, last = (next(at for at in order if not is_ragged(at)) for order in (steps, reversed(steps)))
    return slice(int(start[first]), int(start[last + 1]))
