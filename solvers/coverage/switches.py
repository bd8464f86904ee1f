"""A rule's 0/1 variables that turn whole caches off. docs/reference/proofs.md says why they are not just priced."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Floats, Ints
from ...formulations.milp.presolve import tightened
from ...formulations.milp.standard_form import StandardForm, row_of_each_entry


class Switches(NamedTuple):
    """Where the variables in `columns` are y, a cache can store something only if its entry of `on(y)` is 1."""

    columns: Ints
    at_zero: Floats
    effect: csr_array

    def on(self, y: Floats) -> Floats:
        return self.at_zero + self.effect @ y


def switches_of(cover: Coverage, rule: StandardForm, store: Ints, own: Ints, probes: int) -> Switches:
    """`store` and `own` are the columns of the copies and of the rule's own variables.

    For each cache, up to so many `probes` fix a variable, and ask whether the rows then allow any of its copies.
    """
    entries, caches = (rule.matrix != 0).astype(float), len(cover.capacity)
    fits, on_own = cover.size <= cover.capacity[cover.cache], entries[:, own]
    by_cache = csr_array((fits.astype(float), (cover.cache, np.arange(cover.copies))), shape=(caches, cover.copies))
    # Worth a probe is a variable that meets all copies of the cache in its rows, and next one that is tied to such.
    near = (by_cache @ entries[:, store].T @ on_own).tocsr()
    near.data = 1.0 * (near.data >= by_cache.sum(axis=1)[row_of_each_entry(near)])
    ties = on_own[on_own.sum(axis=1) == entries.sum(axis=1)]
    nearness = 2 * near + (near @ ties.T @ ties).sign()
    column, off = np.full(caches, -1), np.zeros(caches)
    for cache in np.flatnonzero(nearness @ rule.binary[own]):
        copies, rank = slice(*cover.copy_start[cache : cache + 2]), nearness[[cache]].toarray().ravel()
        nearest = own[np.argsort(-rank, kind="stable")[: np.count_nonzero(rank)]]
        part = part_on(rule, np.append(nearest, store[copies]))
        for at, value in product(np.flatnonzero(rule.binary[nearest])[:probes], (0, 1)):
            lower, upper = part.lower.copy(), part.upper.copy()
            lower[at] = upper[at] = value
            if (tightened(replace(part, lower=lower, upper=upper)).upper[len(nearest) :][fits[copies]] < 1).all():
                column[cache], off[cache] = nearest[at], value
                break
    switched = np.flatnonzero(column >= 0)
    columns, switch = np.unique(column[switched], return_inverse=True)
    effect = csr_array((1 - 2 * off[switched], (switched, switch)), shape=(caches, len(columns)))
    return Switches(columns, np.where(column < 0, 1, off), effect)


def part_on(rule: StandardForm, columns: Ints) -> StandardForm:
    """These variables, with the rows that have no others."""
    matrix = rule.matrix[:, columns]
    count = np.diff(matrix.indptr)
    rows = np.flatnonzero((count > 0) & (count == np.diff(rule.matrix.indptr)))
    limits = rule.lower[columns], rule.upper[columns], rule.integer[columns]
    return StandardForm(rule.cost[columns], 0, 1, *limits, matrix[rows], rule.row_lower[rows], rule.row_upper[rows])
