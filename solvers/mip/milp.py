"""An instance as a MILP, with the way to and from its solutions."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...formulations.data.arrays import Array, Floats
from ...formulations.instance import Instance
from ...formulations.milp.standard_form import StandardForm
from ...formulations.problem import Problem
from ...formulations.solution import Solution


class Milp(NamedTuple):
    """`point` gives a solution's value of each integer variable, or NaN. `names` are those of the first variables."""

    form: StandardForm
    solution: Callable[[Floats], Solution]
    point: Callable[[Any], Array]
    names: Callable[[], Iterable[str]]


def milp_of(problem: Problem, instance: Instance, model: Any = None) -> Milp:
    """From the problem's plain model, or from the given Pyomo model."""
    from ...formulations.milp.linearize import Linearized  # Reduced models need no Pyomo.

    model = problem.build_model(instance) if model is None else model
    linear, extension = Linearized(model), problem.extension
    if extension:
        extension.check_same_rule(linear)

    def solution(x: Floats) -> Solution:
        linear.load(x)
        return problem.extract(instance, model)

    def point(solution: Solution) -> Floats:
        linear.load(np.full(len(linear.variables), np.nan))
        if problem.start_from:
            problem.start_from(instance, model, solution)
        x = linear.point()
        if extension and np.isnan(x).any():
            # The rule has run on both models, and has added its variables to them in the same order.
            x[np.isnan(x)] = extension.point(solution)[~extension.decided]
        return x

    return Milp(linear.form, solution, point, lambda: (variable.name for variable in linear.variables))
