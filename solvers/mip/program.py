"""A Pyomo model as arrays, with its knapsack rows kept apart in exact numbers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd, inf, lcm
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn
from scipy.sparse import csr_array

from ...formulations.arrays import Floats
from ...formulations.errors import InputError

# Whole coefficients up to this size are safe inside HiGHS's tolerances.
GRID = 10**6


class Knapsack(NamedTuple):
    """Σ weight · x ≤ capacity over 0/1 variables, in Python's unbounded integers."""

    columns: list[int]
    weights: list[int]
    capacity: int

    @classmethod
    def reduced(cls, columns: list[int], weights: Sequence[float], capacity: float) -> "Knapsack":
        """The same row in the smallest whole numbers. Every float is a fraction, so nothing is lost."""
        if not all(isinstance(weight, int) for weight in weights):
            fractions = [Fraction(weight) for weight in weights]
            scale = lcm(*(fraction.denominator for fraction in fractions))
            return cls.reduced(columns, [int(f * scale) for f in fractions], int(Fraction(capacity) * scale // 1))
        whole = [int(weight) for weight in weights]
        unit = gcd(*whole)
        return cls(columns, [weight // unit for weight in whole], min(int(capacity // 1), sum(whole)) // unit)


@dataclass
class Program:
    """Minimise `cost · x + offset`. The model's own objective is `sign` times that."""

    variables: list[Any] = field(default_factory=list)
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)
    integer: list[bool] = field(default_factory=list)
    cost: list[float] = field(default_factory=list)
    offset: float = 0
    sign: int = 1
    row_start: list[int] = field(default_factory=lambda: [0])
    row_column: list[int] = field(default_factory=list)
    row_value: list[float] = field(default_factory=list)
    row_lower: list[float] = field(default_factory=list)
    row_upper: list[float] = field(default_factory=list)
    knapsacks: list[Knapsack] = field(default_factory=list)

    def add_column(self, lower: float, upper: float, *, integer: bool) -> int:
        self.lower.append(lower)
        self.upper.append(upper)
        self.integer.append(integer)
        self.cost.append(0)
        return len(self.cost) - 1

    def add_row(self, columns: Sequence[int], values: Sequence[float], upper: float, lower: float = -inf) -> None:
        self.row_column += columns
        self.row_value += values
        self.row_start.append(len(self.row_column))
        self.row_lower.append(lower)
        self.row_upper.append(upper)

    def copy(self) -> "Program":
        return Program(*map(copy, vars(self).values()))

    def matrix(self) -> csr_array:
        entries = (np.array(self.row_value, float), np.array(self.row_column, int), self.row_start)
        return csr_array(entries, shape=(len(self.row_lower), len(self.cost)))

    def load(self, x: Floats) -> None:
        """Write a solution into the model's variables."""
        for variable, value in zip(self.variables, x.tolist(), strict=False):
            variable.set_value(value, skip_validation=True)


def program_of(model: pyo.ConcreteModel) -> Program:
    program = Program(variables=list(model.component_data_objects(pyo.Var)))
    column_of = {id(variable): column for column, variable in enumerate(program.variables)}
    for variable in program.variables:
        lower, upper = (variable.value, variable.value) if variable.fixed else variable.bounds
        program.add_column(_or(lower, -inf), _or(upper, inf), integer=variable.is_integer())
    binary = [
        whole and 0 <= low <= high <= 1
        for whole, low, high in zip(program.integer, program.lower, program.upper, strict=True)
    ]

    def linear(name: str, expression: Any) -> tuple[list[int], Sequence[float], float]:
        terms = generate_standard_repn(expression, quadratic=False)
        if not terms.is_linear():
            raise InputError(f"{name} is not linear, and HiGHS is given only linear models")
        return [column_of[id(variable)] for variable in terms.linear_vars], terms.linear_coefs, terms.constant

    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
        columns, values, constant = linear(constraint.parent_component().name, body)
        if lower is None and upper is not None and values and min(values) > 0 and all(binary[c] for c in columns):
            row = Knapsack.reduced(columns, values, upper - constant)
            if max(row.capacity, *row.weights) <= GRID:
                program.add_row(*row)
            else:
                program.knapsacks.append(row)
        else:
            program.add_row(columns, values, _or(upper, inf) - constant, _or(lower, -inf) - constant)

    (objective,) = model.component_data_objects(pyo.Objective, active=True)
    program.sign = 1 if objective.is_minimizing() else -1
    columns, values, constant = linear("the objective", objective.expr)
    program.offset = program.sign * constant
    for column, value in zip(columns, values, strict=True):
        program.cost[column] = program.sign * value
    return program


def _or(limit: float | None, absent: float) -> float:
    return absent if limit is None else limit
