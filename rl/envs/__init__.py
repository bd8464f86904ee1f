"""Gymnasium and PettingZoo environments over the episodes that the harness scores, and their agents as solvers."""

import gymnasium

from .delivery import DeliveryEnv as DeliveryEnv
from .eviction import EvictionEnv as EvictionEnv
from .placement import PlacementEnv as PlacementEnv

gymnasium.register("cachegap/Placement-v0", f"{__name__}:PlacementEnv")
gymnasium.register("cachegap/Eviction-v0", f"{__name__}:EvictionEnv")
