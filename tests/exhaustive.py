"""Every placement of a tiny instance, and the check of a variant's solvers against all its solutions."""

import runpy
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from cachegap.formulations import (
    Budget,
    Infeasible,
    PlacementSolution,
    gaps,
)
from cachegap.solvers.auto import auto
from cachegap.solvers.exact import exact
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from known import ticking
from tiny import fitting, random_placement


@cache
def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def tiny_placements(count, most_states=700):
    instances = (random_placement(np.random.default_rng(seed)) for seed in range(1000))
    small = (one for one in instances if len(contents(one)) ** one.slots <= most_states and one.capacity.any())
    return [next(small) for _ in range(count)]


def contents(instance):
    return list(product(*(fitting(instance.size.tolist(), room) for room in instance.capacity.tolist())))


def placements(instance):
    return [PlacementSolution(slots) for slots in product(contents(instance), repeat=instance.slots)]


def stored(solution):
    return {(t, n, f) for t, slot in enumerate(solution.placement) for n, items in enumerate(slot) for f in items}


def fetched(instance, solution):
    slots = pairwise([instance.initial_contents.lists(), *solution.placement])
    return {
        (t, n, f) for t, (old, new) in enumerate(slots) for n, items in enumerate(new) for f in items if f not in old[n]
    }


def assert_solved(problem, instance, solutions, value, solvers=(exact, auto, lp)):
    """`value` gives a solution's objective, or None where it breaks the rule."""
    posed, values = problem.on(instance), [(solution, value(solution)) for solution in solutions]
    for solution, expected in values[:: len(values) // 8 + 1]:
        if expected is None:
            with pytest.raises(Infeasible):
                posed.scored(instance, solution)
        else:
            assert posed.scored(instance, solution).objective == pytest.approx(expected, rel=1e-7, abs=1e-15)
    feasible = [expected for _, expected in values if expected is not None]
    if not feasible:
        with pytest.raises(Infeasible, match="no solution meets"):
            exact(instance, Budget(3600), np.random.default_rng(0), problem=problem)
        return False
    optimum = max(feasible) if posed.maximise else min(feasible)
    for solver in solvers:
        budget = ticking(3000) if solver is lagrange else Budget(3600)
        solution = solver(instance, budget, np.random.default_rng(0), problem=problem)
        assert not gaps.beats(posed, budget.bound, optimum), solver
        if solver in (exact, auto):
            assert gaps.equal(posed, optimum, value(solution)), solver
            assert gaps.equal(posed, optimum, budget.bound), solver
        else:
            assert solution is None or value(solution) is not None
    return True
