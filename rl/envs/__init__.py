"""Gymnasium and PettingZoo environments over the episodes that the harness scores, and their agents as solvers.

docs/reference/learning.md says what all of them take and give.
"""

from .delivery import DeliveryEnv as DeliveryEnv
from .delivery import EvictionEnv as EvictionEnv
from .placement import PlacementEnv as PlacementEnv
