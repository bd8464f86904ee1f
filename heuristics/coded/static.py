"""Searching for the fixed caches with the lowest expected cost.

Filling fixed caches from the users' own requests.

The best fixed caches for known request probabilities, filled from the requests.

The search is exhaustive where the choices are few, a knapsack for each user where nothing is shared, and else a local
search from many starts. Under XOR it takes up to 64 users. The metric `expected_cost_a_slot` is no bound, and
`expected_cost_error` is its standard error. Under expiry it chooses as if nothing expired, and gives neither.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Floats
from ...formulations.data.tables import Contents
from ...formulations.delivery.episode import DeliveryView
from ...formulations.delivery.instance import DeliveryInstance
from ..knapsack import knapsack
from .request_law import Law, Outcomes

KNAPSACK_STATES = 200_000
# Every choice of caches is tried up to so many choices, and so many (choice, request vector) pairs.
MOST_CHOICES, MOST_PAIRS = 10_000, 5_000_000
MOST_ITEMS_TO_ENUMERATE = 10
# A sample has this many request vectors, over the square of the users.
SAMPLE_WORK = 720_000
STARTS_POLISHED = 3
SWEEPS = 6


class FixedCaches(NamedTuple):
    """`error` is the standard error of `expected_cost`, and 0 where that is exact."""

    contents: Contents
    expected_cost: float
    error: float
    exhaustive: bool


def best_caches(instance: DeliveryInstance, budget: Budget, rng: np.random.Generator) -> FixedCaches:
    # Ties are broken by rounding, which must not depend on what a size counts.
    unit = int(np.gcd.reduce(instance.size))
    law = Law(instance.replace(size=instance.size // unit, capacity=instance.capacity // unit))
    sample = max(SAMPLE_WORK // law.users**2, 200)
    outcomes = law.outcomes(sample, rng)
    held, exhaustive = search(law, outcomes, lambda: law.outcomes(4 * sample, rng), budget)
    cost, error = law.expected_cost(held, law.outcomes(10 * sample, rng))
    if instance.cost == "bytes":
        cost, error = cost * unit, error * unit
    return FixedCaches(Contents.from_pairs(law.users, law.user[held], law.item[held]), cost, error, exhaustive)


def search(law: Law, outcomes: Outcomes, fresh: Callable[[], Outcomes], budget: Budget) -> tuple[Bools, bool]:
    """The best caches found, and whether all were tried. A search flatters its own sample, so a `fresh` one picks."""
    choices = _all_choices(law, outcomes)
    if choices is not None:
        held = _cheapest(law, (np.concatenate(choice) for choice in product(*choices)), outcomes, budget, 1)[0]
        return held, not budget.expired()
    starts = _cheapest(law, _starts(law), outcomes, budget.share(0.4), STARTS_POLISHED)
    finalists = [*starts, *(_polished(law, start, outcomes, budget.share(0.4)) for start in starts)]
    return _cheapest(law, iter(finalists), fresh(), budget, 1)[0], False


def improved(law: Law, held: Bools, sample: int, budget: Budget, rng: np.random.Generator) -> Bools:
    """A shorter search, for one that is repeated: only the best of these caches and of the usual starts is polished."""
    outcomes = law.outcomes(sample, rng)
    start = _cheapest(law, chain([held], _starts(law)), outcomes, budget, 1)[0]
    finalists = iter((start, _polished(law, start, outcomes, budget)))
    return _cheapest(law, finalists, law.outcomes(4 * sample, rng), budget, 1)[0]


def _cheapest(law: Law, candidates: Iterator[Bools], outcomes: Outcomes, budget: Budget, count: int) -> list[Bools]:
    costs: dict[bytes, float] = {}
    for held in candidates:
        if held.tobytes() not in costs:
            costs[held.tobytes()] = law.expected_cost(held, outcomes)[0]
        if budget.expired():
            break
    return [np.frombuffer(held, np.bool_) for held in sorted(costs, key=costs.__getitem__)[:count]]


def _all_choices(law: Law, outcomes: Outcomes) -> list[list[Bools]] | None:
    """For each user, its caches to which no item can be added; None if there are too many to try."""
    if not outcomes.complete or np.diff(law.start).max() > MOST_ITEMS_TO_ENUMERATE or law.sharing == "none":
        return None
    choices = []
    for user in range(law.users):
        size = law.size[law.rows_of(user)]
        subsets = (np.arange(2 ** len(size))[:, None] >> np.arange(len(size)) & 1).astype(bool)
        spare = law.capacity[user] - subsets @ size
        choices.append(list(subsets[(spare >= 0) & (subsets | (size > spare[:, None])).all(axis=1)]))
    count = math.prod(map(len, choices))
    return choices if count <= MOST_CHOICES and count * len(outcomes.rows) <= MOST_PAIRS else None


def _fill(law: Law, user: int, gain: Floats) -> Bools:
    return knapsack(gain, law.size[law.rows_of(user)], int(law.capacity[user]), KNAPSACK_STATES)[0]


def _starts(law: Law) -> Iterator[Bools]:
    """Each user's own best items; then caches in which teams of users hold different ones of the doubtful items.

    XOR pays only once several items differ, so no single swap leads there from the first start.
    """
    gain = [(law.p * law.cost)[law.rows_of(user)] for user in range(law.users)]
    own_best = [_fill(law, user, gain[user]) for user in range(law.users)]
    yield np.concatenate(own_best)
    if not law.coded:
        return
    rank = [np.argsort(np.argsort(-gain[u] / law.size[law.rows_of(u)], kind="stable")) for u in range(law.users)]
    splits: list[Array] = [
        np.arange(law.users) < few for few in sorted({1, 2, law.users // 4, law.users // 3, law.users // 2})
    ]
    splits += [np.arange(law.users) % teams for teams in sorted({3, law.users})]
    for given_up, team, in_turns in product((0.5, 0.3, 0.7, 0.15, 1.0), splits, (False, True)):
        parts = []
        for user in range(law.users):
            doubtful = max(round(given_up * own_best[user].sum()), 1)
            place = rank[user] - (own_best[user].sum() - doubtful)
            wanted = (place < 0) | ((place if in_turns else place // doubtful) % (team.max() + 1) == team[user])
            parts.append(_fill(law, user, gain[user] * np.where(wanted, 1, 1e-3)))
        yield np.concatenate(parts)


def _polished(law: Law, start: Bools, outcomes: Outcomes, budget: Budget) -> Bools:
    """Let each user in turn improve its cache, until none can."""
    held, cost = start, law.expected_cost(start, outcomes)[0]
    for _ in range(SWEEPS):
        before = cost
        for user in range(law.users):
            if budget.expired():
                return held
            for cache in _proposals(law, user, held[law.rows_of(user)], law.gain(user, held, outcomes)):
                changed = held.copy()
                changed[law.rows_of(user)] = cache
                if (changed_cost := law.expected_cost(changed, outcomes)[0]) < cost * (1 - 1e-12):
                    held, cost = changed, changed_cost
                    break
        if cost == before:
            break
    return held


def _proposals(law: Law, user: int, cache: Bools, gain: Floats) -> Iterator[Bools]:
    """The best cache if items did not interact; then, as under XOR they do, the likeliest single swaps."""
    best = _fill(law, user, gain)
    if (best != cache).any():
        yield best
    if not law.coded:
        return
    size = law.size[law.rows_of(user)]
    order = np.argsort(gain / size)
    for out, into in product(order[cache[order]][:2], order[~cache[order]][::-1][:2]):
        swapped = cache.copy()
        swapped[[out, into]] = False, True
        if swapped @ size <= law.capacity[user]:
            yield swapped


# The rest of the time is for the episode itself.
SEARCH_SHARE = 0.6


class Static:
    """Fills the best fixed caches for known request probabilities."""

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng
        self._wanted: list[set[int]] = []
        self._guests: list[list[int]] = []

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        """Other items stay as guests until a wanted one needs their room."""
        if not self._wanted:
            self._search(view)
        drops: dict[int, list[int]] = {}
        for user in view.missed:
            item, size = view.requests[user], view.setting.size
            short = size[item] - view.free[user]
            if item in self._wanted[user]:
                while short > 0:
                    drops.setdefault(user, []).append(self._guests[user].pop())
                    short -= size[drops[user][-1]]
            elif short > 0:
                drops[user] = [item]
            else:
                self._guests[user].append(item)
        return drops

    def _search(self, view: DeliveryView) -> None:
        caches = best_caches(view.setting, self._budget.share(SEARCH_SHARE), self._rng)
        self._wanted = [set(items) for items in caches.contents.lists()]
        self._guests = [[] for _ in self._wanted]
        if view.setting.expires is None:  # The expectation takes every held item for a hit.
            self._budget.metrics |= {"expected_cost_a_slot": caches.expected_cost, "expected_cost_error": caches.error}
