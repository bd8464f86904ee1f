"""Ways to hand a knapsack row with huge or fine weights to a solver that computes with tolerances."""

from ...formulations.arrays import Floats
from .program import GRID, Knapsack, Program

DIGIT = 1000


def on_grid(row: Knapsack, *, round_up: bool) -> Knapsack:
    """Rounded down, it allows every subset that fits, and so keeps bounds valid. Rounded up, it allows no other."""
    step = max(1, -(-row.capacity // GRID))
    capacity = row.capacity // step
    weights = [capacity + 1 if w > row.capacity else -(-w // step) if round_up else w // step for w in row.weights]
    return Knapsack(row.columns, weights, capacity)


def overfilled(row: Knapsack, x: Floats) -> bool:
    return (
        sum(weight for weight, on in zip(row.weights, (x[row.columns] > 0.5).tolist(), strict=True) if on)
        > row.capacity
    )


def cover_cut(row: Knapsack, x: Floats) -> Knapsack:
    """For an `x` that overfills the row: an inequality that every fitting subset obeys and `x` does not."""
    taken = sorted((w, column) for column, w in zip(row.columns, row.weights, strict=True) if x[column] > 0.5)
    cover, total = [], 0
    while total <= row.capacity:
        cover.append(taken.pop())
        total += cover[-1][0]
    as_large = (column for column, weight in zip(row.columns, row.weights, strict=True) if weight >= cover[0][0])
    columns = sorted({column for _, column in cover}.union(as_large))
    return Knapsack(columns, [1] * len(columns), len(cover) - 1)


def add_in_digits(program: Program, row: Knapsack) -> None:
    """Add the row exactly, as long addition: one row of small whole numbers a digit, joined by integer carries."""
    weights, capacity, carry_in = [min(weight, row.capacity + 1) for weight in row.weights], row.capacity, None
    while True:
        last = max(capacity, *weights) < DIGIT
        digits = {column: weight % DIGIT for column, weight in zip(row.columns, weights, strict=True) if weight % DIGIT}
        if carry_in is not None:
            digits[carry_in] = 1
        if not last:
            carry_in = program.add_column(0, len(weights), integer=True)
            digits[carry_in] = -DIGIT
        program.add_row(list(digits), list(digits.values()), capacity % DIGIT)
        if last:
            return
        weights, capacity = [weight // DIGIT for weight in weights], capacity // DIGIT
