"""A log as its files give it, before its rows are in order."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..data.arrays import Array, Bools
from .headers import Outcome
from .log import Log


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
