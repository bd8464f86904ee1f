"""A bound on each link apart. It extends Gill's bound for a chain (FAST 2008) to trees and to a cost in bytes.

Where nothing expires and Belady's rule applies, no edge misses less than it would alone, and no parent with its edges
misses less than one cache of all their bytes.
"""

from ...heuristics.traces.family import Family
from ...heuristics.traces.intervals import Intervals
from . import divisible


def pooled_bound(family: Family) -> int | None:
    """No edge misses less than it would alone, and no family less than one cache of all its bytes would.

    None unless Belady's rule solves those directly. The multipliers come near it, but may take long to reach it.
    """
    stream, room = family.stream, family.capacity + sum(capacity for _, capacity in family.edges)
    if stream.expires is not None or not (stream.in_bytes or stream.size.min() == stream.size.max()):
        return None
    saved = family.origin_weight * _most_saved(stream.intervals(stream.slot, room))
    for weight, edge in zip(family.edge_weights, family.edges, strict=True):
        saved += weight * _most_saved(stream.intervals(*edge)) if weight else 0
    return family.empty - saved


def _most_saved(cache: Intervals) -> int:
    return divisible.relax(cache)[0] if len(cache.size) else 0
