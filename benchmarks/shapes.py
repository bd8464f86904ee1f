"""Seeded instances of shapes that no scenario makes."""

from pathlib import Path

import numpy as np
from cachegap.formulations import RoutingInstance
from cachegap.formulations.routing.instance import Demand, Offers


def ring(
    seed: int,
    servers: int = 10,
    users: int = 1000,
    items: int = 2000,
    share: float = 0.02,
    offers: int = 5,
    *,
    scattered: bool = False,
) -> RoutingInstance:
    """Servers in a ring, each with a `share` of all bytes. Every demand has offers of satisfaction 0.4 to 0.9.

    The substitutes are the next items in popularity. If `scattered`, they are drawn uniformly for each demand, which is
    harder. Sizes, popularity, requests, wired rates and weights are those of `routing-medium`, with one taste for all.
    """
    rng = np.random.default_rng(seed)
    size = np.ceil(rng.lognormal(np.log(10e6), 1.0, items)).astype(int)
    popularity = np.arange(1, items + 1) ** -0.8
    requests = rng.multinomial(130, popularity / popularity.sum(), users)
    user, item = np.nonzero(requests)
    # Sorted draws, each raised by its rank, are distinct steps away from the item.
    step = np.sort(rng.integers(1, items - offers + 1, (len(item), offers))) + np.arange(offers)
    if not scattered:
        step[:] = 1 + np.arange(offers)
    substitute = ((item[:, None] + step) % items).ravel()
    return RoutingInstance(
        size=size,
        capacity=[int(share * size.sum())] * servers,
        server=np.arange(users) % servers,
        rate=rng.uniform(10e6, 100e6, users),
        edge_rate=300e6,
        cloud_rate=30e6,
        neighbours=[[server, (server + 1) % servers] for server in range(servers)],
        demand=Demand(user, item, requests[user, item].astype(float)),
        offers=Offers(user.repeat(offers), item.repeat(offers), substitute, rng.uniform(0.4, 0.9, len(substitute))),
        alpha=0.6,
        beta=0.4,
    )


def write_giants(path: Path, seed: int, zipf: float, requests: int = 50_000, items: int = 5_000) -> None:
    """A log of Zipf requests. Sizes are Pareto(0.9) with no upper limit, so a few items make most of the bytes."""
    rng = np.random.default_rng(seed)
    size = (1000 * (1 + rng.pareto(0.9, items))).astype(np.int64)
    popularity = np.arange(1, items + 1) ** -zipf
    item = rng.choice(items, requests, p=popularity / popularity.sum())
    np.savetxt(path, np.column_stack((item, size[item])), "%d", ",", header="item,size", comments="")
