"""The delivery solution."""

from collections.abc import Sequence
from typing import Any

from ..data.arrays import Ints, ints
from ..solution import Solution

HIT = -1


class DeliverySolution(Solution):
    """Two lists of integers, each with one entry for each request.

    - `keep`: the last slot at whose start the user still holds the item. The request's own slot declines to cache it. A
      user holds an item at the start of slot t if its latest earlier request for it has keep ≥ t. What it holds must
      fit at the start of every slot, up to the last one with a request.
    - `packet`: -1 for a local hit, which needs the user to hold the item. Otherwise it is a label of 0 or more, and the
      requests of one slot with one label share a transmission. Sending an item that its user holds is allowed.
    """

    problem = "delivery"

    def __init__(self, keep: Ints | Sequence[int], packet: Ints | Sequence[int]) -> None:
        self.keep = ints("keep", keep)
        self.packet = ints("packet", packet)

    @classmethod
    def _conformed(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given  # The constructor's messages name the position.
