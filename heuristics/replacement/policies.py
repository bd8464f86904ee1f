"""The built-in policies, by name."""

from .arc import Arc
from .fifo import Fifo
from .gdsf import Gdsf
from .lfu import Lfu
from .lru import Lru
from .perfect_lfu import PerfectLfu
from .random import Random
from .s3fifo import S3Fifo
from .sieve import Sieve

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
