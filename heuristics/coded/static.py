"""The best fixed caches for known request probabilities, and the policy that fills them from the requests.

docs/reference/solvers.md has the method and its limits.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from ...formulations.budget import Budget
from ...formulations.data.arrays import Array, Bools, Floats
from ...formulations.data.tables import Contents
from ...formulations.delivery.episode import DeliveryView
from ...formulations.delivery.instance import DeliveryInstance
from ..knapsack import knapsack
from .params import DEFAULT, CodedSearchParams, StaticParams
from .request_law import Law, Outcomes


class FixedCaches(NamedTuple):
    """`error` is the standard error of `expected_cost`, and 0 where that is exact."""

    contents: Contents
    expected_cost: float
    error: float
    exhaustive: bool


def best_caches(
    instance: DeliveryInstance, budget: Budget, rng: np.random.Generator, params: StaticParams
) -> FixedCaches:
    # Ties are broken by rounding, which must not depend on what a size counts.
    unit = int(np.gcd.reduce(instance.size))
    law = Law(instance.replace(size=instance.size // unit, capacity=instance.capacity // unit))
    sample = params.sample(law.users)
    search = FixedSearch(law, law.outcomes(sample, rng), params)
    held, exhaustive = search.best(lambda: law.outcomes(4 * sample, rng), budget)
    cost, error = law.expected_cost(held, law.outcomes(10 * sample, rng))
    if instance.cost == "bytes":
        cost, error = cost * unit, error * unit
    return FixedCaches(Contents.from_pairs(law.users, law.user[held], law.item[held]), cost, error, exhaustive)


class FixedSearch:
    """It judges caches by these `outcomes`. A search flatters its own sample, so a `fresh` one picks the winner."""

    def __init__(self, law: Law, outcomes: Outcomes, params: StaticParams) -> None:
        self._law, self._outcomes, self._params = law, outcomes, params

    def best(self, fresh: Callable[[], Outcomes], budget: Budget) -> tuple[Bools, bool]:
        """The best caches found, and whether all were tried."""
        choices, share = self._all_choices(), self._params.start_share
        if choices is not None:
            held = self._by_cost(map(np.concatenate, product(*choices)), self._outcomes, budget)[0]
            return held, not budget.expired()
        starts = self._by_cost(self._starts(), self._outcomes, budget.share(share))[: self._params.starts]
        finalists = [*starts, *(self._local_search(start, budget.share(share)) for start in starts)]
        return self._by_cost(finalists, fresh(), budget)[0], False

    def improved(self, held: Bools, fresh: Callable[[], Outcomes], budget: Budget) -> Bools:
        """A shorter search, for one that is repeated. It runs from the best of these caches and the usual starts."""
        start = self._by_cost(chain([held], self._starts()), self._outcomes, budget)[0]
        finalists = [start, self._local_search(start, budget)]
        return self._by_cost(finalists, fresh(), budget)[0]

    def _by_cost(self, candidates: Iterable[Bools], outcomes: Outcomes, budget: Budget) -> list[Bools]:
        costs: dict[bytes, float] = {}
        for held in candidates:
            if held.tobytes() not in costs:
                costs[held.tobytes()] = self._law.expected_cost(held, outcomes)[0]
            if budget.expired():
                break
        return [np.frombuffer(held, np.bool_) for held in sorted(costs, key=costs.__getitem__)]

    def _all_choices(self) -> list[list[Bools]] | None:
        """For each user, its caches to which no item can be added; None if there are too many to try."""
        law, outcomes, params = self._law, self._outcomes, self._params
        if not outcomes.complete or np.diff(law.start).max() > params.most_items or law.sharing == "none":
            return None
        choices = []
        for user in range(law.users):
            size = law.size[law.rows_of(user)]
            subsets = (np.arange(2 ** len(size))[:, None] >> np.arange(len(size)) & 1).astype(bool)
            spare = law.capacity[user] - subsets @ size
            choices.append(list(subsets[(spare >= 0) & (subsets | (size > spare[:, None])).all(axis=1)]))
        count = math.prod(map(len, choices))
        return choices if count <= params.most_choices and count * len(outcomes.rows) <= params.most_pairs else None

    def _fill(self, user: int, gain: Floats) -> Bools:
        law = self._law
        return knapsack(gain, law.size[law.rows_of(user)], int(law.capacity[user]), self._params.knapsack_states)[0]

    def _starts(self) -> Iterator[Bools]:
        """Each user's own best items; then caches in which teams of users hold different ones of the marginal items.

        XOR pays only once several items differ, so no single swap leads there from the first start.
        """
        law, users = self._law, np.arange(self._law.users)
        gain = [(law.p * law.cost)[law.rows_of(user)] for user in range(law.users)]
        own_best = [self._fill(user, gain[user]) for user in range(law.users)]
        yield np.concatenate(own_best)
        if not law.coded:
            return
        rank = [np.argsort(np.argsort(-gain[u] / law.size[law.rows_of(u)], kind="stable")) for u in range(law.users)]
        splits: list[Array] = [users < few for few in sorted({1, 2, law.users // 4, law.users // 3, law.users // 2})]
        splits += [users % teams for teams in sorted({3, law.users})]
        for marginal_share, team, interleaved in product((0.5, 0.3, 0.7, 0.15, 1.0), splits, (False, True)):
            parts = []
            for user in range(law.users):
                # Past the ranks that it keeps anyway, the items are dealt to the teams, singly or in runs.
                marginal = max(round(marginal_share * own_best[user].sum()), 1)
                past_kept = rank[user] - (own_best[user].sum() - marginal)
                dealt_to = (past_kept if interleaved else past_kept // marginal) % (team.max() + 1)
                wanted = (past_kept < 0) | (dealt_to == team[user])
                parts.append(self._fill(user, gain[user] * np.where(wanted, 1, 1e-3)))
            yield np.concatenate(parts)

    def _local_search(self, start: Bools, budget: Budget) -> Bools:
        """Let each user in turn improve its cache, until none can."""
        law, outcomes = self._law, self._outcomes
        held, cost = start, law.expected_cost(start, outcomes)[0]
        for _ in range(self._params.sweeps):
            before = cost
            for user in range(law.users):
                if budget.expired():
                    return held
                for cache in self._proposals(user, held[law.rows_of(user)], law.gain(user, held, outcomes)):
                    changed = held.copy()
                    changed[law.rows_of(user)] = cache
                    if (changed_cost := law.expected_cost(changed, outcomes)[0]) < cost * (1 - 1e-12):
                        held, cost = changed, changed_cost
                        break
            if cost == before:
                break
        return held

    def _proposals(self, user: int, cache: Bools, gain: Floats) -> Iterator[Bools]:
        """The best cache if items did not interact; then, as under XOR they do, the likeliest single swaps."""
        law, best = self._law, self._fill(user, gain)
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


class Static:
    """Fills the best fixed caches for known request probabilities."""

    def __init__(self, *, params: CodedSearchParams = DEFAULT) -> None:
        self._params = params.static

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng
        self._wanted: list[set[int]] = []
        self._others: list[list[int]] = []

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        """Other items stay until a wanted one needs their room."""
        if not self._wanted:
            self._search(view)
        drops: dict[int, list[int]] = {}
        for user in view.missed:
            item, size = view.requests[user], view.setting.size
            short = size[item] - view.free[user]
            if item in self._wanted[user]:
                while short > 0:
                    drops.setdefault(user, []).append(self._others[user].pop())
                    short -= size[drops[user][-1]]
            elif short > 0:
                drops[user] = [item]
            else:
                self._others[user].append(item)
        return drops

    def _search(self, view: DeliveryView) -> None:
        caches = best_caches(view.setting, self._budget.share(self._params.time_share), self._rng, self._params)
        self._wanted = [set(items) for items in caches.contents.lists()]
        self._others = [[] for _ in self._wanted]
        if view.setting.is_plain:  # The expectation takes every held item for a hit, at its item's cost.
            self._budget.metrics |= {"expected_cost_a_slot": caches.expected_cost, "expected_cost_error": caches.error}
