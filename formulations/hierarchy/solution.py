"""The hierarchy solution."""

from collections.abc import Sequence
from typing import Any

from ..data.arrays import Ints, ints
from ..solution import Solution


class HierarchySolution(Solution):
    """Three lists of integers, each with one entry for each request.

    - `hops`: how many links it climbs towards the origin; 0 is a hit at its own cache. The cache that serves it must
      hold a fresh copy, and passing one that does is allowed. The caches below get that copy, with its expiry.
    - `keep`, `keep_parent`: the last time at which its cache, and the parent, still hold the item, unless a later
      request for it reaches that cache first. `keep_parent` is ignored where no parent is reached. What a cache holds
      must fit at all times.
    """

    problem = "hierarchy"

    def __init__(
        self, hops: Ints | Sequence[int], keep: Ints | Sequence[int], keep_parent: Ints | Sequence[int]
    ) -> None:
        self.hops = ints("hops", hops)
        self.keep = ints("keep", keep)
        self.keep_parent = ints("keep_parent", keep_parent)

    @classmethod
    def _conformed(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given  # The constructor's messages name the position.
