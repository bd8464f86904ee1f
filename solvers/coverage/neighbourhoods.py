"""Repairing and improving a set of copies under a user's rows, by HiGHS on a few copies at a time."""

from dataclasses import dataclass, replace

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Bools, Floats
from ...formulations.milp.completion import CONTINUOUS
from ...formulations.milp.highs import solve_mip
from ..mip.linear import dual_bound
from .milp import form_of, served
from .rule_multipliers import RuleMultipliers


@dataclass(frozen=True)
class NeighbourhoodParams:
    """A search frees `copies` copies, from the `doubtful` times as many that the relaxation is least sure of.

    HiGHS gets `nodes` nodes for them. A broken row costs `penalty` times its multiplier, and that factor again after
    each search that has left a row broken. A penalty of the rule's is cut to `most_penalty` times a banning cost, or
    HiGHS would not see the gains beside it.
    """

    copies: int = 200
    doubtful: int = 8
    nodes: int = 1
    penalty: float = 3.0
    most_penalty: float = 1e6


PARAMS = NeighbourhoodParams()


class Neighbourhoods:
    """A *point* has a value for each variable of the multipliers' rule. It fits the caches, but may break that rule."""

    def __init__(self, multipliers: RuleMultipliers, rng: np.random.Generator) -> None:
        self._multipliers, self._rng = multipliers, rng
        cover, rule = self.cover, self.rule = multipliers.cover, multipliers.rule
        form = form_of(cover, every_fetch=True, by_the_best=multipliers.on_options)
        form = form.with_columns(rule.upper[multipliers.own], integer=False)
        form = replace(form, cost=form.cost + rule.cost, offset=form.offset + rule.offset, integer=rule.integer)
        form = replace(form, lower=rule.lower, upper=rule.upper)
        self._form = form.with_matrix(rule.matrix, rule.row_upper, rule.row_lower)
        self._demand_of = np.repeat(np.arange(cover.demands), np.diff(cover.option_start))
        self._failures = 0
        # No point scores less, so a bound below this shows that there is none.
        self.worst_objective = dual_bound(
            replace(form, cost=-form.cost, offset=-form.offset), np.zeros(len(form.row_lower))
        )

    def point(self, stored: Bools, own: Floats) -> Floats:
        fetched = stored & ~np.append(stored, False)[self.cover.before]
        return np.concatenate((stored, served(self.cover, stored.astype(float)), fetched, own))

    def merit(self, x: Floats) -> float:
        """The objective, less what mending the broken rows is likely to cost."""
        return self._form.value(x) - PARAMS.penalty * float(
            np.abs(self._multipliers.multiplier * self._excess(x)).sum()
        )

    def is_feasible(self, x: Floats) -> bool:
        return not len(self.rule.broken_rows(x, CONTINUOUS))

    def search(self, x: Floats, budget: Budget) -> Floats:
        """A better point, or one that is nearer to keeping the rule, or else the same."""
        cover, multipliers, feasible = self.cover, self._multipliers, self.is_feasible(x)
        form = replace(self._form, cost=np.minimum(self._form.cost, PARAMS.most_penalty * multipliers.banning_cost))
        copies = self._copies(x, feasible)
        # A demand that one of these copies could serve may move between them and the best copy that stays.
        touched = np.bincount(self._demand_of, copies[cover.option_copy], cover.demands) > 0
        options = copies[cover.option_copy] | (served(cover, x[: cover.copies] * ~copies) > 0)
        fetches = copies | np.append(copies, False)[cover.before]
        free = np.concatenate(
            (copies, touched[self._demand_of] & options, fetches, np.ones_like(x[multipliers.own], bool))
        )
        if not feasible:
            penalty = np.abs(multipliers.multiplier) + 0.01 * multipliers.typical
            penalty = np.append(np.zeros(len(form.row_lower) - len(penalty)), penalty)
            form = form.elastic(penalty > 0, penalty * PARAMS.penalty ** min(1 + self._failures, 12))
        start = np.append(x, np.zeros(len(form.cost) - len(x)))
        free = np.append(free, np.ones(len(form.cost) - len(x), bool))
        found = solve_mip(form.with_fixed(free, start), budget, start=start[free], nodes=PARAMS.nodes).x
        if found is None:
            return x
        start[free] = np.where(form.integer[free], found.round(), found)
        better = self.point(start[: cover.copies] > 0.5, start[: len(x)][multipliers.own])
        self._failures += not self.is_feasible(better)
        return x if feasible and not self.is_feasible(better) else better

    def _excess(self, x: Floats) -> Floats:
        activity = self.rule.matrix @ x
        return activity - activity.clip(self.rule.row_lower, self.rule.row_upper)

    def _copies(self, x: Floats, feasible: bool) -> Bools:
        """Doubtful copies of a few caches or of a few items; and first those whose change would mend a row."""
        cover, multipliers, stored = self.cover, self._multipliers, x[: self.cover.copies]
        share, profit = multipliers.demands.x, multipliers.demands.profit
        margin = np.abs(profit - multipliers.demands.capacity[cover.cache] * cover.size)
        near_the_margin = np.exp(-20 * margin / (np.abs(profit) + multipliers.prices + 1e-300))
        doubt = np.abs(share - stored) + 0.3 * np.minimum(share, 1 - share) + 0.05 * near_the_margin
        ranked = np.argsort(-doubt, kind="stable")
        ranked = ranked[(cover.size <= cover.capacity[cover.cache])[ranked]]
        pool, group = ranked[: PARAMS.copies * PARAMS.doubtful], (cover.item, cover.cache)[self._rng.integers(2)]
        chosen = pool[np.argsort(self._rng.random(group.max() + 1)[group[pool]], kind="stable")]
        if not feasible:
            # A copy's pull on the broken rows: its own, that of its options, and that of its fetch.
            pull = (np.sign(self._excess(x)) * multipliers.typical) @ self.rule.matrix
            direct, by_options, by_fetch = np.split(pull[: multipliers.own.start], [cover.copies, -cover.copies])
            pull = direct + np.bincount(cover.option_copy, by_options, cover.copies) + by_fetch
            mending = ranked[(np.where(stored, pull, -pull) > 0)[ranked]][: PARAMS.copies * (1 + self._failures)]
            chosen = np.append(self._rng.permutation(mending)[: PARAMS.copies // 2], chosen)
        copies = np.zeros(cover.copies, np.bool_)
        copies[chosen[: PARAMS.copies]] = True
        return copies
