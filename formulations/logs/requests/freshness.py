"""A log as its files give it, before its rows are in order.

Hits, lifetimes and the ends of copies, from the rows of a log in time order.

A hit or a 304 that logs no lifetime takes that of its item's other rows. Where an `op` column has `get`, `set`,
`delete` and the like, only the reads are requests. A write or a delete ends the earlier copies of its key. A read has
the TTL of the key's latest write, counted from the fetch, and a TTL of 0 means none.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ...data.arrays import Array, Bools, Floats
from ...data.units import counted
from ..formats.vendors import Outcome
from ..log import COLUMNS, Log


class Operation(IntEnum):
    """Of a key-value store. A write brings a TTL, and a change, such as a delete or an append, does not."""

    READ = 0
    WRITE = 1
    CHANGE = 2


OPERATIONS = {
    Operation.READ: ("get", "gets", "get_lease", "lease_get", "gat", "gats"),
    Operation.WRITE: ("set", "add", "replace", "cas", "set_lease", "lease_set", "setex", "put"),
    Operation.CHANGE: ("delete", "del", "append", "prepend", "incr", "decr"),
}
KEY_VALUE_VERB = "(?i)" + "|".join(verb for verbs in OPERATIONS.values() for verb in verbs)
# What the rows of a file have in the columns that only other files log.
UNSAID = {
    "lifetime": np.float64("nan"),
    "outcome": np.int8(Outcome.NONE),
    "operation": np.int8(Operation.READ),
    "not_modified": np.False_,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RawLog(Log):
    """`lifetime` is what the row's own TTL or Cache-Control says, and `not_modified` marks a 304."""

    outcome: Array | None = None
    operation: Array | None = None
    not_modified: Bools | None = None

    def columns(self) -> dict[str, Array]:
        return super().columns() | {name: getattr(self, name) for name in UNSAID if getattr(self, name) is not None}


def with_freshness(raw: RawLog, notes: list[str]) -> Log:
    """The rows are still all there, the writes too."""
    if raw.lifetime is not None and raw.operation is None:
        raw = replace(raw, lifetime=_with_stored_headers(raw, raw.lifetime))
    if raw.operation is not None and raw.operation.any():
        raw = _after_writes(raw, raw.operation)
    if raw.outcome is not None:
        raw = _by_status(raw, raw.outcome, notes)
    columns = {name: getattr(raw, name) for name in COLUMNS}
    if raw.lifetime is not None and np.isnan(raw.lifetime).all():
        columns["lifetime"] = None
    if raw.outdated is not None and not raw.outdated.any():
        columns["outdated"] = None
    return Log(labels=raw.labels, **columns)


def _with_stored_headers(raw: RawLog, lifetime: Floats) -> Floats:
    """A 304 or a hit that logs no lifetime stands for the stored reply, which the item's other rows show."""
    is_hit = np.zeros(len(raw), bool) if raw.outcome is None else raw.outcome == Outcome.HIT
    unsaid = np.isnan(lifetime) & (is_hit if raw.not_modified is None else is_hit | raw.not_modified)
    if not unsaid.any():
        return lifetime
    import pandas as pd

    by_item = pd.Series(lifetime).groupby(raw.item, sort=False)
    stored = by_item.ffill().fillna(by_item.bfill()).to_numpy()
    return np.where(unsaid & ~(is_hit & (stored == 0)), stored, lifetime)


def _after_writes(raw: RawLog, operation: Array) -> RawLog:
    """A read has the TTL of the key's latest write, and the first after a write or a change finds no copy."""
    import pandas as pd

    key = raw.item if raw.cache is None else raw.cache.astype(np.int64) * raw.items + raw.item
    before = pd.Series(operation).groupby(key, sort=False).shift(fill_value=Operation.READ).to_numpy()
    raw = replace(raw, outdated=before != Operation.READ)
    if raw.lifetime is not None:
        raw = replace(raw, lifetime=pd.Series(raw.lifetime).groupby(key, sort=False).ffill().to_numpy().astype(float))
    if raw.size is not None:  # A read that missed has no size, but the write after it has.
        raw = replace(raw, size=np.where(raw.size > 0, raw.size, raw.item_size[raw.item]))
    return raw


def _by_status(raw: RawLog, outcome: Array, notes: list[str]) -> RawLog:
    stated = np.full(len(raw), np.nan) if raw.lifetime is None else raw.lifetime
    lifetime = np.where(outcome == Outcome.UNCACHEABLE, 0.0, stated)
    hit = np.where(outcome < Outcome.HIT, np.int8(-1), outcome == Outcome.HIT)
    hit[(outcome == Outcome.NONE) & (lifetime == 0)] = 0
    revalidated = outcome == Outcome.REVALIDATED
    outdated = (revalidated | (outcome == Outcome.EXPIRED)) & np.isnan(lifetime)
    if revalidated.any():
        notes.append(f"{counted(int(revalidated.sum()), 'row')} revalidated at the origin: these count as misses")
    if len(defied := np.flatnonzero((hit == 1) & (lifetime == 0))):
        notes.append(
            f"{counted(len(defied), 'hit')} with a lifetime of 0, first {raw.labels['items'][raw.item[defied[0]]]!r}: "
            "if the cache overrides what is logged, give --columns cache_control=none,ttl=none and its own --ttl"
        )
    return replace(
        raw, hit=hit, lifetime=lifetime, outdated=outdated if raw.outdated is None else outdated | raw.outdated
    )
