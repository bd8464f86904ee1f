"""A user's model is known by its rows and costs. Its source code cannot tell them, since that may read anything."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import numpy as np

from ..errors import InputError, Skipped
from .standard_form import StandardForm

_expected: ContextVar[Mapping[str, str | None]] = ContextVar("expected")


def digest(form: StandardForm, names: Sequence[str]) -> str:
    """`names` are those of the columns. Neither their order nor the rows' counts: a loop over a set has none."""
    order = np.argsort(names, kind="stable")
    matrix = form.matrix[:, order].sorted_indices()
    entries, limits = np.column_stack((matrix.indices, matrix.data)), np.column_stack((form.row_lower, form.row_upper))
    rows = (limits[at].tobytes() + entries[slice(*ends)].tobytes() for at, ends in enumerate(pairwise(matrix.indptr)))
    exact = sorted((row.capacity, sorted(row.weights)) for _, row in form.knapsacks)
    columns = (values[order].tolist() for values in (form.cost, form.lower, form.upper, form.integer))
    head = repr((form.sign, form.offset, sorted(names), *columns, exact)).encode()
    return hashlib.sha256(b"".join((head, *sorted(hashlib.sha256(row).digest() for row in rows)))).hexdigest()


@contextmanager
def expecting(digests: Mapping[str, str | None]) -> Iterator[None]:
    """By each problem's name, the model that the caller's process has built, or None if it could not."""
    token = _expected.set(digests)
    try:
        yield
    finally:
        _expected.reset(token)


def check_expected(problem: str, built: Callable[[], str] | None = None) -> None:
    """Call it before building a model, and again with what gives its digest."""
    expected = _expected.get({})
    if expected.get(problem, "") is None:
        raise Skipped(f"the model of {problem} cannot be built within the time limit")
    if built and problem in expected and built() != expected[problem]:
        raise InputError(
            f"build_model of {problem} gave another model here than in the calling process; seed its random numbers, "
            "and put what a script changes into the instance"
        )
