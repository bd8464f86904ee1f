"""The Lagrangian solver."""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.problem import Problem
from ..formulations.solution import Solution
from .bracket import Bracket
from .problems import methods_of
from .rounds import Relaxation, efforts


def lagrange(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """A Lagrangian relaxation's bound, and the solution rounded from it. It builds no model."""
    bracket = Bracket(instance, budget, problem)
    if methods := methods_of(bracket.problem):
        bracket.prove(methods.loose_bound(instance))
    relaxation = methods.relaxation(bracket, rng) if methods else variant_relaxation(bracket, rng)
    if relaxation is None:
        raise Skipped(f"has no relaxation of {bracket.problem.name}; use auto or lp")
    for effort in efforts(bracket, patience=1):
        relaxation.tighten(effort)
    return bracket.solution


def variant_relaxation(bracket: Bracket, rng: np.random.Generator) -> Relaxation | None:
    """The relaxation with the variant's rows in it, where its problem and its rule allow that."""
    from .coverage.variant import ExtendedCopies  # Only variants need Pyomo.

    extension = bracket.problem.extension
    methods = methods_of(extension.origin) if extension and not extension.replaced else None
    extended = methods.extended(bracket.instance, extension) if methods and methods.extended else None
    return ExtendedCopies(extended, bracket, rng) if extended else None
