"""The largest inputs that cachegap takes, and the cores and memory that this process may use.

Check a count here before allocating for it. In a container, the cores and memory are less than the machine's.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import InputError

TOTAL_BYTES = 2**62
REQUESTS = 500_000_000
DEMAND_ROWS = 100_000_000
SLOTS = 100_000
STATION_SLOTS = 10_000_000
SLOT_NUMBER = 2**61
USERS_IN_A_CODED_SLOT = 4096
STUDY_RUNS = 1_000_000
ITEMS = 100_000_000
USERS = 10_000_000
CACHES = 1_000_000
COLUMNS = 500
WINDOWS = 10_000
RANKED_ITEMS = 2_000_000_000
SIMILAR_PAIRS = 20_000_000_000
MODEL_TERMS = 6_000_000  # Pyomo takes about 400 bytes and 10 µs for a term of a constraint.

MEMBERSHIP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_limit(what: str, count: int, limit: int, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are past the limit of {limit:,}" + (f"; {advice}" if advice else ""))


def check_memory(what: str, needed: int, advice: str = "") -> None:
    """Refuse work that is within the limits, but surely too large for the memory that this process may use."""
    there = memory()
    if needed > there:
        amounts = f"about {needed / 1e9:,.1f} GB of memory, and there are {there / 1e9:,.1f} GB"
        raise InputError(f"{what} need {amounts}" + (f"; {advice}" if advice else ""))


def cores() -> int:
    """`OMP_NUM_THREADS` lowers it, as for other numerical programs."""
    there = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [*_quotas(), int(asked) if asked.isdecimal() else 0]
    return min([there, *(limit for limit in limits if limit > 0)])


@cache
def _quotas() -> list[int]:
    quotas = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in quotas]


def memory() -> int:
    """In bytes."""
    import psutil

    kinds = [getattr(psutil, name) for name in ("RLIMIT_AS", "RLIMIT_DATA") if hasattr(psutil, name)]
    caps = [psutil.Process().rlimit(kind)[0] for kind in kinds]
    caps += [cap for (cap,) in (*_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes"))]
    return min([psutil.virtual_memory().total, *(cap for cap in caps if cap > 0)])


def _numbers(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each above it. Version 2 has no controller."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    texts = [(GROUPS / controller / folder / name).read_text() for name in names]
                    yield [int(word) for text in texts for word in text.split()]
