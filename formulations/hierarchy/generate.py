"""Generated hierarchies: each request comes to a random edge, and asks for one item by a Zipf law."""

import numpy as np

from ..data import limits
from ..data.arrays import frozen
from ..data.fields import Count
from ..delivery.generate import GeneratedRequests
from ..errors import InputError
from ..workloads.generators import Popularity
from ..workloads.traffic import Traffic
from .instance import ORIGIN, HierarchyInstance
from .scenario import HierarchyScenario


class GeneratedScenario(HierarchyScenario, GeneratedRequests):
    """The keys of a generated hierarchy. Each request comes to a random edge, and counts as one slot.

    - `edges`, `requests`: how many there are.
    - `parents` (1): the edges are dealt out to so many in turn.
    """

    caches_key = "edges"

    edges: Count
    parents: Count = 1
    requests: Count

    def build(self, rng: np.random.Generator, **metadata: str) -> HierarchyInstance:
        for_sizes, for_edges, for_requests, for_repeats, for_lifetimes = rng.spawn(5)
        limits.check_limit("caches", self.edges + self.parents, limits.CACHES)
        limits.check_limit("requests", self.requests, limits.REQUESTS)
        limits.check_memory(f"{self.requests:,} requests", 44 * self.requests)
        if self.parents > self.edges:
            raise InputError(f"parents must be from 1 to the number of edges, {self.edges:,}")
        warmup = self.warmup_of(self.requests, "requests")

        time, edge = frozen(np.arange(self.requests)), frozen(for_edges.integers(self.edges, size=self.requests))
        item = Popularity(self, self.edges, for_requests).draw(time, edge)
        names = [f"edge{at}" for at in range(self.edges)] + [f"parent{at}" for at in range(self.parents)]
        traffic = Traffic(
            size=self.draw_sizes(for_sizes),
            sized=self.sized,
            users=len(names),
            slots=self.requests,
            slot=time,
            user=edge,
            item=self.with_repeats(edge, self.edges, item, for_repeats),
            labels={"caches": tuple(names)},
        )
        parent = np.concatenate((self.edges + np.arange(self.edges) % self.parents, np.full(self.parents, ORIGIN)))
        return self.assemble(self.with_lifetimes_and_costs(traffic, for_lifetimes), parent, warmup, None, **metadata)
