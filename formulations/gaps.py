"""How an objective compares with a proven bound."""

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-12


class BoundBeaten(Exception):
    """A feasible solution is better than a proven bound, so the proof or the scorer is wrong."""


def equal(problem: str, bound: float, value: float) -> bool:
    if problem == "delivery":
        return bound == value
    return abs(bound - value) <= RELATIVE_TOLERANCE * abs(bound) + ABSOLUTE_TOLERANCE


def better(problem: str, value: float, other: float) -> bool:
    return value < other if problem == "delivery" else value > other


def beats(problem: str, bound: float, objective: float) -> bool:
    return better(problem, objective, bound) and not equal(problem, bound, objective)


def gap(problem: str, bound: float, objective: float) -> float | None:
    if equal(problem, bound, objective):
        return 0.0
    return abs(bound - objective) / abs(bound) if bound else None


def captured(problem: str, bound: float, objective: float, empty: float) -> float | None:
    """The share of the attainable gain over caching nothing."""
    if equal(problem, bound, objective):
        return 1.0
    if equal(problem, bound, empty):
        return None
    return (objective - empty) / (bound - empty) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
