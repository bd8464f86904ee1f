"""The interface of a replacement policy, and the checks around one that a user wrote."""

import copy
from typing import Any, Protocol

import numpy as np

from ...formulations.errors import Infeasible, InputError
from .traces import Trace


class ReplacementPolicy(Protocol):
    """Decides for one cache. Items larger than the cache never reach it.

    Give an object, of which each cache gets a deep copy, or a class or function that makes one for each cache.
    Two more methods are optional. `setup(capacity, rng)` is called before the first request.
    `miss(item, size)` is called on each miss, before any eviction: it returns True, or False to decline the item.
    """

    def hit(self, item: int) -> None:
        """An item that the cache holds was asked for."""

    def evict(self) -> int:
        """Forget one item that the cache holds, and return it. Called until the missed item fits.

        Returning the missed item itself declines it.
        """

    def admit(self, item: int, size: int) -> None:
        """There is room now, and the missed item enters the cache."""


class Checked:
    """One cache's copy of a user's policy. It speaks the instance's item indices, where the loop speaks the trace's."""

    def __init__(self, policy: Any, trace: Trace, capacity: int, seed: int) -> None:
        is_factory = isinstance(policy, type) or (callable(policy) and not hasattr(policy, "evict"))
        self._policy = policy() if is_factory else copy.deepcopy(policy)
        for method in ("hit", "evict", "admit"):
            if not callable(getattr(self._policy, method, None)):
                raise InputError(f"a replacement policy needs the methods hit, evict and admit; {method} is missing")
        self._miss = getattr(self._policy, "miss", None)
        self._cache = trace.cache
        self._catalogue: list[int] = trace.catalogue.tolist()
        self._held: dict[int, int] = {}
        if hasattr(self._policy, "setup"):
            self._policy.setup(capacity, np.random.default_rng(seed))

    def hit(self, item: int) -> None:
        self._policy.hit(self._catalogue[item])

    def miss(self, item: int, size: int) -> bool:
        wanted = self._miss is None or self._miss(self._catalogue[item], size)
        if not isinstance(wanted, bool | np.bool_):
            raise Infeasible(f"miss() returned {wanted!r}; it must return True to admit the item or False to decline")
        if wanted:
            self._held[self._catalogue[item]] = item
        return bool(wanted)

    def evict(self) -> int:
        victim = self._policy.evict()
        if not isinstance(victim, int | np.integer):
            raise Infeasible(f"evict() returned {victim!r}; it must return the item to evict")
        if victim not in self._held:
            raise Infeasible(
                f"evict() returned item {victim}, which cache {self._cache} does not hold; "
                "it holds what admit() was given and evict() has not yet returned"
            )
        return self._held.pop(int(victim))

    def admit(self, item: int, size: int) -> None:
        self._policy.admit(self._catalogue[item], size)
