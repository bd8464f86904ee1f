"""What the three Pyomo models share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
import pyomo.environ as pyo

from .arrays import Bools
from .coverage import Coverage
from .errors import Skipped

# Pyomo takes about 400 bytes and 10 µs for a term of a constraint.
MOST_TERMS = 6_000_000

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


def check_terms(terms: int, most: int) -> None:
    if terms > most:
        reason = "can be built" if most >= MOST_TERMS else "can be built within the time limit"
        raise Skipped(f"the model has {terms:,} terms or more, and only {most:,} {reason}; use auto or lagrange")


def coverage_terms(problem: Coverage) -> int:
    return 2 * problem.copies + 5 * len(problem.option_copy) + 4 * int(np.count_nonzero(problem.fetch))


def by_key(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    groups: dict[Key, list[Value]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


def option_demands(problem: Coverage) -> list[int]:
    return np.repeat(np.arange(problem.demands), np.diff(problem.option_start)).tolist()


def is_set(variable: pyo.Var) -> Bools:
    """For each entry of a solved 0/1 variable, whether it is 1."""
    return np.array([(entry.value or 0) > 0.5 for entry in variable.values()], dtype=bool)


def set_values(variable: pyo.Var, values: Iterable[Any]) -> None:
    for entry, value in zip(variable.values(), values, strict=True):
        entry.set_value(int(value), skip_validation=True)
