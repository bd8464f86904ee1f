"""One cache that is asked request by request, for the `replay` of a user's problem."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np

from ...formulations.data.arrays import Array, Ints, ints, whole_number
from ...formulations.errors import InputError
from ...formulations.progress import METER
from ...formulations.source_hash import source_hash
from .replay import NEVER, NONE, Checked, compiled_for, is_built_in, started, steps_of
from .trace import Trace

source_hash(__file__)  # A step is compiled on first use, when this file may have changed.


class Cache:
    """A cache that starts empty, under the `policy` that `Problem.replay` was given, or one of `POLICIES`.

    `size` has the bytes of each item, and `requests` is the most that it will be asked. `item in cache` says whether
    it holds an item, and `list(cache)` gives all that it holds. Neither tells the policy anything.
    """

    def __init__(
        self, policy: Any, size: Sequence[int] | Ints, capacity: int, rng: np.random.Generator, *, requests: int
    ) -> None:
        size, self._most = ints("size", size), whole_number("requests", requests, 0)
        # Policies allocate for the trace that is to come. In the worst one, all requests are for one item.
        worst = Trace(0, slice(None), np.zeros(self._most, np.uint32), size, np.arange(len(size)), 0)
        seed = int(rng.integers(2**62))
        state, size, self._free, _ = started(policy, worst, whole_number("capacity", capacity, 0), seed)
        latest = np.full(len(size), NONE, np.int32)
        self._latest, self._positions = latest.data, METER.counted(self._most)
        self._fixed: tuple[Any, ...]
        if is_built_in(policy):
            self._fixed = state, size, self._free, latest, latest[:0]
            # Numba would take longer to find the types of the arguments in each call than the policy takes.
            types = tuple(map(numba.typeof, (*self._fixed, 0, 0, 0)))
            self._step = compiled_for(policy, _step_of).compile(types)
        else:
            self._fixed, self._step = (state, size.data, self._free, latest.data, latest[:0]), _step_of(Checked)

    def request(self, item: int) -> bool:
        """Whether it is a hit. A missed item is offered to the policy, which may evict others for it."""
        if not 0 <= item < len(self._latest):
            raise InputError(f"the cache was asked for item {item}, and its items are 0 to {len(self._latest) - 1}")
        if (at := next(self._positions, None)) is None:
            raise InputError(f"the cache was made for {self._most:,} requests, and is asked for more")
        is_hit = self._latest[item] != NONE
        self._free = self._step(*self._fixed, item, at, self._free)
        return is_hit

    def __contains__(self, item: int) -> bool:
        return 0 <= item < len(self._latest) and self._latest[item] != NONE

    def __iter__(self) -> Iterator[int]:
        return (item for item, latest in enumerate(self._latest) if latest != NONE)


def _step_of(kind: Any) -> Callable[..., int]:
    hit, offer = steps_of(kind)

    def step(policy: Any, size: Ints, capacity: int, latest: Array, until: Array, item: int, at: int, free: int) -> int:
        if latest[item] != NONE:
            hit(policy, item, at, NEVER)
        elif size[item] <= capacity:
            return offer(policy, item, at, NEVER, free, size, latest, until)
        return free

    return step
