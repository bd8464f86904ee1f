"""Which requests could share a transmission, and what would have to be held for that."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from ..data.arrays import Bools, Floats, Ints, grouped, starts_of
from ..errors import Skipped
from .instance import DeliveryInstance

NEVER = -1
MOST_PAIRS = 100_000_000


class Sharing(NamedTuple):
    """A *round* is a set of scored requests that sharing allows in one transmission. Its *members* are
    `round_start[r]` to `round_start[r + 1]`, dearest first and with equal items side by side. Its *kinds* are its
    distinct items, numbered from 0 in that order.

    *Positions* go through each user's requests in turn, and *step* p lies between positions p and p + 1. A cache grows
    only after its own requests, so it fits at all times if it fits in every step.

    A retention *interval* keeps the item fetched at position `origin` until the user's request at position `until`.
    Those of origin p are `interval_start[p]` to `interval_start[p + 1]`, shortest first; each implies the one before.

    `need[need_start[a] + g]` is the interval by which the user of member a has kind g of its round, or `NEVER` if a
    cannot share with that kind. For a's own kind it is the interval that makes a hit.
    """

    round_start: Ints
    need_start: Ints
    need: NDArray[np.int32]
    member_row: Ints
    member_kind: Ints
    member_cost: Ints
    member_position: Ints
    interval_start: Ints
    origin: NDArray[np.int32]
    until: NDArray[np.int32]
    # By position:
    row: Ints
    slot: Ints
    size: Ints
    capacity: Ints

    def since(self) -> Ints:
        """Each interval adds the steps from here to `until`."""
        return np.where(np.diff(self.origin, prepend=-1) > 0, self.origin, np.roll(self.until, 1))

    def multicast_shares(self) -> Floats:
        """Each member's share of the cost if nothing is cached."""
        cell = np.repeat(self.round_start[:-1], np.diff(self.round_start)) + self.member_kind
        return self.member_cost / np.bincount(cell)[cell]

    def keep(self, held: Bools) -> Ints:
        """The `keep` of a solution that has these intervals."""
        keep = np.empty_like(self.slot)
        keep[self.row] = self.slot
        np.maximum.at(keep, self.row[self.origin[held]], self.slot[self.until[held]])
        return keep

    def held(self, keep: Ints) -> Bools:
        return keep[self.row[self.origin]] >= self.slot[self.until]


def sharing(instance: DeliveryInstance) -> Sharing:
    requests = instance.requests
    row, _ = grouped(requests.user, instance.users)
    # Under expiry, a hit in the warm-up can keep a copy that lasts longer than a new one would.
    first = instance.first_scored if instance.expires is None else 0
    slot, item = requests.slot[first:], requests.item[first:]
    order = np.lexsort((item, -instance.item_cost[item], slot))
    member_row, item = order + first, item[order]
    new_item = np.diff(item, prepend=-1) != 0
    apart = (np.diff(slot, prepend=-1) > 0) | (instance.sharing == "none") | ((instance.sharing != "xor") & new_item)
    round_start = np.append(np.flatnonzero(apart), len(slot))
    kind, members = np.cumsum(apart | new_item), np.diff(round_start)
    kind -= np.repeat(kind[round_start[:-1]], members)
    need_start = starts_of(np.repeat(kind[round_start[1:] - 1] + 1, members))
    if need_start[-1] > MOST_PAIRS:
        raise Skipped(
            f"{need_start[-1]:,} pairs of a request and an item could share, over {MOST_PAIRS:,}; use auto or belady"
        )

    position = np.argsort(row)
    size, capacity = instance.size[requests.item[row]], instance.capacity[requests.user[row]]
    capacity = capacity - capacity % np.gcd.reduce(instance.size)  # No contents fill the rest, but an LP would.
    tables = (requests.slot, requests.user, requests.item, position, size <= capacity, instance.items)
    need, interval_start, until = _needs(round_start, need_start, member_row, kind, *tables)
    return Sharing(
        round_start=round_start,
        need_start=need_start,
        need=need,
        member_row=member_row,
        member_kind=kind,
        member_cost=instance.item_cost[item] * (member_row >= instance.first_scored),
        member_position=position[member_row],
        interval_start=interval_start,
        origin=np.repeat(np.arange(len(row), dtype=np.int32), np.diff(interval_start)),
        until=until,
        row=row,
        slot=requests.slot[row],
        size=size,
        capacity=capacity,
    )


def item_sets(
    wanted: list[int], could_hold: list[set[int]], *, with_first: bool = False
) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each set of items that one packet could carry, and the requests that it could serve, in their order.

    Request a is for `wanted[a]`, and its user could hold `could_hold[a]`. `with_first`, request 0 must be served.
    """
    distinct = list(dict.fromkeys(wanted))
    unexplored: list[tuple[tuple[int, ...], int, list[int]]] = [((), 0, list(range(len(wanted))))]
    while unexplored:
        items, first, able = unexplored.pop()
        for at in range(first, 1 if with_first and not items else len(distinct)):
            more = (*items, distinct[at])
            still = [a for a in able if distinct[at] == wanted[a] or distinct[at] in could_hold[a]]
            riders = [a for a in still if wanted[a] in more]
            if len({wanted[a] for a in riders}) == len(more) and not (with_first and riders[0]):
                yield more, riders
                unexplored.append((more, at + 1, still))


@compiled
def _needs(
    round_start: Ints,
    need_start: Ints,
    member_row: Ints,
    kind: Ints,
    slot: Ints,
    user: Ints,
    item: Ints,
    position: Ints,
    fits: Bools,
    items: int,
) -> tuple[NDArray[np.int32], Ints, NDArray[np.int32]]:
    """`need` first takes the origins. Their intervals are then numbered in the order of time."""
    need, start = np.empty(need_start[-1], np.int32), np.zeros(len(slot) + 2, np.int64)
    latest = {-1: -1}
    seen = 0
    for r in range(len(round_start) - 1):
        first, stop = round_start[r], round_start[r + 1]
        while slot[seen] < slot[member_row[first]]:
            if fits[position[seen]]:
                latest[user[seen] * items + item[seen]] = position[seen]
            seen += 1
        kinds = kind[stop - 1] + 1
        wanted, offered = np.empty(kinds, np.int64), np.zeros((kinds, kinds), np.bool_)
        for a in range(first, stop):
            wanted[kind[a]] = item[member_row[a]]
        for a in range(first, stop):
            for g in range(kinds):
                key = user[member_row[a]] * items + wanted[g]
                need[need_start[a] + g] = latest[key] if key in latest else NEVER  # noqa: SIM401 (Numba types `get` as optional)
                offered[kind[a], g] |= need[need_start[a] + g] != NEVER
        for a in range(first, stop):
            for g in range(kinds):
                if not offered[g, kind[a]]:
                    need[need_start[a] + g] = NEVER
                elif need[need_start[a] + g] != NEVER:
                    start[need[need_start[a] + g] + 2] += 1
    for origin in range(len(slot)):
        start[origin + 2] += start[origin + 1]
    until = np.empty(start[-1], np.int32)
    for a in range(len(member_row)):
        for cell in range(need_start[a], need_start[a + 1]):
            origin = need[cell]
            if origin != NEVER:
                need[cell], until[start[origin + 1]] = start[origin + 1], position[member_row[a]]
                start[origin + 1] += 1
    return need, start[:-1], until
