"""Sorting a few values inside a compiled loop. Numba's own `argsort` takes over a second to compile."""

from ..formulations.compiled import inlined
from ..formulations.data.arrays import Array


@inlined
def sort_by(keys: Array, values: Array) -> None:
    """Shell sort of both arrays in place, by the first."""
    gap = 1
    while gap < len(keys) // 3:
        gap = 3 * gap + 1
    while gap:
        for last in range(gap, len(keys)):
            key, value, at = keys[last], values[last], last
            while at >= gap and keys[at - gap] > key:
                keys[at], values[at] = keys[at - gap], values[at - gap]
                at -= gap
            keys[at], values[at] = key, value
        gap //= 3
