"""The Lagrangian solver."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.solution import Solution
from .bracket import Bracket
from .rounds import Relaxation, RoundParams, efforts


def lagrange(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """A Lagrangian relaxation's bound, and the solution rounded from it. It builds no model."""
    bracket = Bracket(instance, budget, problem)
    bounds = bracket.problem.own_bounds
    if bounds.loose:
        bracket.prove(bounds.loose(instance))
    relaxation = bounds.relaxation(bracket, rng) if bounds.relaxation else variant_relaxation(bracket, rng)
    if relaxation is None:
        raise Skipped(f"has no relaxation of {bracket.problem.name}; use auto or lp")
    for effort in efforts(bracket, RoundParams(patience=1)):
        relaxation.tighten(effort)
    return bracket.solution


def variant_relaxation(bracket: Bracket, rng: np.random.Generator) -> Relaxation | None:
    """The relaxation with the variant's rows in it, where its problem and its rule allow that."""
    extension, relax = bracket.problem.extension, bracket.problem.origin.own_bounds.variant_relaxation
    return relax(bracket, rng) if extension and not extension.replaced and relax else None
