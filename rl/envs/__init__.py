"""Gymnasium and PettingZoo environments over the episodes that the harness scores, and their agents as solvers.

Each takes a source with its options, and a part: "train", "validation" or "test". It can be deep-copied or pickled in
the middle of an episode. With `render_mode` "ansi" or "rgb_array", `render()` gives text or an image.

The Gymnasium ones are registered as `cachegap/Eviction-v0` and `cachegap/Placement-v0`, and pass Stable-Baselines3's
`check_env`. Their mask is in `info["action_mask"]` and `action_masks()`.
"""

from .delivery import DeliveryEnv as DeliveryEnv
from .delivery import EvictionEnv as EvictionEnv
from .placement import PlacementEnv as PlacementEnv
