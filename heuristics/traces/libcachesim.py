"""The policies of libCacheSim. That library is GPL, so it is imported only once a user has named one of them."""

import ctypes
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...formulations.data.arrays import Bools, Ints, frozen, grouped
from ...formulations.delivery.hits import is_coded, keep_for, next_requests
from ...formulations.delivery.instance import DeliveryInstance, DeliverySolution
from ...formulations.errors import Skipped, unknown
from ...formulations.options import converted, parameters
from ...formulations.progress import METER
from ..packets import Grouping, with_packets
from .online import cache_seeds, offered_rows

LIBRARY = "libcachesim"
# The instance decides these, or they are objects.
NOT_OPTIONS = ("cache_size", "default_ttl", "admissioner", "reader")
# Its hash table grows as needed, and would otherwise start at 128 MiB for each cache.
HASHPOWER = 16
NEVER = 2**63 - 1
# Their look-up raises an error, or finds items that are gone.
NO_LOOKUP = ("LRB", "ThreeLCache")


class LibCacheSim:
    """Any policy of libCacheSim, where that is installed, with its own options, as in libcachesim:LRUK:k=3.

    Each cache runs its own copy. Warm-up, expiry, updates, admission rules and grouping are as for the built-in
    policies. The library's own TTL is off, and it is not told a `miss_cost`. Its clock counts the cache's requests, so
    an option in seconds is in requests. `hashpower` starts at 16, which changes what a sampling policy draws. Only
    `Belady`, `BeladySize` and an option with `oracle` in its value are told of the next request. `LRB` and
    `ThreeLCache` cannot tell what they hold, so they are skipped under XOR, with an admission rule, and where some
    replies may not be stored. Some policies abort or hang on a cache of a few bytes, which fails that row alone.
    """

    def __init__(
        self,
        *,
        policy: str = "LRU",
        grouping: Grouping = "auto",
        probability: float = 1.0,
        min_uses: int = 1,
        **options: str,
    ) -> None:
        if find_spec(LIBRARY) is None:
            raise Skipped(f"needs libCacheSim, which is under the GPL: run  pip install {LIBRARY}")
        self._library = library = import_module(LIBRARY)
        kinds = {
            name.lower(): kind
            for name, kind in vars(library).items()
            if isinstance(kind, type) and library.CacheBase in kind.__bases__ and name != "PluginCache"
        }
        if policy.lower() not in kinds:
            raise unknown("policy of libCacheSim", policy, kinds)
        self._kind, self._grouping, self._admission = kinds[policy.lower()], grouping, (probability, min_uses)
        known = {name: one for name, one in parameters(self._kind).items() if name not in NOT_OPTIONS}
        self._options = {"hashpower": HASHPOWER} | converted(options, known)
        # An online policy is never told when an item is next asked for.
        self.online = not any(word in " ".join([policy, *options.values()]).lower() for word in ("belady", "oracle"))

    def simulate(self, instance: DeliveryInstance, rng: np.random.Generator) -> DeliverySolution:
        requests, seeds = instance.requests, cache_seeds(instance, rng)
        offered = offered_rows(instance, rng, *self._admission)
        offered = np.ones(len(requests), bool) if offered is None else offered
        if self._kind.__name__ in NO_LOOKUP and (not offered.all() or is_coded(instance)):
            need = "XOR packets" if offered.all() else "replies that may not be stored, and admission rules,"
            raise Skipped(f"cannot tell whether it holds an item, which {need} depend on")
        held, seen_until = np.zeros(len(requests), bool), requests.slot.copy()
        following = None if self.online else next_requests(instance)
        order, start = grouped(requests.user, instance.caches)
        with METER.replaying(len(requests)):
            for user, seed in enumerate(seeds):
                rows, capacity = order[start[user] : start[user + 1]], int(instance.capacity[user])
                if (instance.size[requests.item[rows]] <= capacity).any():
                    self._seed(seed)
                    cache = self._kind(capacity, default_ttl=0, **self._options)
                    held[rows] = self._serve(cache, instance, rows, offered[rows], following, seen_until)
        return with_packets(instance, frozen(np.maximum(keep_for(instance, held), seen_until)), self._grouping)

    def _serve(
        self,
        cache: Any,
        instance: DeliveryInstance,
        rows: Ints,
        offered: Bools,
        following: Ints | None,
        seen_until: Ints,
    ) -> Bools:
        """Whether each request finds its item held, fresh or not. The library's clock counts this cache's requests.

        XOR packets also depend on whether the cache holds what the others of a slot ask for. Those items are looked
        up, and `seen_until` of their last request is set where they are found. So is a missed item, since
        admitting it is a write even if it never hits.
        """
        slot, item = instance.requests.slot, instance.requests.item
        capacity, can_look_up = cache.cache_size, self._kind.__name__ not in NO_LOOKUP
        again = None
        if following is not None:
            again = np.where(following[rows] < 0, NEVER, np.searchsorted(rows, following[rows]) + 1)
        request, size, coded = self._library.Request(), instance.size.data, is_coded(instance)
        held, latest = np.zeros(len(rows), bool), dict[int, int]()

        def asking_for(item: int) -> Any:
            request.obj_id, request.obj_size = item + 1, size[item]
            return request

        for at, row, asked, may_store in zip(
            METER.counted(len(rows)), rows.data, item[rows].data, offered.data, strict=True
        ):
            request.clock_time = at
            if coded:
                for other in item[slot.searchsorted(slot[row]) : slot.searchsorted(slot[row], "right")].tolist():
                    if other != asked and other in latest and cache.find(asking_for(other), False) is not None:
                        seen_until[latest[other]] = slot[row]
                latest[asked] = row
            if again is not None:
                request.next_access_vtime = int(again[at])
            if may_store or cache.find(asking_for(asked), False) is not None:
                held[at] = cache.get(asking_for(asked))
                if size[asked] <= capacity and (held[at] or not can_look_up or cache.find(request, False) is not None):
                    seen_until[row] += 1
        return held

    def _seed(self, seed: int) -> None:
        """It draws from a generator of its own and from C's, and its Python interface seeds neither."""
        native = ctypes.CDLL(self._library.libcachesim_python.__file__)
        native.srand(ctypes.c_uint(seed))
        if hasattr(native, "set_rand_seed"):
            native.set_rand_seed(ctypes.c_uint64(seed | 1))
