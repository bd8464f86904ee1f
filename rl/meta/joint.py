"""`ddpg`: the networks of `meta-rl`, trained on all tasks together with no inner step, and fine-tuned when scored."""

import math
from functools import partial

import torch

from .learner import MetaLearner
from .model import RATE_SCALE, Transitions

# The step size of the critic's weights, the log of how much the deviations of rewards count, and the step sizes of
# the two networks. Each in turn is set to its best value on the validation tasks.
CHOICES = {
    "rate.metric": (0.5, 1.0, 2.0, 4.0, 10.0, 100.0),
    "rate.contrast": (-0.5, 0.0, 0.5, 1.0, 1.5),
    "rate.actor": (0.001, 0.03, 0.1, 0.3, 1.0),
    "rate.critic": (0.001, 0.1, 0.3, 1.0, 3.0),
}


class JointLearner(MetaLearner):
    adapts_in_training = False

    @staticmethod
    def _weight_loss(weights: torch.Tensor, true_weights: torch.Tensor, batch: Transitions) -> torch.Tensor:
        """The plain squared error of the copies' rewards, so that fine-tuning starts from the mean task."""
        terms = batch.terms * batch.real[..., None]
        return (terms * (weights - true_weights)[:, None]).sum(-1).square().sum(-1) / (terms.square().sum((1, 2)) + 1)

    def finish(self) -> None:
        for rate in (*CHOICES, "rate.metric"):
            self._set(rate, max(CHOICES[rate], key=partial(self._score, rate)))

    def _score(self, rate: str, value: float) -> float:
        self._set(rate, value)
        return self.validate()

    def _set(self, rate: str, value: float) -> None:
        for name, parameter in self.parameters.items():
            if name == rate == "rate.metric":
                parameter.detach().copy_(math.sqrt(value) * torch.eye(3))
            elif name.startswith(rate):
                parameter.detach().fill_(value if rate == "rate.contrast" else math.log(value) / RATE_SCALE)
