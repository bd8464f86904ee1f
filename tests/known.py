"""The instances with known optima that ship with the package, and a way to run a solver in this process."""

from dataclasses import replace
from functools import partial
from importlib.resources import files
from itertools import count

import numpy as np
from cachegap.formulations import Budget, PlacementInstance, read_instance, score
from cachegap.formulations.problems import problem_for

OPTIMA = files("cachegap.evaluation") / "optima"
NAMES = sorted(path.name.removesuffix(".json") for path in OPTIMA.iterdir() if path.name.endswith(".json"))
# One station with room for four unit items, which are asked for 4, 3, 2 and 1 times.
FOUR = PlacementInstance(
    size=[1] * 4,
    capacity=[4],
    backhaul=[1e7],
    links=[[0, 0, 1e7]],
    demand=[[0, 0, item, 4 - item] for item in range(4)],
    weights=[[1, 0, 0]],
)


def known(name):
    return read_instance(OPTIMA / f"{name}.json")


def run(solver, instance, budget=None, **options):
    """The objective and the bound. The limit is far away, so that a busy machine changes nothing."""
    budget = budget or Budget(3600)
    solution = solver(instance, budget, np.random.default_rng(0), **options)
    return score(instance, solution).objective, budget.bound


def replay(instance, policy, rng, **options):
    return problem_for(instance).replay(instance, policy, rng, **options)


def ticking(ticks, **options):
    """A budget that runs out after its clock has been read so many times."""
    clock = count()
    return Budget(1000 * ticks, clock=lambda: 1000 * next(clock), **options)


def tuned(problem, *params, **named):
    """The problem with other parameters for its relaxation, to be given to a solver as `problem=`."""
    relaxation = problem.own_bounds.relaxation
    bounds = problem.own_bounds._replace(relaxation=lambda *own: relaxation(*own, *params, **named))
    # A search that is merely copied does not count as the problem's own, and `auto` and `exact` would not run it.
    return replace(problem, bounds=bounds, search=partial(problem.search))
