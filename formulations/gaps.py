"""How an objective compares with a proven bound."""

from typing import NamedTuple, Protocol

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-12


class Aimed(Protocol):
    """A problem, a result, or an `Aim`."""

    @property
    def maximise(self) -> bool: ...

    @property
    def integral(self) -> bool: ...


class Aim(NamedTuple):
    maximise: bool
    integral: bool = False


class BoundBeaten(Exception):
    """A feasible solution is better than a proven bound, so the proof or the scorer is wrong."""


def equal(problem: Aimed, bound: float, value: float) -> bool:
    if problem.integral:
        return bound == value
    return abs(bound - value) <= RELATIVE_TOLERANCE * abs(bound) + ABSOLUTE_TOLERANCE


def better(problem: Aimed, value: float, other: float) -> bool:
    return value > other if problem.maximise else value < other


def beats(problem: Aimed, bound: float, objective: float) -> bool:
    return better(problem, objective, bound) and not equal(problem, bound, objective)


def gap(problem: Aimed, bound: float, objective: float) -> float | None:
    if equal(problem, bound, objective):
        return 0.0
    return abs(bound - objective) / abs(bound) if not equal(problem, bound, 0) else None


def captured(problem: Aimed, bound: float, objective: float, empty: float | None) -> float | None:
    """The share of the attainable gain over caching nothing. `empty` is None where that is no solution."""
    if empty is None:
        return None
    if equal(problem, bound, objective):
        return 1.0
    if equal(problem, bound, empty):
        return None
    return (objective - empty) / (bound - empty) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
