"""A variant as a `Coverage` with the user's rows: its relaxation, and a search of neighbourhoods by HiGHS."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...formulations.budget import Budget
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Bools, Floats, Ints
from ...formulations.errors import NO_SOLUTION, Infeasible
from ...formulations.milp.completion import CONTINUOUS
from ...formulations.milp.highs import solve_mip
from ...formulations.milp.standard_form import StandardForm, dual_bound
from ...formulations.placement.coverage import coverage as placement_coverage
from ...formulations.placement.coverage import solution_of
from ...formulations.placement.instance import PlacementInstance
from ...formulations.routing.coverage import coverage as routing_coverage
from ...formulations.routing.coverage import route
from ...formulations.routing.instance import RoutingInstance
from ...formulations.solution import Solution
from ...formulations.variant import Extension
from ...heuristics.coverage.packing import repack_all, rounded
from ...heuristics.coverage.state import state_of
from ..bracket import Bracket
from .milp import form_of, served
from .params import DEFAULT, NeighbourhoodParams, RelaxationParams
from .rule_multipliers import RuleMultipliers
from .switches import switches_of


class VariantCoverage(NamedTuple):
    """A coverage with every copy, and the variant's column for each copy, option and fetch, or -1 where it has none."""

    cover: Coverage
    columns: Ints
    solution_of: Callable[[Bools], Solution]


def variant_relaxation(
    bracket: Bracket, rng: np.random.Generator, params: RelaxationParams = DEFAULT
) -> "VariantRelaxation | None":
    instance, extension = bracket.instance, bracket.problem.extension
    if isinstance(instance, PlacementInstance):
        return VariantRelaxation(_of_placement(instance, extension), bracket, rng, params)
    assert isinstance(instance, RoutingInstance)
    variant = _of_routing(instance, extension)
    return VariantRelaxation(variant, bracket, rng, params) if variant else None


def _of_placement(instance: PlacementInstance, extension: Extension) -> VariantCoverage:
    if extension.serving:  # The rule tells users apart, so demands stay unmerged.
        cover, serve = extension.serving.cover, extension.serving.columns
    else:
        cover = placement_coverage(instance, every_copy=True)
        serve = np.full(len(cover.option_copy), -1)
    store, fetch = extension.columns("store"), extension.columns("fetch")
    fetch = fetch if len(fetch) else np.full(cover.copies, -1)
    fetch[instance.initial_contents.keys(instance.items)] = -1  # These are never fetched in the first slot.
    return VariantCoverage(cover, np.concatenate((store, serve, fetch)), partial(solution_of, instance, cover))


def _of_routing(instance: RoutingInstance, extension: Extension) -> VariantCoverage | None:
    """None unless the rule is about what is stored. Peer limits are relaxed for the bound, and kept by the routes."""
    routes = np.append(extension.columns("serve"), extension.columns("cloud"))
    if instance.pinned is not None or extension.reads(routes):
        return None
    cover = routing_coverage(instance.replace(peer_limit=None), every_copy=True)
    columns = np.append(extension.columns("store"), np.full(len(cover.option_copy) + cover.copies, -1))
    return VariantCoverage(cover, columns, lambda stored: route(instance, cover.contents(stored), offers=True))


def _over_the_coverage(extension: Extension, variant: VariantCoverage, own: Ints) -> StandardForm:
    """The rule over the coverage's copies, options and fetches, and then its `own` variables."""
    form, columns = extension.form, np.append(variant.columns, own)
    # A variable of the problem that the rule has fixed becomes a row, so that it gets a multiplier too.
    form = form.with_limits_as_rows(np.flatnonzero(extension.decided & ((form.lower > 0) | (form.upper < 1))))
    there = np.flatnonzero(columns >= 0)
    pick = csr_array((np.ones(len(there)), (columns[there], there)), shape=(len(form.cost), len(columns)))
    is_own = np.arange(len(columns)) >= len(variant.columns)
    limits = np.where(is_own, form.lower[columns], 0), np.where(is_own, form.upper[columns], 1)
    integer = np.where(is_own, form.integer[columns], np.arange(len(columns)) < variant.cover.copies)
    rows = form.matrix @ pick, form.row_lower, form.row_upper
    return StandardForm(form.cost @ pick, form.offset, 1, *limits, integer, *rows)


class VariantRelaxation:
    def __init__(
        self, variant: VariantCoverage, bracket: Bracket, rng: np.random.Generator, params: RelaxationParams
    ) -> None:
        self.bracket, self.cover, self._solution_of = bracket, variant.cover, variant.solution_of
        self.params, self._knapsack_states, self._rng = params.variant, params.search.knapsack_states, rng
        extension = bracket.problem.extension
        store, own = variant.columns[: self.cover.copies], np.flatnonzero(~extension.decided)
        switches = switches_of(self.cover, extension.form, store, own, params.variant.switches.probes)
        own = np.append(switches.columns, np.setdiff1d(own, switches.columns))
        self._columns = np.append(variant.columns, own)
        self.multipliers = RuleMultipliers(self.cover, _over_the_coverage(extension, variant, own), switches, params)
        self.neighbourhoods = Neighbourhoods(self.multipliers, rng, params.variant.neighbourhoods)
        self._point = None if bracket.solution is None else self._point_of(bracket.solution)

    def tighten(self, effort: int) -> None:
        multipliers, search = self.multipliers, self.neighbourhoods
        for step in range(self.params.steps * effort):
            if self.bracket.done():
                return
            multipliers.improve()
            if step % self.params.bound_every == 0:
                if (bound := multipliers.bound()) < search.worst_objective:
                    raise Infeasible(NO_SOLUTION)
                self.bracket.prove(bound)
        guide = self._with_whole_switches()
        # Repacking fills the caches but may break many rows. A dive keeps to the rows, and leaves room unused.
        charged = guide.demands.cover._replace(capacity=self.cover.capacity * (guide.demands.on > 0))
        state = state_of(charged, rounded(charged, guide.demands.x, 0.5))
        repack_all(charged, state, self._knapsack_states)
        point = max(self._start(state.stored, guide), self._start(self._dive(guide), guide), key=search.merit)
        if self._point is not None and search.merit(point) <= search.merit(self._point):
            point = self._point
        else:
            search.guide = guide
        for _ in range(self.params.repairs):
            if search.is_feasible(point) or self.bracket.done():
                break
            point = search.search(point, self.bracket.budget)
        self._offer(point)

    def polish(self, effort: int) -> None:
        for _ in range(self.params.searches * effort):
            if self._point is None or self.bracket.done():
                return
            self._offer(self.neighbourhoods.search(self._point, self.bracket.budget))

    def finish(self) -> None:
        """The plain model goes to HiGHS as for any other problem."""

    def _point_of(self, solution: Solution) -> Floats:
        """With the values that the scorer gives to the variables that the solution leaves open."""
        x = self.bracket.problem.extension.point(solution)[self._columns]
        return self.neighbourhoods.point(x[: self.cover.copies] > 0.5, x)

    def _start(self, stored: Bools, guide: RuleMultipliers) -> Floats:
        """The scorer's point, if these copies allow one. The guide's values only come near to keeping the rows."""
        if not self.bracket.done():
            with suppress(Infeasible):
                self.bracket.offer(solution := self._solution_of(stored))
                return self._point_of(solution)
        x = guide.x.copy()
        x[self.neighbourhoods.options] = guide.taken(stored.astype(float))
        return self.neighbourhoods.point(stored, x)

    def _offer(self, point: Floats) -> None:
        search, best = self.neighbourhoods, self._point
        feasible, merit = search.is_feasible(point), search.merit(point)
        if best is None or not search.is_feasible(best) or (feasible and merit >= search.merit(best)):
            self._point = point
        if feasible and merit > self.bracket.objective:
            self.bracket.consider(self._solution_of(point[: self.cover.copies] > 0.5))

    def _with_whole_switches(self) -> RuleMultipliers:
        if not len(self.multipliers.switches.columns):
            return self.multipliers
        fixed = self.multipliers.copy()
        while not self.bracket.budget.expired() and fixed.fix_switches(self._rng):
            for _ in range(self.params.switches.settling_steps):
                fixed.improve()
        return fixed

    def _dive(self, guide: RuleMultipliers) -> Bools:
        pushed = guide.copy()
        for step in range(1, self.params.dive_steps + 1):
            if self.bracket.budget.expired():
                break
            pushed.improve(self.params.push * (step / self.params.dive_steps) ** 2)
        return rounded(self.cover, pushed.demands.x, 0.5)


class Neighbourhoods:
    """A *point* has a value for each variable of the multipliers' rule. It fits the caches, but may break that rule.

    It may split a demand between options. The multipliers that lead the search are its `guide`.
    """

    def __init__(self, multipliers: RuleMultipliers, rng: np.random.Generator, params: NeighbourhoodParams) -> None:
        self.guide, self._rng, self.params = multipliers, rng, params
        cover, rule = self.cover, self.rule = multipliers.cover, multipliers.rule
        form = form_of(cover, every_fetch=True)
        form = form.with_columns(rule.upper[multipliers.added], integer=False)
        form = replace(form, cost=form.cost + rule.cost, offset=form.offset + rule.offset, integer=rule.integer)
        form = replace(form, lower=rule.lower, upper=rule.upper)
        self._form = form.with_matrix(rule.matrix, rule.row_upper, rule.row_lower)
        self._demand_of = cover.option_demand
        self.options, self._failures = slice(cover.copies, cover.copies + len(cover.option_copy)), 0
        negated = replace(form, cost=-form.cost, offset=-form.offset)
        # No point scores less, so a bound below this shows that there is none.
        self.worst_objective = dual_bound(negated, np.zeros(len(form.row_lower)))

    def point(self, stored: Bools, x: Floats) -> Floats:
        """With the rule's own variables from `x`, and its options too if the rule reads them."""
        taken = x[self.options] if self.guide.on_options else served(self.cover, stored.astype(float))
        fetched = stored & ~np.append(stored, False)[self.cover.before]
        return np.concatenate((stored, taken, fetched, x[self.guide.added]))

    def merit(self, x: Floats) -> float:
        """The objective, less what repairing the broken rows is likely to cost."""
        violation = float(np.abs(self.guide.multiplier * self._excess(x)).sum())
        return self._form.value(x) - self.params.penalty * violation

    def is_feasible(self, x: Floats) -> bool:
        return not len(self.rule.broken_rows(x, CONTINUOUS))

    def search(self, x: Floats, budget: Budget) -> Floats:
        """A better point, or one that is nearer to keeping the rule, or else the same."""
        cover, multipliers, feasible = self.cover, self.guide, self.is_feasible(x)
        most_cost = self.params.most_penalty * multipliers.prohibitive_cost
        form = replace(self._form, cost=np.minimum(self._form.cost, most_cost))
        copies = self._copies(x, feasible)
        # A demand that one of these copies could serve may move between them and those that stay. Unless the rule reads
        # the options, only the best of those matters.
        touched = np.bincount(self._demand_of, copies[cover.option_copy], cover.demands) > 0
        staying = x[: cover.copies] * ~copies
        others = staying[cover.option_copy] if multipliers.on_options else served(cover, staying)
        options = copies[cover.option_copy] | (others > 0)
        fetches = copies | np.append(copies, False)[cover.before]
        own = np.ones_like(x[multipliers.added], bool)
        free = np.concatenate((copies, touched[self._demand_of] & options, fetches, own))
        if not feasible:
            # A share of the typical multiplier gives a price to a row that has none yet.
            penalty = np.abs(multipliers.multiplier) + 0.01 * multipliers.typical
            penalty = np.append(np.zeros(len(form.row_lower) - len(penalty)), penalty)
            raises = min(1 + self._failures, self.params.most_raises)
            form = form.elastic(penalty > 0, penalty * self.params.penalty**raises)
        start = np.append(x, np.zeros(len(form.cost) - len(x)))
        free = np.append(free, np.ones(len(form.cost) - len(x), bool))
        found = solve_mip(form.with_fixed(free, start), budget, start=start[free], nodes=self.params.nodes).x
        if found is None:
            return x
        start[free] = np.where(form.integer[free], found.round(), found)
        better = self.point(start[: cover.copies] > 0.5, start[: len(x)])
        self._failures += not self.is_feasible(better)
        return x if feasible and not self.is_feasible(better) else better

    def _excess(self, x: Floats) -> Floats:
        activity = self.rule.matrix @ x
        return activity - activity.clip(self.rule.row_lower, self.rule.row_upper)

    def _copies(self, x: Floats, feasible: bool) -> Bools:
        """Uncertain copies of a few caches or of a few items; and first those whose change would repair a row."""
        cover, multipliers, count = self.cover, self.guide, self.params.copies
        stored = x[: cover.copies]
        ranked = np.argsort(-self._uncertainty(stored), kind="stable")
        ranked = ranked[(cover.size <= cover.capacity[cover.cache])[ranked]]
        pool, group = ranked[: count * self.params.pool], cover.cache if self._rng.integers(2) else cover.item
        chosen = pool[np.argsort(self._rng.random(group.max() + 1)[group[pool]], kind="stable")]
        if not feasible:
            # How a copy adds to the broken rows: by itself, by its options, and by its fetch.
            slope = (np.sign(self._excess(x)) * multipliers.typical) @ self.rule.matrix
            direct, by_options, by_fetch = np.split(slope[: multipliers.added.start], [cover.copies, -cover.copies])
            slope = direct + np.bincount(cover.option_copy, by_options, cover.copies) + by_fetch
            flip_repairs = np.where(stored, slope, -slope) > 0
            repairing = ranked[flip_repairs[ranked]][: count * (1 + self._failures)]
            chosen = np.append(self._rng.permutation(repairing)[: count // 2], chosen)
        copies = np.zeros(cover.copies, np.bool_)
        copies[chosen[:count]] = True
        return copies

    def _uncertainty(self, stored: Floats) -> Floats:
        """The LP's disagreement counts most. Its fractions, and then reduced costs near 0, rank the other copies."""
        cover, demands = self.cover, self.guide.demands
        disagreement, fractionality = np.abs(demands.x - stored), np.minimum(demands.x, 1 - demands.x)
        reduced_cost = np.abs(demands.profit - demands.capacity[cover.cache] * cover.size)
        near_zero = np.exp(-20 * reduced_cost / (np.abs(demands.profit) + self.guide.prices + 1e-300))
        return disagreement + 0.3 * fractionality + 0.05 * near_zero
