"""The built-in replacement policies, by name.

Each is a NamedTuple of arrays and records, so that one text runs both compiled and interpreted. Its classmethod
`empty(trace, capacity, seed)` allocates them, and its other methods are those of `ReplacementPolicy`. Its first array
is the one that the loop loads ahead of each request. One that reads more of a request has `foresee(at, fresh_until)`,
which comes before `hit` or `miss`. Items are stored unsigned, which spares each access the test for a negative
index.
"""

from ....formulations.source_hash import source_hash
from .arc import Arc
from .frequency import Gdsf, Lfu, PerfectLfu
from .recency import Fifo, Lru, Random, Sieve
from .s3fifo import S3Fifo

POLICIES: dict[str, type] = {
    "random": Random,
    "lru": Lru,
    "lfu": Lfu,
    "fifo": Fifo,
    "sieve": Sieve,
    "s3fifo": S3Fifo,
    "arc": Arc,
    "gdsf": Gdsf,
    "perfect-lfu": PerfectLfu,
}

source_hash(__file__)  # A policy's loop is made on first use, when these files may have changed.
