"""The one loop that serves a cache's requests: compiled for a built-in policy, interpreted for a user's."""

import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Array, Ints
from ...formulations.progress import METER
from .policy import Checked
from .prefetch import prefetch
from .traces import UNSTORABLE, Trace

Loop = Callable[..., tuple[int, int]]

NONE = -1
LOOK_AHEAD = 12

_making_a_loop = threading.Lock()


def serve(trace: Trace, policy: Any, capacity: int, seed: int, until: Array | None = None) -> tuple[int, int]:
    """Replay a trace from an empty cache, and return the misses and the missed bytes after the warm-up.

    `until[at]` is set to the request at which the stay that follows request `at` ends, by the item's next request or
    an eviction. That is `at` itself where the item was declined. It is left as it is where the item stays to the end.
    """
    until = np.empty(0, np.int32) if until is None else until
    latest = np.full(trace.items, NONE, np.int32)
    expiry = None if trace.expires is None else (trace.expires, np.empty(trace.items, np.int32))
    state, size, room, unit = started(policy, trace, capacity, seed)
    if not is_built_in(policy):
        # Memory views give plain ints, and quickly.
        arrays = trace.item.data, size.data, room, trace.warmup, latest.data, until
        return loop_of(Checked)(state, *arrays, expiry and tuple(array.data for array in expiry))
    loop = compiled_for(policy, loop_of)
    by_item = state
    while isinstance(by_item, tuple):
        by_item = by_item[0]
    misses, missed_units = loop(state, trace.item, size, room, trace.warmup, latest, until, expiry, by_item)
    return misses, missed_units * unit


def started(policy: Any, trace: Trace, capacity: int, seed: int) -> tuple[Any, Ints, int, int]:
    """A policy's state for an empty cache, with the sizes and the capacity in the unit that it counts in."""
    if not is_built_in(policy):
        return Checked(policy, trace, capacity, seed), trace.size, capacity, 1
    # Policies round shares of the capacity and ratios of sizes. In units, they round alike whatever a size counts.
    unit = trace.unit
    if unit > 1:
        trace, capacity = trace.in_units, capacity // unit
    return policy.empty(trace, capacity, seed), trace.size, capacity, unit


def is_built_in(policy: Any) -> bool:
    return isinstance(policy, type) and issubclass(policy, tuple) and hasattr(policy, "empty")


def loop_of(kind: Any) -> Loop:
    hit, offer = steps_of(kind)
    positions: Any = range if is_built_in(kind) else METER.counted

    def loop(
        policy: Any,
        requests: Array,
        size: Array,
        capacity: int,
        warmup: int,
        latest: Array,
        until: Array,
        expiry: tuple[Array, Array] | None = None,
        by_item: Array | None = None,
    ) -> tuple[int, int]:
        # latest[item] is the last request for an item that is held. by_item is the policy's main array.
        # expiry has each request's `expires`, and that of each held item's copy.
        free, misses, missed_bytes, recording = capacity, 0, 0, len(until) > 0
        for at in positions(len(requests)):
            if by_item is not None and at + LOOK_AHEAD < len(requests):
                soon = requests[at + LOOK_AHEAD]
                prefetch(latest, soon)
                prefetch(size, soon)
                prefetch(by_item, soon)
            item = requests[at]
            held = fresh = latest[item] != NONE
            fresh_until = len(requests)
            if expiry is not None:
                fresh = held and expiry[1][item] >= at
                fresh_until = expiry[1][item] = expiry[1][item] if fresh else expiry[0][at]
            if not fresh and at >= warmup:
                misses += 1
                missed_bytes += size[item]
            if held:
                if recording:
                    until[latest[item]] = at
                latest[item] = at
                hit(policy, item, at, fresh_until)
            elif fresh_until != UNSTORABLE and size[item] <= capacity:
                free = offer(policy, item, at, fresh_until, free, size, latest, until)
            elif recording:
                until[at] = at
        return misses, missed_bytes

    return loop


@cache
def steps_of(kind: Any) -> tuple[Callable[..., None], Callable[..., int]]:
    """What a cache does with a request for an item that it holds, and with a missed item that it could hold."""
    hit, evict, admit = kind.hit, kind.evict, kind.admit
    miss, foresee = getattr(kind, "miss", _accept), getattr(kind, "foresee", _ignore)

    def on_hit(policy: Any, item: int, at: int, fresh_until: int) -> None:
        foresee(policy, at, fresh_until)
        hit(policy, item)

    def offer(
        policy: Any, item: int, at: int, fresh_until: int, free: int, size: Array, latest: Array, until: Array
    ) -> int:
        """Returns the room that is then free."""
        foresee(policy, at, fresh_until)
        if not miss(policy, item, size[item]):
            if len(until):
                until[at] = at
            return free
        latest[item] = at
        free -= size[item]
        while free < 0:
            victim = evict(policy)
            if len(until):
                until[latest[victim]] = at
            latest[victim] = NONE
            free += size[victim]
        if latest[item] != NONE:
            admit(policy, item, size[item])
        return free

    if is_built_in(kind):
        for function in (hit, miss, evict, admit, foresee, on_hit, offer):
            inlined(function)
    return on_hit, offer


def compiled_for(kind: type, make: Callable[[type], Any]) -> Any:
    """The function that `make` gives for a built-in policy, compiled."""
    with _making_a_loop:
        return _compiled_once(kind, make)


@cache
def _compiled_once(kind: type, make: Callable[[type], Any]) -> Any:
    function = make(kind)
    # With a name each, processes that compile different policies never write the same file.
    function.__qualname__ = kind.__name__
    return compiled(function, inspect.getfile(kind), _nrt=False)


def _accept(policy: Any, item: int, size: int) -> bool:
    return True


def _ignore(policy: Any, at: int, fresh_until: int) -> None:
    pass
