"""Replacement policies, and the loop that runs them.

Caches start empty. An item larger than the cache always misses, and the policy never hears of it. Under expiry, a
request for a held but stale item is a `hit` to the policy; it costs a transmission, which renews the copy in place. An
item that will not be fresh in the next slot is not offered. In placement and routing the policy replays the `history`
of the cache's own users, and is skipped without one. Caches on separate links all get the same random numbers, so that
each does what it would do alone.

Each cache counts in the greatest common divisor of its items' sizes, so the unit of size changes no decision. Where a
paper leaves open how sizes count, the policy follows libCacheSim 0.3.5, and the tests compare their counts.
"""

from importlib import import_module
from typing import Any

from ...formulations.source_hash import source_hash
from . import loop
from .cache import Cache
from .policies import POLICIES
from .policy import ReplacementPolicy

__all__ = ["POLICIES", "Cache", "ReplacementPolicy"]

source_hash(__file__, loop.__file__)  # A policy's loop is made on first use, when its files may have changed.


def __getattr__(name: str) -> Any:
    """The manual has users import these two from here."""
    if name not in ("count_misses", "MissCounts"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("..traces.counting", __name__), name)
