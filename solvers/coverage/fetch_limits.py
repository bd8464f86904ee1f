"""Placement for one slot with a limit on each station's downloads. docs/reference/proofs.md proves the bound."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Bools, Ints
from ...formulations.placement.coverage import coverage, with_fetch_limit
from ...formulations.placement.instance import PlacementInstance, PlacementSolution
from ...heuristics.coverage.fetch_limits import FetchLimitedSearch, with_idle_copies
from ..bracket import Bracket
from ..rounds import efforts, own_rounds, run
from .milp import placement_milp
from .params import COPIES
from .relaxation import Copies

MOST_ROUNDS, PATIENCE, LAST_SWEEPS = 8, 2, 200


class Solved(NamedTuple):
    solution: PlacementSolution
    objective: float
    bound: float


def solve_limited(instance: PlacementInstance, fetch_limit: Ints, budget: Budget, rng: np.random.Generator) -> Solved:
    """The best placement that fits the time limit, in which no station fetches over its `fetch_limit` of bytes."""
    binds = bool((fetch_limit < instance.capacity).any())
    relaxation = _relaxed(instance, fetch_limit, budget, rng, MOST_ROUNDS if binds else 1, anneals=binds)
    bracket, search = relaxation.bracket, relaxation.search
    if not bracket.done() and binds:
        relaxation.finish()
    elif not bracket.done():
        inner = Bracket(instance, budget.share(1))
        run(own_rounds(inner, rng))
        bracket.offer(inner.solution)
        if inner.bound is not None:
            bracket.prove(inner.bound)
    # Those solvers break ties at will, and may fetch what gains nothing.
    search.round(search.cover.stored_in(bracket.solution.contents).astype(float))
    if search.cover.demands and not bracket.done():
        search.improve(LAST_SWEEPS)
    return _solved(relaxation)


def bracket_limited(instance: PlacementInstance, fetch_limit: Ints, budget: Budget, rounds: int) -> Solved:
    """A placement and a bound after a fixed effort, which doubles with each round."""
    return _solved(_relaxed(instance, fetch_limit, budget, np.random.default_rng(0), rounds, anneals=False))


def _relaxed(
    instance: PlacementInstance, limit: Ints, budget: Budget, rng: np.random.Generator, rounds: int, *, anneals: bool
) -> Copies:
    cover, bracket = with_fetch_limit(instance, coverage(instance), limit), Bracket(instance, budget)

    def solution_of(stored: Bools) -> PlacementSolution:
        return PlacementSolution([with_idle_copies(instance, cover.contents(stored))])

    make_search = partial(FetchLimitedSearch, cover=cover, solution_of=solution_of)
    relaxation = Copies(make_search, partial(placement_milp, cover=cover), bracket, rng)
    relaxation.search.greedy()
    for effort in islice(efforts(bracket, PATIENCE), rounds if cover.demands else 1):
        relaxation.tighten(effort)
        if anneals and cover.demands:
            relaxation.search.improve(COPIES.sweeps * effort)
    if bracket.bound is None:  # The time was up before the first round.
        relaxation.tighten(1)
    return relaxation


def _solved(relaxation: Copies) -> Solved:
    bracket, solution = relaxation.bracket, relaxation.search.solution_of(relaxation.search.best)
    assert isinstance(solution, PlacementSolution)
    assert bracket.bound is not None
    return Solved(solution, bracket.offer(solution), bracket.bound)
