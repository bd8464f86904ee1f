"""Branching around HiGHS, for a model whose numbers lie too far apart for it.

HiGHS is given a relaxation in numbers that it can be trusted with. Mostly that has the model's own optimum, and one
solve is all. Otherwise it is solved again with what the best solution rules out, such as a penalty that need not be
paid, or else with its largest integer term fixed in each way. What is left can then be scaled more finely.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from math import inf

import numpy as np

from ..data.arrays import Floats
from .highs import Outcome
from .presolve import tightened
from .standard_form import StandardForm

MOST_NODES = 200


def rising_bounds(
    form: StandardForm, solve: Callable[[StandardForm, float], Outcome], cutoff: Callable[[], float]
) -> Iterator[float]:
    """A lower bound after each solve, which is infinite if there is no solution. Stop asking once it is tight enough.

    `solve(node, elsewhere)` gets the form within narrower limits, and the bound that holds outside them. `cutoff()` is
    the cost of the best solution so far.
    """
    order = count()
    nodes, leaves = [(-inf, next(order), form.lower, form.upper)], inf

    def lowest() -> float:
        return min(leaves, nodes[0][0] if nodes else inf)

    for _ in range(MOST_NODES):
        if not nodes:
            return
        (bound, _, lower, upper), best = heappop(nodes), cutoff()
        node = tightened(replace(form, lower=lower, upper=upper), best)
        outcome = Outcome(None, inf, True) if node.is_empty else solve(node, lowest())
        bound = max(bound, outcome.bound)
        parts = [] if bound == inf else [(node.lower, node.upper)] if cutoff() < best else _split(node, outcome.x)
        for part in parts:
            heappush(nodes, (bound, next(order), *part))
        leaves = leaves if parts else min(leaves, bound)
        yield lowest()
        if not outcome.finished:
            return


def _split(form: StandardForm, x: Floats | None) -> list[tuple[Floats, Floats]]:
    """The limits with one integer at, below and above its value: the heaviest in a broken row, or else in the cost."""
    free = np.flatnonzero(form.integer & (form.lower < form.upper))
    if not len(free):
        return []
    x = form.rounded(np.zeros(len(form.cost)) if x is None else x)
    weights = (abs(rows).sum(axis=0) for rows in (form.matrix, form.cost[None], form.matrix[form.broken_rows(x)]))
    column = free[np.lexsort([weight[free] for weight in weights])[-1]]
    parts, value = [], x[column]
    for least, most in ((value, value), (form.lower[column], value - 1), (value + 1, form.upper[column])):
        if least <= most:
            parts.append((form.lower.copy(), form.upper.copy()))
            parts[-1][0][column], parts[-1][1][column] = least, most
    return parts
