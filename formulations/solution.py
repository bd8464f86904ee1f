"""What solutions, and their scores, have in common."""

from dataclasses import dataclass
from typing import ClassVar

from .tables import ReadOnly


class Solution(ReadOnly):
    """Decisions only. Making one checks its form; the scorer checks it against an instance."""

    problem: ClassVar[str]


@dataclass(frozen=True)
class Score:
    """In delivery the objective is an exact `int`."""

    objective: float
    metrics: dict[str, float]


def share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
