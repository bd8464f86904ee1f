"""The pace of an annealing run."""

from collections.abc import Iterator

from ..formulations.budget import Budget


def schedule(steps: int, budget: Budget) -> Iterator[float]:
    """How far the run is at each step, up to 1. One that would not end in time speeds up so as to end at the limit.

    The clock has no say in the first half of the time left, so a run with time to spare repeats exactly.
    """
    left = budget.remaining()
    for step in range(1, steps + 1):
        if budget.expired():
            return
        yield max(step / steps, 1 - 2 * budget.remaining() / left)
