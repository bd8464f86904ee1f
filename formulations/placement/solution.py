"""The placement solution."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, Self

from ..data.arrays import sequence
from ..data.serialization import check_keys
from ..data.tables import Columns, Contents
from ..errors import Infeasible
from ..solution import Solution


class PlacementSolution(Solution):
    """`PlacementSolution(placement)`, where `placement[slot][station]` lists the items stored.

    In memory, list `slot * stations + station` of `contents` holds them.
    """

    problem = "placement"

    def __init__(self, placement: Sequence[Any]) -> None:
        slots = [Contents.checked(f"placement[{t}]", lists) for t, lists in enumerate(sequence("placement", placement))]
        for slot, contents in enumerate(slots):
            if len(contents) != len(slots[0]):
                raise Infeasible(f"placement has {len(slots[0])} stations in slot 0 but {len(contents)} in slot {slot}")
        self.slots = len(slots)
        self.contents = Contents.joined([contents[n] for contents in slots for n in range(len(contents))])

    @classmethod
    def from_contents(cls, slots: int, contents: Contents) -> Self:
        solution = cls([])
        solution.slots, solution.contents = slots, Contents.checked("placement", contents)
        return solution

    def to_fields(self, *, compact: bool) -> dict[str, Any]:
        return {"slots": self.slots, "contents": self.contents} if compact else {"placement": self.placement}

    @classmethod
    def from_fields(cls, given: dict[str, Any]) -> Self:
        if isinstance(given.get("contents"), Columns | Contents) and "slots" in given:
            return cls.from_contents(given["slots"], given["contents"])
        check_keys(given, signature(cls).parameters)
        return cls(**given)

    @property
    def stations(self) -> int:
        return len(self.contents) // max(self.slots, 1)

    @property
    def placement(self) -> list[list[list[int]]]:
        return [self.in_slot(slot).lists() for slot in range(self.slots)]

    def in_slot(self, slot: int) -> Contents:
        return self.contents.part(slot * self.stations, (slot + 1) * self.stations)
