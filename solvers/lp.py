"""The solver that relaxes the Pyomo model."""

from math import ceil

import numpy as np

from ..formulations.budget import Budget
from ..formulations.instance import Instance
from ..formulations.solution import Solution
from ..heuristics.copies.search import CopySearch
from ..heuristics.holds.coded import CodedSearch
from .bracket import Bracket
from .exact import model_within
from .mip.linear import relax
from .mip.program import program_of


def lp(instance: Instance, budget: Budget, rng: np.random.Generator) -> Solution:
    """The linear relaxation's bound, and its solution rounded to fit."""
    model = model_within(instance, budget)
    bracket, program = Bracket(instance, budget), program_of(model)
    x, bound = relax(program, budget.share(0.9))
    program.load(x)
    if instance.problem == "delivery":
        bracket.prove(max(ceil(bound), 0))
        CodedSearch(bracket, rng, model.sharing).round(np.array([hold.value for hold in model.hold.values()], float))
    else:
        bracket.prove(-bound)
        stored = np.array([store.value for store in model.store.values()], float)
        CopySearch(bracket, rng, model.coverage).round(stored)
    return bracket.solution
