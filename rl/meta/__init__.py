"""Meta-RL for placement, and the jointly trained DDPG that it is measured against."""

from typing import TYPE_CHECKING

from ...formulations.lazy import lazy_exports

if TYPE_CHECKING:
    from .solver import Ddpg as Ddpg
    from .solver import MetaRL as MetaRL

__getattr__, __all__ = lazy_exports(__name__, {"solver": ["Ddpg", "MetaRL"]})
