"""`Sharing` as a MILP. It has only the intervals that could be of use, so it takes no further rule."""

from collections.abc import Iterator
from itertools import compress, pairwise

import numpy as np

from ...formulations.data.arrays import Floats, Ints
from ...formulations.delivery.expiry import renewals, sources
from ...formulations.delivery.instance import HIT, DeliveryInstance, DeliverySolution
from ...formulations.delivery.sharing import NEVER, Sharing, item_sets, sharing
from ...formulations.milp.standard_form import Row, StandardForm
from ...formulations.milp.terms import by_key, check_terms
from .milp import Milp


def sharing_milp(instance: DeliveryInstance, most_terms: int) -> Milp:
    """The variables are the intervals, the packets, and then the ways to serve a request: by a packet, or by a hit."""
    check_terms(8 * (len(instance.requests) - instance.first_scored), most_terms)
    shared = sharing(instance)
    slot, user, item = (column.tolist() for column in instance.requests.columns())
    fetches, uses = shared.row[shared.origin].tolist(), shared.row[shared.until].tolist()
    interval = {(use, item[fetch]): at for at, (fetch, use) in enumerate(zip(fetches, uses, strict=True))}
    tight, terms = _tight_steps(shared)
    check_terms(terms := terms + 3 * len(interval), most_terms)

    packets: list[tuple[int, ...]] = []
    costs, alone = [], instance.cost_of(slice(None))
    ways = [(use, HIT) for use, held in interval if held == item[use]]
    if instance.updates is not None:
        ways = [way for way in ways if not instance.updates[way[0]]]
    for items, riders in _packets(shared, instance.requests.item):
        ways += [(request, len(packets)) for request in riders]
        packets.append(items)
        costs.append(alone[riders[0]] if riders[0] >= instance.first_scored else 0)
        check_terms(terms := terms + (3 + len(items)) * len(riders), most_terms)
    first_packet, first_way = len(interval), len(interval) + len(packets)
    columns = {way: first_way + at for at, way in enumerate(ways)}

    rows = _cache_rows(shared, tight)
    # Each request is served in one way.
    for own in by_key((i, column) for (i, _), column in columns.items()).values():
        rows.append(Row(own, [1] * len(own), 1, 1))
    # A rider needs an interval for each other item in its packet.
    rides = [(i, p, column) for (i, p), column in columns.items() if p != HIT]
    needs = by_key((interval[i, g], column) for i, p, column in rides for g in packets[p] if g != item[i])
    rows += [Row([*users, needed], [1] * len(users) + [-1], 0) for needed, users in needs.items()]
    # A hit needs its interval, and a ride its packet.
    for (i, p), column in columns.items():
        rows.append(Row([column, interval[i, item[i]] if p == HIT else first_packet + p], [1, -1], 0))
    cost = np.zeros(first_way + len(ways), alone.dtype)
    cost[first_packet:first_way] = costs
    hit = {i: column for (i, p), column in columns.items() if p == HIT}
    for row in _expiry_rows(instance, hit):
        check_terms(terms := terms + len(row.columns), most_terms)
        rows.append(row)
    # Without expiry, whole packets and intervals leave a whole choice of ways.
    integer = np.arange(len(cost)) < (first_way if instance.expires is None else len(cost))

    def solution(x: Floats) -> DeliverySolution:
        # Warm-up requests are sent alone. Of a request's fractional ways, each is open: the largest comes last.
        packet = np.arange(len(slot))
        for at in np.argsort(x[first_way:]).tolist():
            packet[ways[at][0]] = ways[at][1]
        return DeliverySolution(shared.keep(x[:first_packet] > 0.5), packet)

    def point(solution: DeliverySolution) -> Floats:
        labels = list(zip(slot, solution.packet.tolist(), strict=True))
        items_sent = by_key(zip(labels, item, strict=True))
        x = np.zeros(len(cost))
        x[:first_packet] = shared.held(solution.keep)
        for i, p in ways:
            if HIT not in (p, labels[i][1]) and set(items_sent[labels[i]]) == set(packets[p]):
                x[first_packet + p] = 1
        if instance.expires is not None:
            x[first_way:] = [(p == HIT) == (labels[i][1] == HIT) for i, p in ways]
        return x

    form = StandardForm.of_unit_columns(cost, integer).with_rows(rows)
    return Milp(form, solution, point, lambda: (f"hold[{user[use]},{f},{slot[use]}]" for use, f in interval))


def _cache_rows(shared: Sharing, tight: Ints) -> list[Row]:
    """An interval implies the one before it of its origin, and what is held fits in each tight step."""
    since = shared.since()
    rows = [Row([at, at - 1], [1, -1], 0) for at in np.flatnonzero(since > shared.origin).tolist()]
    first, stop = np.searchsorted(tight, (since, shared.until)).tolist()
    size = shared.size[shared.origin].tolist()
    for step, held in by_key((step, at) for at in range(len(size)) for step in range(first[at], stop[at])).items():
        rows.append(Row(held, [size[at] for at in held], int(shared.capacity[tight[step]])))
    return rows


def _expiry_rows(instance: DeliveryInstance, hit: dict[int, int]) -> Iterator[Row]:
    """`hit` has the variable of each request that could be one. Any other is sent."""
    for i, earlier in sources(instance):
        if all(j in hit for j in (i, *earlier)):
            yield Row([hit[j] for j in (i, *earlier)], [1] * (len(earlier) + 1), len(earlier))
    for i, later in renewals(instance):
        if all(j in hit for j in later):
            own = [hit[i]] if i in hit else []
            yield Row(own + [hit[j] for j in later], [-1] * len(own) + [1] * len(later), len(later) - 1)


def _tight_steps(shared: Sharing) -> tuple[Ints, int]:
    """The steps that could overflow, and the number of terms in their constraints."""
    change = np.zeros((len(shared.row) + 1, 2), np.int64)
    bytes_and_one = np.column_stack((shared.size[shared.origin], np.ones_like(shared.origin)))
    np.add.at(change, shared.since(), bytes_and_one)
    np.subtract.at(change, shared.until, bytes_and_one)
    most_bytes, intervals = change[:-1].cumsum(axis=0).T
    tight = most_bytes > shared.capacity
    return np.flatnonzero(tight), int(intervals[tight].sum())


def _packets(shared: Sharing, item: Ints) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each possible packet: its items, dearest first, and the requests that it could serve."""
    for first, stop in pairwise(shared.round_start.tolist()):
        rows, wanted = shared.member_row[first:stop].tolist(), item[shared.member_row[first:stop]].tolist()
        possible = (shared.need[shared.need_start[first] : shared.need_start[stop]] != NEVER).reshape(len(rows), -1)
        kinds = list(dict.fromkeys(wanted))
        for items, riders in item_sets(wanted, [set(compress(kinds, others)) for others in possible.tolist()]):
            yield items, [rows[member] for member in riders]
