"""The solver that combines the others.

It first reports a bound that needs no search. It then runs rounds of the Lagrangian relaxation and of local search,
each twice as long as the last, and the built-in heuristics that could beat it. Once the rounds stall, a small model
goes to HiGHS. Above a target gap, rounds go on until the time is up. The `params.py` of each search has its thresholds.
"""

import numpy as np

from ..formulations.budget import Budget
from ..formulations.errors import Skipped
from ..formulations.instance import Instance
from ..formulations.milp.terms import terms_limited_to
from ..formulations.problem import Problem
from ..formulations.solution import Solution
from .bracket import Bracket
from .exact import milp_within
from .lagrange import variant_relaxation
from .mip.branching import SMALL_MODEL, BranchAndBound
from .mip.linear import relax
from .mip.milp import milp_of
from .problems import methods_of
from .rivals import Rivals
from .rounds import run_rounds

# Of the time left: for the problem without a variant's rule; and for the LP of a model that HiGHS may not finish.
UNCHANGED_SHARE, LP_SHARE = 0.2, 0.4


def auto(
    instance: Instance, budget: Budget, rng: np.random.Generator, *, problem: Problem | None = None
) -> Solution | None:
    """The best solution and bound that fit the time limit, at any size.

    Rounds of a Lagrangian relaxation and local search run until they stall. HiGHS then takes what is small enough.
    """
    bracket = Bracket(instance, budget, problem)
    if methods := methods_of(bracket.problem):
        rivals = Rivals(bracket, rng)
        methods.solve(bracket, rng, rivals.try_quick_ones)
        rivals.try_local_search()
    else:
        _solve_from_the_model(bracket, rng)
    return bracket.solution


def _solve_from_the_model(bracket: Bracket, rng: np.random.Generator) -> None:
    """For a variant or a problem of the user's: what the unchanged problem gives, the Lagrangian, the LP, and HiGHS."""
    instance, problem, budget = bracket.instance, bracket.problem, bracket.budget
    if unchanged := problem.rules.origin if problem.rules else problem.base:
        inner = budget.share(UNCHANGED_SHARE)
        bracket.consider(auto(instance, inner, rng, problem=unchanged))
        if problem.base and inner.bound is not None:
            bracket.prove(inner.bound)
    if bracket.done():
        return
    try:
        with terms_limited_to(SMALL_MODEL):
            milp = milp_of(problem, instance)
    except Skipped:
        if relaxation := variant_relaxation(bracket, rng):
            run_rounds(relaxation, bracket, to_target=False)
        if bracket.done():
            return
        try:
            milp = milp_within(problem, instance, budget.share(1))
        except Skipped as reason:
            if relaxation and budget.target_gap:
                run_rounds(relaxation, bracket)
            if bracket.bound is None:
                raise Skipped(f"no bound can be proven at this size: {str(reason).partition(';')[0]}") from None
            return
    if milp.form.matrix.nnz > SMALL_MODEL:
        bracket.prove(milp.form.sign * relax(milp.form, budget.share(LP_SHARE))[1])
    BranchAndBound(milp, bracket).run()
