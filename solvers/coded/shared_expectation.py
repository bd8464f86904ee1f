"""The expected cost of changing contents where transmissions are shared: from a table of all contents, or sampled."""

import math
from functools import cached_property, reduce

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Floats, Ints
from ...heuristics.coded.static.expectation import Law, Outcomes, xor_savings
from ...heuristics.packets import MOST_EXACT_USERS
from .online_bound import Stays

# Every choice of contents is tried up to so many choices, and so many (choice, request vector) pairs.
MOST_CHOICES, MOST_PAIRS = 12_000, 3_000_000
# A choice is a bit for each row of the law.
MOST_ROWS = 62
# Request vectors for all slots together. All solvers meet the same ones.
SAMPLE = 40_000


class EveryChoice:
    def __init__(self, law: Law, choices: Ints, outcomes: Outcomes) -> None:
        self._law, self._choices, self._outcomes = law, choices, outcomes
        self._bit = 1 << np.arange(len(law.p))
        self._known: dict[int, float] = {}

    def cost(self, stays: Stays) -> float:
        return sum(self._cost_of(held) * slots for held, slots in self._contents(stays))

    def least_cost(self, seen: Stays) -> float:
        """In each slot, the cheapest contents among the items that each user has asked for so far."""
        total, capacity = 0.0, self._law.capacity[self._law.user]
        held = self._choices[:, None] & self._bit > 0
        used = held @ (self._law.size[:, None] * (self._law.user[:, None] == self._law.user))
        addable = (~held & (used + self._law.size <= capacity)) @ self._bit
        for allowed, slots in self._contents(seen):
            # Holding more never costs more, so only full caches are tried.
            full = self._choices[(self._choices & ~allowed == 0) & (addable & allowed == 0)]
            total += min(map(self._cost_of, full.tolist())) * slots
        return total

    def _contents(self, stays: Stays) -> list[tuple[int, int]]:
        """The distinct contents, each with the number of its slots."""
        change = np.zeros(stays.slots + 1, np.int64)
        np.add.at(change, stays.first, self._bit[stays.row])
        np.subtract.at(change, stays.stop, self._bit[stays.row])
        contents, slots = np.unique(np.cumsum(change[:-1]), return_counts=True)
        return list(zip(contents.tolist(), slots.tolist(), strict=True))

    def _cost_of(self, held: int) -> float:
        if held not in self._known:
            self._known[held] = self._law.expected_cost(held & self._bit > 0, self._outcomes)[0]
        return self._known[held]


def every_choice(law: Law) -> EveryChoice | None:
    """None if they are too many."""
    if len(law.p) > MOST_ROWS or (law.coded and law.users > MOST_EXACT_USERS):
        return None
    each: list[list[int]] = []
    for user in range(law.users):
        spare = {0: int(law.capacity[user])}
        for row in range(law.start[user], law.start[user + 1]):
            size = int(law.size[row])
            spare |= {held | 1 << row: room - size for held, room in spare.items() if room >= size}
            if len(spare) * math.prod(map(len, each)) > MOST_CHOICES:
                return None
        each.append(list(spare))
    outcomes = law.outcomes(MOST_PAIRS // math.prod(map(len, each)), np.random.default_rng(0))
    choices = reduce(np.add.outer, map(np.array, each)).ravel()
    return EveryChoice(law, choices, outcomes) if outcomes.complete else None


class Sampled:
    """The cost with multicast alone is exact. What XOR saves on top of that is a mean over drawn request vectors."""

    def __init__(self, law: Law, slots: int) -> None:
        self._law, self._slots = law, slots

    @cached_property
    def _vectors(self) -> Ints:
        rng, count = np.random.default_rng(0), math.ceil(SAMPLE / self._slots) * self._slots
        outcomes = self._law.outcomes(count, rng)
        if self._law.coded and outcomes.complete:
            return outcomes.rows[rng.choice(len(outcomes.rows), count, p=outcomes.chance)]
        return outcomes.rows

    def cost(self, stays: Stays) -> float:
        law = self._law
        p = np.zeros((law.users, len(law.kind_cost)))
        p[law.user, law.kind] = law.p
        # In each slot, the stays that end come before those that begin.
        time = np.r_[2 * stays.stop, 2 * stays.first + 1]
        order = np.argsort(time)
        changes = time[order], np.tile(stays.row, 2)[order]
        return _swept(*changes, stays.slots, self._vectors, law.user.copy(), law.kind, law.cost, law.kind_cost, p)


@compiled
def _swept(
    time: Ints, row: Ints, slots: int, vectors: Ints, user: Ints, kind: Ints, cost: Ints, kind_cost: Ints, p: Floats
) -> float:
    table, sent = np.zeros(p.shape, np.bool_), np.zeros(len(kind_cost))
    total, uncoded, at, each = 0.0, 0.0, -len(kind_cost), len(vectors) // slots
    for slot in range(slots):
        # The changes before the first one only work out each item's cost with empty caches.
        while at < 0 or (at < len(time) and time[at] // 2 == slot):
            item = kind[row[at]] if at >= 0 else -1 - at
            if at >= 0:
                table[user[row[at]], item] = time[at] % 2
            silent = 1.0
            for one in range(len(p)):
                silent *= 1.0 if table[one, item] else 1 - p[one, item]
            uncoded += kind_cost[item] * (1 - silent - sent[item])
            sent[item], at = 1 - silent, at + 1
        total += uncoded
        if each:
            total -= xor_savings(vectors[slot * each : (slot + 1) * each], kind, cost, table).sum() / each
    return total
