"""Random rules with numbers from 10⁻⁹ to 10¹², against exhaustive search in exact decimals."""

from fractions import Fraction
from itertools import combinations, product
from random import Random
from typing import NamedTuple

import numpy as np
import pyomo.environ as pyo
import pytest
from cachegap.formulations import PLACEMENT, Budget, Infeasible, PlacementInstance, PlacementSolution
from cachegap.solvers.auto import auto
from cachegap.solvers.exact import exact
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from known import ticking

STORED, INTEGERS, CONTINUOUS = [0, 1, 2, 3], [4, 5], [6, 7]
# What floats cannot tell apart may go either way: this share of the terms of a row, or of the cost.
BLUR = Fraction(1, 10**13)


class Sum(NamedTuple):
    """Σ coefficient · variable + constant + off · (1 − variable 4), in the way that papers write a big M."""

    terms: dict
    constant: Fraction = Fraction(0)
    off: Fraction = Fraction(0)

    def parts(self, values):
        terms = [factor * values[at] for at, factor in self.terms.items() if at < len(values)]
        return [*terms, self.constant, self.off * (1 - values[4])]

    def written(self, variables):
        terms = sum(float(factor) * variables[at] for at, factor in self.terms.items()) + float(self.constant)
        return terms + float(self.off) * (1 - variables[4]) if self.off else terms


class Case:
    """One station and four items. The rule has two integer and two continuous variables of its own."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.demand, self.room = [random.randint(1, 9) for _ in STORED], random.randint(2, 4)
        self.limits = {4: (0, 1), 5: (random.choice([0, 0, -1]), random.randint(1, 3))}
        units = {at: self.number() if random.random() < 0.5 else 1 for at in CONTINUOUS}
        self.limits |= {at: (random.choice([0, 0, -4]) * unit, 9 * unit) for at, unit in units.items()}
        self.limited_by_rows = [at for at in CONTINUOUS if random.random() < 0.3]
        # Most rows hold with equality at this point, or nearly, so that they bind and yet can be met.
        point = [random.randint(0, 1) for _ in STORED] + [random.randint(*self.limits[at]) for at in INTEGERS]
        point += [random.randint(0, 5) * units[at] for at in CONTINUOUS]
        self.rows = [self.row(point, units) for _ in range(random.randint(1, 4))]
        penalty = self.number() if random.random() < 0.3 else 0
        self.cost = Sum(self.terms(units, Fraction(1, 100)), off=penalty)
        if random.random() < 0.3:  # The large terms cancel.
            self.cost = self.cost._replace(constant=-sum(self.cost.parts(point)))
        self.unlimited = [at for at in CONTINUOUS if self.cost.terms.get(at, 0) >= 0 and random.random() < 0.5]

    def number(self):
        return self.random.randint(1, 9) * Fraction(10) ** self.random.randint(-9, 11)

    def terms(self, units, scale):
        random, wild = self.random, self.random.choice([0, 0.3, 1])
        return {
            at: random.choice([1, 1, -1])
            * (self.number() if random.random() < wild else random.randint(1, 9) * scale / units.get(at, 1))
            for at in random.sample(range(8), random.randint(1, 5))
        }

    def row(self, point, units):
        """A sum, and whether it must be 0 rather than at most 0."""
        random = self.random
        row = Sum(self.terms(units, random.choice([Fraction(1), self.number()])))
        slack = random.choice([0, 0, 1, -1]) * abs(random.choice(row.parts(point))) / 2
        row = row._replace(constant=-sum(row.parts(point)) - slack)
        if random.random() < 0.3:
            return row._replace(off=-self.number()), False
        return row, random.random() < 0.4

    def instance(self):
        demand = [[0, 0, item, count] for item, count in enumerate(self.demand)]
        network = {"capacity": [self.room], "backhaul": [1e7], "links": [[0, 0, 1e7]]}
        return PlacementInstance(size=[1] * 4, demand=demand, weights=[[1, 0, 0]], **network)

    def rule(self, instance, model):
        model.whole = pyo.Var(INTEGERS, domain=pyo.Integers, bounds=lambda _, at: self.limits[at])
        model.real, model.rows = pyo.Var(CONTINUOUS), pyo.ConstraintList()
        for at in CONTINUOUS:
            lower, upper = map(float, self.limits[at])
            upper = None if at in self.unlimited else upper
            if at in self.limited_by_rows:
                model.rows.add((lower, model.real[at], upper))
            else:
                model.real[at].bounds = lower, upper
        variables = [*model.store.values(), *model.whole.values(), *model.real.values()]
        for row, is_equality in self.rows:
            model.rows.add(row.written(variables) == 0 if is_equality else row.written(variables) <= 0)
        return self.cost.written(variables)

    def objective(self, stored, blur):
        """None if no values of the rule's own variables meet its rows. The best of them lie at a corner."""
        costs = []
        for whole in product(*(range(self.limits[at][0], self.limits[at][1] + 1) for at in INTEGERS)):
            values, sides = [*stored, *whole], []
            for unit, at in zip(([1, 0], [0, 1]), CONTINUOUS, strict=True):
                sides += [(-unit[0], -unit[1], -self.limits[at][0])]
                sides += [] if at in self.unlimited else [(*unit, self.limits[at][1])]
            for row, is_equality in self.rows:
                parts, (a, b) = row.parts(values), (row.terms.get(at, 0) for at in CONTINUOUS)
                rest, room = sum(parts), blur * sum(map(abs, parts))
                sides += [(a, b, room - rest)] + [(-a, -b, room + rest)] * is_equality
            for (a, b, c), (d, e, f) in combinations(sides, 2):
                if determinant := Fraction(a * e - b * d):
                    y, z = (c * e - b * f) / determinant, (a * f - c * d) / determinant
                    if all(a * y + b * z <= c for a, b, c in sides):
                        parts = self.cost.parts([*values, y, z])
                        costs.append(sum(parts) - (blur or -BLUR) * sum(map(abs, parts)))
        hits = Fraction(sum(count * one for count, one in zip(self.demand, stored, strict=True)), sum(self.demand))
        return float(hits - min(costs)) if costs else None


def at_least(value, other):
    return other is None or (value is not None and value >= other - 1e-6 * abs(other) - 1e-12)


def check(seed):
    """Returns whether `exact` has proven the optimum, or that there is none."""
    case, scores = Case(seed), []
    instance = case.instance()
    problem = PLACEMENT.variant("random", case.rule).on(instance)
    for stored in product((0, 1), repeat=4):
        if sum(stored) <= case.room:
            try:
                scored = problem.scored(instance, PlacementSolution([[np.flatnonzero(stored)]])).objective
            except Infeasible:
                scored = None
            assert at_least(scored, case.objective(stored, 0)), stored
            assert at_least(case.objective(stored, BLUR), scored), stored
            scores += [] if scored is None else [scored]
    optimum, proven = max(scores, default=None), True
    for solver in (exact, auto, lp, lagrange):
        budget = ticking(300) if solver is lagrange else Budget(3600)
        try:
            solution = solver(instance, budget, np.random.default_rng(0), problem=problem)
        except Infeasible:
            assert optimum is None, solver
            continue
        assert budget.bound is None or at_least(budget.bound, optimum), solver
        if solver is exact:
            proven = solution is not None and at_least(problem.scored(instance, solution).objective, budget.bound)
    return proven


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("first", range(0, 100, 25))
def test_never_a_false_bound_a_false_score_or_a_crash(first):
    assert sum(map(check, range(first, first + 25))) >= 20


def test_a_case_in_which_the_interior_point_method_circles():
    assert check(2065)
