"""What the users remember: fading request counts, their caches, and their neighbours' caches and last actions.

There is one *record* for each (user, item) that was requested, and one for each (neighbourhood, item). Time is counted
in requests and in units of the cache's size, so that one policy serves caches of 2 items and of 20,000.
"""

from typing import NamedTuple

import numpy as np

from ....formulations.compiled import compiled
from ....formulations.data.arrays import Array, Bools, Floats, Ints
from ....formulations.delivery.instance import SHARING, DeliveryInstance

# Consecutive users who see each other. Each has one bit of `holders`.
NEIGHBOURHOOD = 62
# How fast each count fades, per cacheful of requests.
FADING = np.array([2.0, 1 / 3, 1 / 16, 1 / 100, 0.0])
COUNTS = len(FADING)
# The user's own counts, the neighbourhood's, and "any item at all".
PREDICTORS = 2 * COUNTS + 1
# Whether popularity is steady is judged on about so many of the latest requests.
JUDGED = 2000


class Memory(NamedTuple):
    """An *owner* is a user, or `users` + a neighbourhood. The first records, one an owner, count all its requests."""

    sharing: int
    size: Ints
    cost: Ints
    log_density: Floats  # For each item: its cost a byte, against the mean item's.
    scale: Floats  # For each owner: about how many items its caches take.
    trust: Floats  # For each neighbourhood: mixture weights of the predictors.
    lead: Floats  # For each neighbourhood: running means of how much better the mixture predicts than steady counts.
    company: Floats  # For each user: how many others ask, and how many others miss, when it asks.
    free: Ints
    held_count: Ints
    held: Ints  # For each user: its records in the cache, the first `held_count` of the row.
    dropped: Ints  # For each user: the pooled record of the item that it last dropped.
    counts: Floats
    seen: Ints  # The owner's number of requests when the record was last requested.
    item: Ints
    pooled: Ints  # For a user's record: its neighbourhood's record of the same item.
    holders: Ints  # For a pooled record: a bit for each neighbour that holds the item,
    wanted: Ints  # and for each that a joint plan wants to hold it.


def neighbourhoods(users: int) -> int:
    return -(-users // NEIGHBOURHOOD)


def new_memory(setting: DeliveryInstance, records: int, most_held: int) -> Memory:
    users, mean_size = setting.users, setting.size.mean()
    scale = np.clip(setting.capacity / mean_size, 1, setting.items)
    return Memory(
        sharing=SHARING.index(setting.sharing),
        size=setting.size.copy(),
        cost=setting.item_cost.copy(),
        log_density=np.log(setting.item_cost / setting.size * (mean_size / setting.item_cost.mean())),
        scale=np.concatenate((scale, np.bincount(np.arange(users) // NEIGHBOURHOOD, scale))),
        trust=np.full((neighbourhoods(users), PREDICTORS), 1 / PREDICTORS),
        lead=np.zeros((neighbourhoods(users), 2)),
        company=np.zeros((users, 2)),
        free=setting.capacity.copy(),
        held_count=np.zeros(users, np.int64),
        held=np.zeros((users, most_held), np.int64),
        dropped=np.full(users, -1),
        counts=np.zeros((records, COUNTS)),
        seen=np.zeros(records, np.int64),
        item=np.zeros(records, np.int64),
        pooled=np.zeros(records, np.int64),
        holders=np.zeros(records, np.int64),
        wanted=np.zeros(records, np.int64),
    )


def with_more_records(memory: Memory) -> Memory:
    names = ("counts", "seen", "item", "pooled", "holders", "wanted")
    return memory._replace(**{name: _doubled(getattr(memory, name), 0) for name in names})  # type: ignore[arg-type]


def with_longer_caches(memory: Memory) -> Memory:
    return memory._replace(held=_doubled(memory.held, 1))


def _doubled(array: Array, axis: int) -> Array:
    return np.concatenate((array, np.zeros_like(array)), axis)


@compiled
def rate(counts: Floats, seen: Ints, scale: Floats, owner: int, record: int, count: int) -> float:
    """The record's share of its owner's requests, by one of the fading counts."""
    if counts[record, count] == 0:
        return 0.0
    faded = FADING[count] * (seen[owner] - seen[record]) / scale[owner]
    return counts[record, count] / counts[owner, count] * (np.exp(-faded) if faded else 1.0)


@compiled
def chance(memory: Memory, user: int, record: int) -> float:
    """That the user's next request is for the item of this record of its own."""
    counts, seen, scale, trust = memory.counts, memory.seen, memory.scale, memory.trust[user // NEIGHBOURHOOD]
    mixed, neighbourhood = trust[-1] / len(memory.size), len(memory.free) + user // NEIGHBOURHOOD
    for count in range(COUNTS):
        mixed += trust[count] * rate(counts, seen, scale, user, record, count)
        mixed += trust[COUNTS + count] * rate(counts, seen, scale, neighbourhood, memory.pooled[record], count)
    return mixed


@compiled
def observe(memory: Memory, user: Ints, item: Ints, own: Ints, pooled: Ints) -> Bools:
    """Take note of one slot's requests, given with their two records. Returns which of them miss."""
    counts, seen, scale, company = memory.counts, memory.seen, memory.scale, memory.company
    missed = np.empty(len(user), np.bool_)
    for at in range(len(user)):
        missed[at] = not memory.holders[pooled[at]] >> user[at] % NEIGHBOURHOOD & 1
    misses, chances = missed.sum(), np.empty(PREDICTORS)
    for at, asker in enumerate(user):
        memory.item[own[at]], memory.pooled[own[at]] = item[at], pooled[at]
        neighbourhood = len(company) + asker // NEIGHBOURHOOD
        for count in range(COUNTS):
            chances[count] = rate(counts, seen, scale, asker, own[at], count)
            chances[COUNTS + count] = rate(counts, seen, scale, neighbourhood, pooled[at], count)
        chances[-1] = 1 / len(memory.size)
        trust, lead = memory.trust[asker // NEIGHBOURHOOD], memory.lead[asker // NEIGHBOURHOOD]
        _update_lead(lead, trust, chances, seen[neighbourhood])
        _update_trust(trust, chances, seen[neighbourhood])

        for owner, record in ((asker, own[at]), (neighbourhood, pooled[at])):
            now = seen[owner] + 1
            for row in (owner, record):
                for count in range(COUNTS):
                    counts[row, count] = 1 + counts[row, count] * np.exp(
                        -FADING[count] * (now - seen[row]) / scale[owner]
                    )
                seen[row] = now
        step = max(1 / seen[asker], 0.01)
        company[asker, 0] += step * (len(user) - 1 - company[asker, 0])
        company[asker, 1] += step * (misses - missed[at] - company[asker, 1])
    return missed


def is_steady(memory: Memory, errors: float) -> bool:
    """Whether, in the first neighbourhood, counts that fade predict no better by so many standard errors."""
    (mean, square), requests = memory.lead[0], min(memory.seen[len(memory.free)], 2 * JUDGED)
    return bool(mean <= errors * np.sqrt(square / requests))


@compiled
def _update_lead(lead: Floats, trust: Floats, chances: Floats, requests: int) -> None:
    """The means are of the log-likelihood ratio and of its square."""
    mixed = steady = trust[-1] * chances[-1]
    for predictor in range(PREDICTORS - 1):
        mixed += trust[predictor] * chances[predictor]
        steady += trust[predictor] * chances[predictor // COUNTS * COUNTS + COUNTS - 1]
    step, ratio = 1 / min(requests + 1, JUDGED), np.log(mixed / steady)
    lead[0] += step * (ratio - lead[0])
    lead[1] += step * (ratio * ratio - lead[1])


@compiled
def _update_trust(trust: Floats, chances: Floats, requests: int) -> None:
    """One step of online EM: a predictor gains trust as far as it gave this request a higher chance than the rest."""
    step, mixed = max(0.5 / np.sqrt(requests + 25), 0.002), 0.0
    for predictor in range(PREDICTORS):
        mixed += trust[predictor] * chances[predictor]
    for predictor in range(PREDICTORS):
        trust[predictor] += step * (trust[predictor] * (chances[predictor] / mixed - 1) + 1e-5)
