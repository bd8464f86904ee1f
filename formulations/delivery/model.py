"""Delivery as a Pyomo model."""

from collections.abc import Iterator
from itertools import compress, pairwise

import numpy as np
import pyomo.environ as pyo

from ..arrays import Ints
from ..modelling import MOST_TERMS, by_key, check_terms, is_set, set_values
from .instance import DeliveryInstance
from .sharing import NEVER, Sharing, sharing
from .solution import HIT, DeliverySolution


def build_model(instance: DeliveryInstance, most_terms: int = MOST_TERMS) -> pyo.ConcreteModel:
    """`hold[u, f, t]`: user u holds item f at the start of slot t. It exists for the `HOLDS` that could be of use.

    `send[p]` transmits packet p, the XOR of `packet_items[p]` in `packet_slot[p]`; there is one for every set of
    items that could serve a request each. `ride[i, p]` is 1 if request i is served by it, and `hit[i]` by the cache.
    """
    check_terms(8 * (len(instance.requests) - instance.first_scored), most_terms)
    problem = sharing(instance)
    user, item, slot = (getattr(instance.requests, column).tolist() for column in ("user", "item", "slot"))
    fetches, uses = problem.row[problem.origin].tolist(), problem.row[problem.until].tolist()
    holds = [(user[fetch], item[fetch], slot[use]) for fetch, use in zip(fetches, uses, strict=True)]
    tight, terms = _tight_gaps(problem)
    check_terms(terms := terms + 3 * len(holds), most_terms)

    packet_items: list[tuple[int, ...]] = []
    packet_slot, rides = [], []
    for items, riders in _packets(problem):
        rides += [(request, len(packet_items)) for request in riders]
        packet_slot.append(slot[riders[0]])
        packet_items.append(items)
        check_terms(terms := terms + (3 + len(items)) * len(riders), most_terms)
    packets_of = by_key(rides)
    packets_with = by_key(((i, g), p) for i, p in rides for g in packet_items[p] if g != item[i])
    may_hit = [use for fetch, use in zip(fetches, uses, strict=True) if item[fetch] == item[use]]
    earlier = {holds[at]: holds[at - 1] for at in np.flatnonzero(problem.since > problem.origin)}
    first, stop = np.searchsorted(tight, (problem.since, problem.until)).tolist()
    gap_names = [(user[row], slot[row] + 1) for row in problem.row[tight].tolist()]
    held_in = by_key((gap_names[gap], hold) for at, hold in enumerate(holds) for gap in range(first[at], stop[at]))
    size, capacity, cost = instance.size.tolist(), instance.capacity.tolist(), instance.item_cost.tolist()

    model = pyo.ConcreteModel("delivery")
    model.sharing, model.packet_slot, model.packet_items = problem, packet_slot, packet_items
    model.HOLDS = pyo.Set(initialize=holds, dimen=3)
    model.PACKETS = pyo.Set(initialize=range(len(packet_items)))
    model.RIDES = pyo.Set(initialize=rides, dimen=2)
    model.HITS = pyo.Set(initialize=may_hit)
    model.hold = pyo.Var(model.HOLDS, domain=pyo.Binary)
    model.send = pyo.Var(model.PACKETS, domain=pyo.Binary)
    model.ride = pyo.Var(model.RIDES, domain=pyo.UnitInterval)
    model.hit = pyo.Var(model.HITS, domain=pyo.UnitInterval)

    # Σ_f size[f] · [u holds f at the start of t] ≤ capacity[u]
    model.capacity = pyo.Constraint(
        list(held_in), rule=lambda m, u, t: sum(size[hold[1]] * m.hold[hold] for hold in held_in[u, t]) <= capacity[u]
    )
    # A dropped item comes back only with its user's next request for it.
    model.no_refetch = pyo.Constraint(list(earlier), rule=lambda m, *hold: m.hold[hold] <= m.hold[earlier[hold]])
    # hit[i] + Σ_p ride[i, p] = 1
    model.served = pyo.Constraint(
        list(packets_of),
        rule=lambda m, i: (m.hit[i] if i in m.HITS else 0) + sum(m.ride[i, p] for p in packets_of[i]) == 1,
    )
    # hit[i] ≤ hold[u, f, t]
    model.hit_is_held = pyo.Constraint(model.HITS, rule=lambda m, i: m.hit[i] <= m.hold[user[i], item[i], slot[i]])
    # ride[i, p] ≤ send[p]
    model.ride_is_sent = pyo.Constraint(model.RIDES, rule=lambda m, i, p: m.ride[i, p] <= m.send[p])
    # Σ over packets p with another item g of ride[i, p] ≤ hold[u, g, t]
    model.decodable = pyo.Constraint(
        list(packets_with),
        rule=lambda m, i, g: sum(m.ride[i, p] for p in packets_with[i, g]) <= m.hold[user[i], g, slot[i]],
    )
    # K = Σ_p cost of p's dearest item · send[p]
    model.objective = pyo.Objective(
        expr=sum(cost[items[0]] * model.send[p] for p, items in enumerate(packet_items)), sense=pyo.minimize
    )
    return model


def extract_solution(instance: DeliveryInstance, model: pyo.ConcreteModel) -> DeliverySolution:
    # Warm-up requests are sent alone. Of a request's fractional ways to be served, each is open: take the largest.
    packet, largest = np.arange(len(instance.requests)), np.zeros(len(instance.requests))
    ways = [(i, HIT, hit) for i, hit in model.hit.items()] + [(i, p, ride) for (i, p), ride in model.ride.items()]
    for request, label, variable in ways:
        if variable.value > largest[request]:
            packet[request], largest[request] = label, variable.value
    return DeliverySolution(model.sharing.keep(is_set(model.hold)), packet)


def start_from(instance: DeliveryInstance, model: pyo.ConcreteModel, solution: DeliverySolution) -> None:
    """Give every 0/1 variable its value in `solution`."""
    set_values(model.hold, model.sharing.held(solution.keep))
    labels = list(zip(instance.requests.slot.tolist(), solution.packet.tolist(), strict=True))
    items_sent = by_key(zip(labels, instance.requests.item.tolist(), strict=True))
    sent = {
        p for i, p in model.RIDES if labels[i][1] != HIT and set(items_sent[labels[i]]) == set(model.packet_items[p])
    }
    set_values(model.send, (p in sent for p in model.PACKETS))


def _tight_gaps(problem: Sharing) -> tuple[Ints, int]:
    """The gaps that could overflow, and the number of terms in their constraints."""
    change = np.zeros((len(problem.row) + 1, 2), np.int64)
    bytes_and_one = np.column_stack((problem.size[problem.origin], np.ones_like(problem.origin)))
    np.add.at(change, problem.since, bytes_and_one)
    np.subtract.at(change, problem.until, bytes_and_one)
    most_bytes, holds = change[:-1].cumsum(axis=0).T
    tight = most_bytes > problem.capacity
    return np.flatnonzero(tight), int(holds[tight].sum())


def _packets(problem: Sharing) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each possible packet: its items, dearest first, and the requests that it could serve."""
    for r, (first, stop) in enumerate(pairwise(problem.round_start.tolist())):
        rows, wanted = problem.member_row[first:stop].tolist(), problem.member_item[first:stop].tolist()
        possible = (problem.need[problem.need_start[r] : problem.need_start[r + 1]] != NEVER).reshape(len(rows), -1)
        could_hold = [{own, *compress(wanted, others)} for own, others in zip(wanted, possible.tolist(), strict=True)]
        askers = by_key((item, member) for member, item in enumerate(wanted))
        distinct = list(askers)
        unexplored: list[tuple[tuple[int, ...], int]] = [((item,), at) for at, item in enumerate(distinct)]
        while unexplored:
            items, last = unexplored.pop()
            riders = [member for item in items for member in askers[item] if could_hold[member].issuperset(items)]
            if len({wanted[member] for member in riders}) == len(items):
                yield items, [rows[member] for member in riders]
                unexplored += [((*items, distinct[at]), at) for at in range(last + 1, len(distinct))]
