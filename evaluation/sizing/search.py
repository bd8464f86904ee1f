"""Bisection over capacities."""

from collections.abc import Callable


def narrowed(low: int, high: int, is_enough: Callable[[int], bool], steps: int | None = None) -> tuple[int, int]:
    """Move `low`, which is not enough, and `high`, which is, until they are neighbours or `high / steps` apart."""
    while high - low > (1 if steps is None else max(1, high // steps)):
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return low, high
