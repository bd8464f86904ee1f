"""Random tiny instances that use every field, and their optima by exhaustive search.

The search is plain Python written from the definitions: it shares nothing with the package but the instance.
"""

from functools import cache
from itertools import combinations, product
from math import inf

import numpy as np
from cachegap.formulations import DeliveryInstance, HierarchyInstance, PlacementInstance, RoutingInstance


def sizes_and_capacities(rng, items, caches):
    """Small numbers, or multiples of 10^8 or 10^11 of which the best subsets often miss the capacity by one byte."""
    unit = int(rng.choice([1, 1, 10**8, 10**11]))
    size = rng.integers(1, 5, items) * unit + (rng.integers(0, 2, items) if unit > 1 else 0)
    if unit == 1 and rng.random() < 0.3:
        size[:] = size[0]
    return size.tolist(), (rng.choice([0, 2, 3, 4, 5, 6, 7], caches) * unit).tolist()


def random_placement(rng):
    stations, slots = [(1, 1), (1, 3), (2, 1), (2, 2), (2, 3), (3, 1)][rng.integers(6)]
    users, items = int(rng.integers(1, 5)), int(rng.integers(2, 5 if stations > 1 else 8))
    size, capacity = sizes_and_capacities(rng, items, stations)

    def rows(density, value):
        cells = product(range(slots), range(users), range(items))
        return [[*cell, value()] for cell in cells if rng.random() < density]

    initial = [subsets[rng.integers(len(subsets))] for subsets in (fitting(size, room) for room in capacity)]
    return PlacementInstance(
        size=size,
        capacity=capacity,
        backhaul=rng.choice([1e7, 3e7, 1e8], stations),
        backhaul_factor=float(rng.choice([1, 1.5])),
        links=[
            [user, int(station), float(rng.choice([5e6, 2e7, 3e7, 4e7]))]
            for user in range(users)
            for station in rng.permutation(stations)[: rng.integers(1, stations + 1)]
        ],
        slots=slots,
        demand=rows(0.7, rng.random),
        forecast=rows(0.7, rng.random) if rng.random() < 0.5 else None,
        held=rows(rng.choice([0, 0.3]), lambda: float(rng.choice([0, 0.5, 1]))),
        weights=rng.random((slots, 3)) * (rng.random((slots, 3)) < 0.8) * rng.choice([1, 1, 1e-9, 1e4]),
        hidden_weights=bool(rng.random() < 0.3),
        fetch_cost=float(rng.choice([0, 0.05, 0.4])),
        initial=initial if rng.random() < 0.5 else None,
        history=[[t, rng.integers(users), rng.integers(items)] for t in range(-1, slots) for _ in range(8)],
    )


def random_routing(rng):
    servers, users, items = int(rng.integers(1, 4)), int(rng.integers(1, 5)), int(rng.integers(2, 5))
    size, capacity = sizes_and_capacities(rng, items, servers)
    limited = rng.random() < 0.4
    pairs = rng.permutation(list(product(range(users), range(items))))[: rng.integers(1, 7 if limited else 10)]
    pinned = [subsets[rng.integers(len(subsets))] for subsets in (fitting(size, room) for room in capacity)]
    return RoutingInstance(
        size=size,
        capacity=capacity,
        server=rng.integers(servers, size=users),
        rate=rng.choice([1e7, 2e7, 5e7], users),
        edge_rate=float(rng.choice([5e6, 1e8, 1e8])),
        cloud_rate=1e7,
        neighbours=[p for p in combinations(range(servers), 2) if rng.random() < 0.7] if rng.random() < 0.5 else None,
        demand=[[user, item, int(rng.integers(0, 5))] for user, item in pairs],
        offers=[[u, f, g, rng.random()] for u, f in pairs for g in range(items) if g != f and rng.random() < 0.4],
        alpha=rng.random(),
        beta=rng.random(),
        pinned=pinned if rng.random() < 0.2 else None,
        peer_limit=rng.integers(0, 10, servers) * min(size) if limited else None,
        history=[[rng.integers(users), rng.integers(items)] for _ in range(12)],
    )


def random_delivery(rng):
    users, slots = [(1, 14), (2, 9), (3, 6), (4, 4)][rng.integers(4)]
    items = int(rng.integers(2, 6 if users < 3 else 4))
    size, capacity = sizes_and_capacities(rng, items, users)
    times = np.cumsum(rng.choice([1, 1, 1, 3], slots)) - 1
    return DeliveryInstance(
        size=size,
        capacity=capacity,
        requests=[[t, u, rng.integers(items)] for t in times for u in rng.permutation(users) if rng.random() < 0.85],
        sharing=str(rng.choice(["xor", "xor", "multicast", "none"])),
        cost=str(rng.choice(["packets", "bytes"])),
        warmup=int(rng.choice([0, 0, 2])),
    )


def random_expires(rng, times, items):
    """A lifetime for each item, or one for each request, so that expiries do not grow."""
    lifetimes = [0, 1, 2, 3, 5, 8, 100]
    by_item = rng.choice(lifetimes, max(items, default=0) + 1)[items]
    return np.add(times, by_item if rng.random() < 0.4 else rng.choice(lifetimes, len(times)))


def random_expiry(rng):
    users, slots = [(1, 16), (2, 9)][rng.integers(2)]
    items = int(rng.integers(2, 5))
    size, capacity = sizes_and_capacities(rng, items, users)
    times = np.cumsum(rng.choice([1, 1, 1, 2], slots)) - 1
    rows = np.array([[t, u, rng.integers(items)] for t in times for u in range(users) if rng.random() < 0.9])
    return DeliveryInstance(
        size=size,
        capacity=capacity,
        requests=rows.tolist(),
        sharing="none" if users > 1 else str(rng.choice(["xor", "none"])),
        cost=str(rng.choice(["packets", "bytes"])),
        warmup=int(rng.choice([0, 0, 3, 7])),
        expires=random_expires(rng, rows[:, 0], rows[:, 2]),
    )


def random_hierarchy(rng):
    parent = [[1, -1], [2, 2, -1], [2, 2, -1], [-1, 0, 0, -1], [1, -1, 3, -1], [-1, -1]][rng.integers(6)]
    items, count = int(rng.integers(2, 4)), int(rng.integers(1, 13))
    size, capacity = sizes_and_capacities(rng, items, len(parent))
    asking = np.where(np.isin(range(len(parent)), parent), rng.choice([0, 0.4]), 1)
    cache, item = rng.choice(len(parent), count, p=asking / asking.sum()), rng.integers(items, size=count)
    return HierarchyInstance(
        size=size,
        capacity=capacity,
        parent=parent,
        link_cost=rng.choice([0, 1, 1, 4], len(parent)) if rng.random() < 0.7 else None,
        requests=np.column_stack((cache, item)).tolist(),
        cost=str(rng.choice(["packets", "bytes"])),
        warmup=int(rng.choice([0, 0, 3])),
        expires=random_expires(rng, range(count), item) if rng.random() < 0.5 else None,
    )


def with_costs_and_updates(rng, instance):
    """Costs that are small, huge or tiny fractions, for each item or each request; or updates; or both."""
    item, count, kind = instance.requests.item, len(instance.requests), rng.integers(3)
    cost = rng.choice([0, 1, 1, 2, 5, 9], max(count, instance.items)) * [1, 1, 10**11 + 1, 0.1, 3e-7][rng.integers(5)]
    return instance.replace(
        miss_cost=None if kind == 0 else cost[item] if rng.random() < 0.3 else cost[:count],
        updates=None if kind == 1 else rng.random(count) < 0.25,
        expires=instance.expires if rng.random() < 0.6 else None,
    )


RANDOM = {
    "placement": random_placement,
    "routing": random_routing,
    "delivery": random_delivery,
    "hierarchy": random_hierarchy,
}
KINDS = RANDOM | {
    "expiry": random_expiry,
    "costs": lambda rng: with_costs_and_updates(rng, random_expiry(rng)),
    "costs with a parent": lambda rng: with_costs_and_updates(rng, random_hierarchy(rng)),
}


def fitting(size, room, among=None):
    among = range(len(size)) if among is None else sorted(among)
    subsets = (subset for count in range(len(among) + 1) for subset in combinations(among, count))
    return [subset for subset in subsets if sum(size[item] for item in subset) <= room]


def brute_force(instance):
    searches = {"placement": _placement, "routing": _routing, "delivery": _delivery, "hierarchy": _hierarchy}
    return searches[instance.problem](instance)


def _share(part, whole):
    return part / whole if whole else 0


def _placement(instance):
    size, capacity = instance.size.tolist(), instance.capacity.tolist()
    links = sorted(instance.links.rows(), key=lambda link: (-link[2], link[1]))
    demand, held_rows = instance.demand.rows(), instance.held.rows()

    def served(slot, stored):
        held = {(user, item): h for t, user, item, h in held_rows if t == slot}
        hits = total = saved = worst = 0
        for t, user, item, p in demand:
            if t != slot:
                continue
            own = [(station, rate) for u, station, rate in links if u == user]
            per_bit = 1 / own[0][1] + instance.backhaul_factor / instance.backhaul[own[0][0]]
            rates = [rate for station, rate in own if item in stored[station] and 1 / rate <= per_bit * (1 + 1e-9)]
            miss, h = 8 * size[item] * per_bit, held.get((user, item), 0)
            hits += p * (1 - h) * bool(rates)
            saved += p * (miss - (1 - h) * (8 * size[item] / rates[0] if rates else miss))
            total, worst = total + p, worst + p * miss
        home = {user: station for user, station, _ in reversed(links)}
        twice = sum(size[item] * h for (user, item), h in held.items() if item in stored[home[user]])
        redundancy = _share(twice, sum(size[item] * h for (_, item), h in held.items()))
        w_hit, w_redundancy, w_delay = instance.weights.rows()[slot]
        return w_hit * _share(hits, total) - w_redundancy * redundancy + w_delay * _share(saved, worst)

    def refill(before, now):
        new = sum(size[item] for old, items in zip(before, now, strict=True) for item in items if item not in old)
        return instance.fetch_cost * _share(new, sum(capacity))

    states = list(product(*(fitting(size, room) for room in capacity)))
    best = {tuple(map(tuple, instance.initial_contents.lists())): 0}
    for slot in range(instance.slots):
        best = {now: served(slot, now) + max(v - refill(old, now) for old, v in best.items()) for now in states}
    return max(best.values()) / instance.slots


def _routing(instance):
    size, demand, offers = instance.size.tolist(), instance.demand.rows(), instance.offers.rows()
    servers = range(instance.caches)
    pairs = list(combinations(servers, 2) if instance.neighbours is None else map(tuple, instance.neighbours.rows()))
    limit = [inf] * len(servers) if instance.peer_limit is None else instance.peer_limit * (1 + 1e-9)

    def routed(stored):
        best = {(0,) * len(servers): 0}
        for user, item, w in demand:
            local, rate = instance.server[user], instance.rate[user]
            choices = [(instance.alpha / (1 + rate / instance.cloud_rate) + instance.beta, 0, 0)]
            for served, liked in [(item, 1)] + [(g, s) for u, f, g, s in offers if (u, f) == (user, item)]:
                for source in (source for source in servers if served in stored[source]):
                    if source == local:
                        choices.append((instance.alpha + instance.beta * liked, 0, 0))
                    elif (source, local) in pairs or (local, source) in pairs:
                        value = instance.alpha / (1 + rate / instance.edge_rate) + instance.beta * liked
                        choices.append((value, source, w * size[served] if limit[source] < inf else 0))
            following = {}
            for (sent, so_far), (value, source, load) in product(best.items(), choices):
                if sent[source] + load <= limit[source]:
                    key = (*sent[:source], sent[source] + load, *sent[source + 1 :])
                    following[key] = max(following.get(key, -inf), so_far + w * value)
            best = following
        return _share(max(best.values()), sum(w for _, _, w in demand))

    if instance.pinned is not None:
        return routed(instance.pinned.lists())
    return max(map(routed, product(*(_fullest(fitting(size, room)) for room in instance.capacity.tolist()))))


def _fullest(subsets):
    return [subset for subset in subsets if not any(set(subset) < set(other) for other in subsets)]


def partition_cost(cost, together):
    """The cheapest partition of range(len(cost)) into groups whose members are all `together`."""

    @cache
    def cheapest(left):
        if not left:
            return 0
        groups = ((left[0], *others) for count in range(len(left)) for others in combinations(left[1:], count))
        return min(
            max(cost[member] for member in group) + cheapest(tuple(sorted(set(left) - set(group))))
            for group in groups
            if all(together(a, b) for a, b in combinations(group, 2))
        )

    return cheapest(tuple(range(len(cost))))


def miss_costs(instance):
    """Of each request, and whether it is an update."""
    count, size = len(instance.requests), instance.size[instance.requests.item].tolist()
    cost = (
        (size if instance.cost == "bytes" else [1] * count)
        if instance.miss_cost is None
        else instance.miss_cost.tolist()
    )
    updates = [False] * count if instance.updates is None else instance.updates.tolist()
    return [0 if update else one for one, update in zip(cost, updates, strict=True)], updates


def _expiry(instance, user):
    """A state is the held items, each with its expiry. Any request may be sent, and any item dropped."""
    size, best = instance.size.tolist(), {frozenset(): 0}
    expiries = [inf] * len(instance.requests) if instance.expires is None else instance.expires.tolist()
    for (slot, asker, item), expires, cost, update in zip(
        instance.requests.rows(), expiries, *miss_costs(instance), strict=True
    ):
        if asker != user:
            continue
        following = {}
        for state, so_far in best.items():
            held = dict(state)
            ways = [(held | {item: expires}, cost * (slot >= instance.warmup))]
            ways += [(held, 0)] if held.get(item, -1) >= slot and not update else []
            for copies, paid in ways:
                for kept in _fullest(fitting(size, instance.capacity[user], copies)):
                    after = frozenset((one, copies[one]) for one in kept)
                    following[after] = min(following.get(after, inf), so_far + paid)
        best = following
    return min(best.values())


def _delivery(instance):
    if not all(field is None for field in (instance.expires, instance.miss_cost, instance.updates)):
        return sum(_expiry(instance, user) for user in range(instance.users))
    size, capacity, rows = instance.size.tolist(), instance.capacity.tolist(), instance.requests.rows()

    def sending(asked, caches):
        missed = [(user, item) for user, item in asked.items() if item not in caches[user]]

        def together(a, b):
            (u, f), (v, g) = missed[a], missed[b]
            coded = instance.sharing == "xor" and g in caches[u] and f in caches[v]
            return instance.sharing != "none" and (f == g or coded)

        return partition_cost([size[item] if instance.cost == "bytes" else 1 for _, item in missed], together)

    best = {((),) * instance.users: 0}
    for slot in sorted({slot for slot, _, _ in rows}):
        asked, following = {user: item for t, user, item in rows if t == slot}, {}
        for caches, so_far in best.items():
            total = so_far + (sending(asked, caches) if slot >= instance.warmup else 0)
            choices = [
                _fullest(fitting(size, capacity[user], {*held, asked[user]})) if user in asked else [held]
                for user, held in enumerate(caches)
            ]
            for after in product(*choices):
                following[after] = min(following.get(after, inf), total)
        best = following
    return min(best.values())


def _hierarchy(instance):
    """A state has each cache's items with their expiries. A request may pass any cache, and any item be dropped."""
    size, parent, count = instance.size.tolist(), instance.parent.tolist(), len(instance.requests)
    weight = [1] * len(parent) if instance.link_cost is None else instance.link_cost.tolist()
    expires = [count] * count if instance.expires is None else instance.expires.clip(max=count).tolist()
    best, (costs, updates) = {(frozenset(),) * len(parent): 0}, miss_costs(instance)
    for time, (own, item) in enumerate(instance.requests.rows()):
        path, following = [own] if parent[own] < 0 else [own, parent[own]], {}
        cost = costs[time] * (time >= instance.warmup)
        for (state, so_far), hops in product(best.items(), range(len(path) + 1)):
            fresh = expires[time] if hops == len(path) else dict(state[path[hops]]).get(item, -1)
            if fresh < time or (updates[time] and hops < len(path)):
                continue
            choices = [[held] for held in state]
            for at in path[:hops]:
                copies = dict(state[at]) | {item: fresh}
                subsets = _fullest(fitting(size, instance.capacity[at], copies))
                choices[at] = [frozenset((one, copies[one]) for one in kept) for kept in subsets]
            total = so_far + cost * sum(weight[at] for at in path[:hops])
            for after in product(*choices):
                following[after] = min(following.get(after, inf), total)
        best = following
    return min(best.values())
