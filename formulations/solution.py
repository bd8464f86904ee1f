"""What solutions, and their scores, have in common."""

from dataclasses import dataclass, field, is_dataclass
from inspect import signature
from math import isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from .data.serialization import annotations, check_keys, conformed
from .data.tables import ReadOnly
from .errors import InputError


class Solution(ReadOnly):
    """Decisions only. Making one checks its form; the scorer checks it against an instance.

    A file holds the constructor's parameters, so each must be an attribute too, as it is in a dataclass.
    """

    problem: ClassVar[str]

    def to_fields(self, *, compact: bool) -> dict[str, Any]:
        """What a file holds. A `compact` one is an archive, whose fields `from_fields` must take as well."""
        names = signature(type(self)).parameters
        for name in names:
            if not hasattr(self, name):
                raise InputError(f"{type(self).__name__} cannot be stored: its __init__ must keep self.{name}")
        return self._conformed({name: getattr(self, name) for name in names})

    @classmethod
    def from_fields(cls, given: dict[str, Any]) -> Self:
        check_keys(given, signature(cls).parameters)
        return cls(**cls._conformed(given))

    @classmethod
    def _conformed(cls, given: dict[str, Any]) -> dict[str, Any]:
        declared = annotations(cls) if is_dataclass(cls) else annotations(cls) | annotations(cls.__init__)
        return {name: conformed(name, value, declared.get(name, Any)) for name, value in given.items()}


@dataclass(frozen=True)
class Score:
    """The objective of an integral problem is an exact `int`."""

    objective: float
    metrics: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, given: "Score | float", *, integral: bool) -> "Score":
        """From what a scorer returned."""
        objective, metrics = (given.objective, given.metrics) if isinstance(given, Score) else (given, {})
        if not isinstance(objective, Real) or not isfinite(objective) or (integral and objective % 1):
            raise InputError(f"a score must be a {'whole' if integral else 'finite'} number, not {objective!r}")
        plain = {name: int(value) if isinstance(value, Integral) else float(value) for name, value in metrics.items()}
        return cls(int(objective) if integral else float(objective), plain)


def share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
