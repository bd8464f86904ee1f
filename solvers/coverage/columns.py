"""A pool of sets of copies for each group, and the charges under which the groups' best sets agree."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Bools, Floats, Ints
from ...heuristics.coverage.filling import NOISE
from ...heuristics.coverage.perturbation import perturb
from ...heuristics.coverage.state import State, flip
from .groups import Groups
from .params import GROUPS, VECTOR_MATH

# So many temperatures behind the best, a column has no weight.
NEGLIGIBLE = 8


class Columns(NamedTuple):
    """Column j of group g holds its copy c if `holds[c, j]`, and is worth `value[g, j]` before charges.

    `use` is a column's recent weight, and the least used one makes way. A copy is `seen` once a column has held it.
    """

    holds: Array
    value: Floats
    use: Floats
    seen: Bools


def empty_columns(groups: Groups) -> Columns:
    copies, shape = groups.cover.copies, (len(groups.copy_start) - 1, GROUPS.columns)
    return Columns(
        np.zeros((copies, GROUPS.columns), np.uint8), np.zeros(shape), np.zeros(shape), np.zeros(copies, bool)
    )


@inlined
def add_column(columns: Columns, group: int, first: int, stored: Bools, charge: Floats, earned: float) -> None:
    """`stored` is for the group's copies, which begin at `first`, and `earned` is after their charges."""
    use, column = columns.use[group], 0
    for other in range(len(use)):
        if use[other] < use[column]:
            column = other
    for at in range(len(stored)):
        columns.holds[first + at, column] = stored[at]
        columns.seen[first + at] |= stored[at]
        earned += charge[first + at] * stored[at]
    columns.value[group, column], use[column] = earned, 1.0


@inlined
def _best_column(columns: Columns, group: int, first: int, stop: int, charge: Floats, earned: Floats) -> int:
    """Also writes what each column earns."""
    for column in range(len(earned)):
        earned[column] = columns.value[group, column]
    for copy in range(first, stop):
        if columns.seen[copy]:
            holds, its_charge = columns.holds[copy], charge[copy]
            for column in range(len(earned)):
                earned[column] -= its_charge * holds[column]
    best = 0
    for column in range(len(earned)):
        if earned[column] > earned[best]:
            best = column
    return best


@compiled
def find_columns(
    groups: Groups, state: State, columns: Columns, charge: Floats, kicks: int, rng: np.random.Generator
) -> Floats:
    """Local search from each group's best column and from random ones. Returns the most that each is known to earn."""
    cover, best, earned = groups.cover, np.zeros(len(columns.value)), np.empty(columns.value.shape[1])
    found = np.empty(len(charge), np.bool_)
    for group in range(len(best)):
        first, stop = groups.copy_start[group], groups.copy_start[group + 1]
        caches = groups.cache_start[group], groups.cache_start[group + 1]
        # A cache without demands is one knapsack.
        searches = groups.demand_start[group] < groups.demand_start[group + 1]
        for kick in range(kicks if searches else 1):
            column = _best_column(columns, group, first, stop, charge, earned)
            best[group] = known = earned[column]
            if kick % 2:
                column = int(rng.random() * len(earned))
            for copy in range(first, stop):
                if state.stored[copy] != columns.holds[copy, column]:
                    flip(cover, state, copy)
            behind, noise = known - earned[column], GROUPS.kick * rng.random() * searches
            for _ in range(GROUPS.sweeps if searches else 1):
                behind, risen = perturb(cover, state, caches, charge, noise, rng, found, behind)
                best[group], noise = best[group] + risen, noise * GROUPS.calming
            if best[group] > known + NOISE * abs(known):
                add_column(columns, group, first, found[first:stop], charge, best[group])
    return best


@partial(compiled, fastmath=VECTOR_MATH)
def move_charges(
    columns: Columns, copy_start: Ints, original: Ints, twins: Ints, charge: Floats, speed: Floats, temperature: float
) -> None:
    """Gradient steps on the bound, with each group's best column smoothed to a softmax over its pool.

    A copy's charge rises where its group stores it more than the others do. `twins` counts the copies of each
    original, whose charges keep their sum.
    """
    weight, share = np.empty(columns.value.shape[1]), np.zeros(len(charge))
    for _ in range(GROUPS.steps):
        mean = np.zeros(len(twins))
        for group in range(len(copy_start) - 1):
            first, stop = copy_start[group], copy_start[group + 1]
            best, total = weight[_best_column(columns, group, first, stop, charge, weight)], 0.0
            for column in range(len(weight)):
                behind = (best - weight[column]) / temperature
                weight[column] = np.exp(-behind) if behind < NEGLIGIBLE else 0.0
                total += weight[column]
                columns.use[group, column] = max(GROUPS.forgetting * columns.use[group, column], weight[column])
            for copy in range(first, stop):
                if columns.seen[copy]:
                    holds, held = columns.holds[copy], 0.0
                    for column in range(len(weight)):
                        held += weight[column] * holds[column]
                    share[copy] = held / total
                    mean[original[copy]] += share[copy] / twins[original[copy]]
        for copy in range(len(charge)):
            speed[copy] = GROUPS.momentum * speed[copy] + GROUPS.step * (share[copy] - mean[original[copy]])
            charge[copy] += temperature * speed[copy]
