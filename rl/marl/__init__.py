"""Multi-agent RL for delivery: each user decides what its own cache keeps."""

from .solver import Marl as Marl
