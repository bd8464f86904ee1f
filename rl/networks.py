"""The networks of `layers` in PyTorch, as functions of their parameters, and the learner that holds those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..formulations.data.arrays import Array
from .params import LearningParams
from .training_set import Settings, TrainingSet

Parameters = dict[str, Tensor]
# Takes one step of the optimiser on a loss.
Step = Callable[[Tensor], None]
OwnSettings = TypeVar("OwnSettings", bound=Settings)


def forward(parameters: Parameters, name: str, inputs: Tensor) -> Tensor:
    """From [copies, rows, inputs] to [copies, rows, outputs]."""

    def layer(which: str, values: Tensor) -> Tensor:
        return torch.baddbmm(parameters[f"{name}.{which}_bias"], values, parameters[f"{name}.{which}"])

    hidden = layer("second", layer("first", inputs).relu()).relu()
    return torch.baddbmm(layer("last", hidden), inputs, parameters[f"{name}.direct"])


def as_tensors(arrays: dict[str, Array], device: torch.device | str = "cpu") -> Parameters:
    return {name: torch.tensor(array, device=device, requires_grad=True) for name, array in arrays.items()}


def as_arrays(parameters: Parameters) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in parameters.items()}


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from more, and sums then come out the same on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Learner(ABC, Generic[OwnSettings]):
    """What `training.train` runs. All that it learns is in `parameters`.

    One whose networks fit a single shape of instance sets `shape`.
    """

    def __init__(
        self,
        settings: OwnSettings,
        training_set: TrainingSet,
        rng: np.random.Generator,
        device: torch.device,
        params: LearningParams,
    ) -> None:
        self.settings, self.training_set, self.device, self.params = settings, training_set, device, params
        self.shape: dict[str, int] = {}
        self.parameters = as_tensors(self.set_up(rng), device)

    @abstractmethod
    def set_up(self, rng: np.random.Generator) -> dict[str, Array]:
        """Draw the episodes that stay fixed, and return the initial parameters."""

    @abstractmethod
    def improve(self, step: Step, rng: np.random.Generator) -> dict[str, float]:
        """Play one iteration's episodes, call `step` with each loss, and return diagnostics."""

    @abstractmethod
    def validate(self) -> float:
        """The score on fixed validation episodes. Higher is better."""

    def finish(self) -> None:
        """Tune what is tuned after the last iteration, if anything."""


def column_means(names: Sequence[str], rows: list[list[float]]) -> dict[str, float]:
    return dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
