"""The built-in policies, by name. Each evicts:

- `lru`: the least recently used item.
- `fifo`: the item that was admitted first.
- `lfu`: the item with the fewest requests since its admission, and on a tie the least recently used.
- `perfect-lfu`: the item with the fewest requests ever. It declines one that would displace an item with as many.
- `random`: any item, with equal chance.
- `sieve`: the first item without a hit since a sweeping hand last passed.
- `s3fifo`: from a small queue of 10% of the bytes, unless the item had two hits there; else from a main queue, where
  each of up to three hits earns another round. Remembered items return to the main queue.
- `arc`: from the items seen once or from those seen again, by a split that it learns from evicted items.
- `gdsf`: the item with the fewest requests a byte, plus an age, so it saves misses and not bytes. It declines an item
  that itself ranks lowest.
"""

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
