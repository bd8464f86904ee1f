"""For learners whose networks have an input for each item, and so fit one shape of instance and ship no policy."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..formulations.errors import InputError, Skipped
from .policy import LearnedSolver, Policy
from .training_set import Draw, TrainingSet

# Such as {"users": 4, "items": 9}.
Shape = dict[str, int]


def of_shape(training_set: TrainingSet, shape_of: Callable[[Any], Shape], shape: Shape) -> TrainingSet:
    """The same, but refusing to draw an instance of another shape."""

    def checked(draw: Draw, rng: np.random.Generator) -> Any:
        instance = draw(rng)
        if shape_of(instance) != shape:
            raise InputError(
                f"these networks fit one shape, but the source has parts with {_in_words(shape)} and with "
                f"{_in_words(shape_of(instance))}; train on a generated scenario or an instance file"
            )
        return instance

    train, validation = partial(checked, training_set.train), partial(checked, training_set.validation)
    return training_set._replace(train=train, validation=validation)


class OneShapeSolver(LearnedSolver):
    def __init__(self, solver: str, policy: Path | Policy | None, dimensions: Collection[str]) -> None:
        self._advice = f"run  cachegap train SOURCE --solver {solver} --out FILE  and use {solver}:policy=FILE"
        if policy is None:
            raise Skipped(f"needs a policy for this scenario: {self._advice}")
        super().__init__(solver, policy)
        if self.policy.shape.keys() != set(dimensions):
            raise InputError(f"{self.place}: damaged: it does not say which shape it was trained for")

    def skip_unless_trained_for(self, shape: Shape) -> None:
        if shape != self.policy.shape:
            raise Skipped(f"its policy is for {_in_words(self.policy.shape)}, not {_in_words(shape)}: {self._advice}")


def _in_words(shape: Shape) -> str:
    return " and ".join(f"{count:,} {name.removesuffix('s') if count == 1 else name}" for name, count in shape.items())
