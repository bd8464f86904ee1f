"""The instances with known optima that ship with the package, and a way to run a solver in this process."""

from dataclasses import replace
from importlib import import_module
from importlib.resources import files
from itertools import count
from pkgutil import walk_packages

import numpy as np
from cachegap import heuristics, solvers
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


def tune(monkeypatch, params, **changes):
    """Change these parameters in every module that has them, since each imports them by name."""
    changed = params._replace(**changes)
    for package in (heuristics, solvers):
        for found in walk_packages(package.__path__, f"{package.__name__}."):
            module = import_module(found.name)
            for name in [name for name, value in vars(module).items() if value is params]:
                monkeypatch.setattr(module, name, changed)


def tuned(problem, *params, **named):
    """The problem with other parameters for its relaxation, to be given to a solver as `problem=`."""
    bounds = problem.own_bounds
    return replace(problem, bounds=bounds._replace(relaxation=lambda *own: bounds.relaxation(*own, *params, **named)))
