"""What users import of the replacement policies. docs/reference/solvers.md has the rules of a replay."""

from .traces.cache import Cache
from .traces.online import MissCounts, count_misses
from .traces.policies import POLICIES
from .traces.replay import ReplacementPolicy

__all__ = ["POLICIES", "Cache", "MissCounts", "ReplacementPolicy", "count_misses"]
