"""`ddpg`: the networks of `meta-rl`, trained on all tasks together with no inner step, and fine-tuned when scored."""

import math
from itertools import product

import torch

from .learner import MetaLearner
from .model import RATE_SCALE, Transitions

# For the critic's weights: step sizes, and how much the deviations of rewards count beside their mean.
WEIGHT_RATES, CONTRASTS = (0.5, 1.5, 5.0, 100.0), (1.0, 1.6, 2.5, 4.0)
NETWORK_RATES = (0.001, 0.03, 0.1, 0.3, 1.0)


class JointLearner(MetaLearner):
    adapts_in_training = False

    @staticmethod
    def _weight_loss(weights: torch.Tensor, true_weights: torch.Tensor, batch: Transitions) -> torch.Tensor:
        """Fine-tuning starts from the mean task."""
        return (weights - true_weights).square().sum(-1)

    def finish(self) -> None:
        """Set each step size to its best value on the validation tasks."""
        metric, contrast = self.parameters["rate.metric"], self.parameters["rate.contrast"]

        def with_weight_rates(rates: tuple[float, float]) -> float:
            metric.detach().copy_(math.sqrt(rates[0]) * torch.eye(3))
            contrast.detach().fill_(math.log(rates[1]))
            return self.validate()

        with_weight_rates(max(product(WEIGHT_RATES, CONTRASTS), key=with_weight_rates))
        for network in ("actor", "critic"):

            def with_rate(rate: float, network: str = network) -> float:
                for name, parameter in self.parameters.items():
                    if name.startswith(f"rate.{network}."):
                        parameter.detach().fill_(math.log(rate) / RATE_SCALE)
                return self.validate()

            with_rate(max(NETWORK_RATES, key=with_rate))
