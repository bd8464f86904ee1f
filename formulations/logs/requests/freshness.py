"""Hits, lifetimes, the costs of misses and the ends of copies, from the rows of a log in time order.

docs/reference/logs.md has the rules.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Array, Bools, Floats
from ...data.units import counted
from ...errors import InputError
from ..formats.vendors import Operation, Outcome
from ..log import COLUMNS, Log

# What the rows of a file have in the columns that only other files log.
NOT_LOGGED = {
    "lifetime": np.float64("nan"),
    "outcome": np.int8(Outcome.NONE),
    "operation": np.int8(Operation.READ),
    "not_modified": np.False_,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ParsedLog(Log):
    """`lifetime` is what the row's own TTL or Cache-Control says, and `not_modified` marks a 304."""

    outcome: Array | None = None
    operation: Array | None = None
    not_modified: Bools | None = None

    def columns(self) -> dict[str, Array]:
        return super().columns() | {name: getattr(self, name) for name in NOT_LOGGED if getattr(self, name) is not None}

    def column_or_default(self, name: str) -> Array:
        column = getattr(self, name)
        return np.full(len(self), NOT_LOGGED[name]) if column is None else column


def with_freshness(log: ParsedLog, notes: list[str]) -> Log:
    """The rows are still all there, the deletes too."""
    if log.lifetime is not None and log.operation is None:
        log = replace(log, lifetime=_with_stored_headers(log, log.lifetime))
    if log.operation is not None and log.operation.any():
        log = _after_writes(log, log.operation)
    if log.outcome is not None:
        log = _by_status(log, log.outcome, notes)
    if log.miss_cost is not None:
        log = replace(log, miss_cost=_with_costs_of_misses(log, log.miss_cost, notes))
    columns = {name: getattr(log, name) for name in COLUMNS}
    if log.lifetime is not None and np.isnan(log.lifetime).all():
        columns["lifetime"] = None
    for name in ("outdated", "update"):
        if columns[name] is not None and not columns[name].any():
            columns[name] = None
    return Log(labels=log.labels, **columns)


def _with_stored_headers(log: ParsedLog, lifetime: Floats) -> Floats:
    """A 304 or a hit that logs no lifetime stands for the stored reply, which the item's other rows show."""
    is_hit = log.column_or_default("outcome") == Outcome.HIT
    not_logged = np.isnan(lifetime) & (is_hit | log.column_or_default("not_modified"))
    if not not_logged.any():
        return lifetime
    stored = _from_other_rows(lifetime, log.item)
    contradicts = is_hit & (stored == 0)  # A reply that may not be stored gives no hit.
    return np.where(not_logged & ~contradicts, stored, lifetime)


def _with_costs_of_misses(log: ParsedLog, cost: Floats, notes: list[str]) -> Array:
    """A hit never reached the origin, so whatever it logs is not the cost of a miss. Nor is what an update logs."""
    own = ~np.isnan(cost) & (log.column_or_default("operation") == Operation.READ)
    if log.hit is not None:
        own &= log.hit != 1
    if own.all():
        return cost
    if not own.any():
        raise InputError("no miss has a miss_cost; name another column, or give prices with --miss-cost")
    median, cost = np.median(cost[own]), _from_other_rows(np.where(own, cost, np.nan), log.copy_keys())
    if log.cache is not None:
        cost = _from_other_rows(cost, log.item)
    notes.append(
        f"{counted(int((~own).sum()), 'row')} with a hit or no miss_cost: each takes that of its item's latest miss, "
        "or else of its next"
    )
    if unknown := int(np.isnan(cost).sum()):
        notes.append(
            f"For {counted(unknown, 'row')} of these the item has no such miss: they take the median, {median:g}"
        )
    return np.nan_to_num(cost, nan=median)


def _from_other_rows(values: Floats, key: Array) -> Array:
    """Each NaN becomes the latest value of its key, or else the next."""
    import pandas as pd

    by_key = pd.Series(values).groupby(key, sort=False)
    return by_key.ffill().fillna(by_key.bfill()).to_numpy()


def _after_writes(log: ParsedLog, operation: Array) -> ParsedLog:
    """A read has the TTL of the key's latest write, and the first after a delete finds no copy."""
    import pandas as pd

    key = log.copy_keys()
    before = pd.Series(operation).groupby(key, sort=False).shift(fill_value=Operation.READ).to_numpy()
    log = replace(log, outdated=before == Operation.DELETE, update=operation == Operation.WRITE)
    if log.lifetime is not None:
        log = replace(log, lifetime=pd.Series(log.lifetime).groupby(key, sort=False).ffill().to_numpy().astype(float))
    if log.size is not None:  # A read that missed has no size, but the write after it has.
        log = replace(log, size=np.where(log.size > 0, log.size, log.item_size[log.item]))
    return log


def _by_status(log: ParsedLog, outcome: Array, notes: list[str]) -> ParsedLog:
    lifetime = np.where(outcome == Outcome.UNCACHEABLE, 0.0, log.column_or_default("lifetime"))
    hit = np.where(outcome < Outcome.HIT, np.int8(-1), outcome == Outcome.HIT)
    hit[(outcome == Outcome.NONE) & (lifetime == 0)] = 0
    revalidated = outcome == Outcome.REVALIDATED
    outdated = (revalidated | (outcome == Outcome.EXPIRED)) & np.isnan(lifetime)
    if revalidated.any():
        notes.append(f"{counted(int(revalidated.sum()), 'row')} revalidated at the origin: these count as misses")
    if len(overridden := np.flatnonzero((hit == 1) & (lifetime == 0))):
        first = log.labels["items"][log.item[overridden[0]]]
        notes.append(
            f"{counted(len(overridden), 'hit')} with a lifetime of 0, first {first!r}: "
            "if the cache overrides what is logged, give --columns cache_control=none,ttl=none and its own --ttl"
        )
    return replace(
        log, hit=hit, lifetime=lifetime, outdated=outdated if log.outdated is None else outdated | log.outdated
    )
