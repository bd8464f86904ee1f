"""What the solvers know of a built-in problem, beyond its Pyomo model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..formulations.data.arrays import Floats
from ..formulations.errors import Skipped
from ..formulations.solution import Solution
from .bracket import Bracket
from .mip.milp import Milp
from .rounds import Relaxation, run_rounds


class Methods(NamedTuple):
    """`loose_bound` and `quick_solution` take no search, so that there is a bracket however little time is left.

    `milp(instance, most_terms)` is the reduced MILP, and `round` offers a solution from a point of its LP relaxation.
    `extended(instance, extension)` is for variants: it puts a rule in the terms of the Lagrangian, where it can.
    """

    loose_bound: Callable[[Any], float]
    quick_solution: Callable[[Any], Solution] | None
    relaxation: Callable[[Bracket, np.random.Generator], Relaxation]
    milp: Callable[[Any, int], Milp]
    round: Callable[[Bracket, np.random.Generator, Floats], None]
    extended: Callable[[Any, Any], Any] | None = None

    def solve(self, bracket: Bracket, rng: np.random.Generator, rivals: Callable[[], None] = lambda: None) -> Solution:
        """What `auto` does on the unchanged problem."""
        bracket.prove(self.loose_bound(bracket.instance))
        if self.quick_solution:
            bracket.offer(self.quick_solution(bracket.instance))
        try:
            relaxation = self.relaxation(bracket, rng)
        except Skipped:
            rivals()
        else:
            run_rounds(relaxation, bracket, rivals)
        return bracket.solution
