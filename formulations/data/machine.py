"""The cores and the memory that this process may use, which in a container are less than the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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
