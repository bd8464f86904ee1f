"""Counting and grouping a model's terms. Reduced models do that too, so this needs no Pyomo."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from ..data.limits import MODEL_TERMS
from ..errors import Skipped

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

# Past this size, HiGHS does not get through its first LP in the time limit.
TERMS_A_SECOND = 40_000
ALWAYS_BUILT = 200_000

_most_terms = ContextVar("most_terms", default=MODEL_TERMS)


def terms_within(seconds: float) -> int:
    return min(MODEL_TERMS, max(ALWAYS_BUILT, int(TERMS_A_SECOND * seconds)))


@contextmanager
def terms_limited_to(most: int) -> Iterator[None]:
    """`build_model` takes only an instance, so this is how a solver with little time keeps it from a large one."""
    token = _most_terms.set(most)
    try:
        yield
    finally:
        _most_terms.reset(token)


def check_terms(terms: int, most: int | None = None) -> None:
    most = _most_terms.get() if most is None else most
    if terms > most:
        reason = "can be built" if most >= MODEL_TERMS else "can be built within the time limit"
        raise Skipped(f"the model has {terms:,} terms or more, and only {most:,} {reason}; use auto")


def by_key(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """A key that never occurs has an empty list."""
    groups: dict[Key, list[Value]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
