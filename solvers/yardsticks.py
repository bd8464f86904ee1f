"""What the yardsticks of online solvers tell the harness. docs/reference/proofs.md has the argument."""

from typing import Any, Protocol

import numpy as np

from ..formulations.data.arrays import Array, Floats

# These go as a run's metrics. None of them bounds the optimum, so none goes through `Budget.report`.
FIXED_BOUND, PRELOADED, PRELOADED_BOUND, ROUNDS = "best_fixed_bound", "preloaded", "preloaded_bound", "rounds"
ONLINE_BOUND = "online_bound"
FINDINGS = (FIXED_BOUND, PRELOADED, PRELOADED_BOUND, ROUNDS, ONLINE_BOUND)
# The chance that requests which were drawn from their law are taken to contradict it.
FALSE_ALARM = 1e-9


class Expectation(Protocol):
    """An instance whose request law is known.

    `bound` limits what `of` gives for any solution, and is None where it takes a solver to find a reference.
    `quick` says that this solver may run unasked. `rounding` is how far floats may put `of` and `bound` apart.
    """

    bound: float | None
    quick: bool
    rounding: float

    def of(self, solution: Any) -> float:
        """The objective that its contents earn on average, were each slot's requests drawn anew."""


def contradicts(count: Array, mean: Floats) -> bool:
    """Whether some count of independent events is too far from its mean, by Chernoff's bound for either tail."""
    if ((count > 0) & (mean <= 0)).any():
        return True
    ratio = np.divide(count, mean, out=np.ones(len(mean)), where=count > 0)
    return bool((count * np.log(ratio) - count + mean > np.log(2 * max(len(mean), 1) / FALSE_ALARM)).any())
