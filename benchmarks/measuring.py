"""A command as a user waits for it: the whole process, with its peak memory."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

CACHEGAP = (sys.executable, "-P", "-m", "cachegap.evaluation.cli")


class Timed(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


class Run(NamedTuple):
    objective: float
    bound: float | None
    gap: float | None
    captured: float | None
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        proven = (
            f"bound {self.bound:.10g}, gap {self.gap:.3%}, captured {self.captured:.3%}" if self.bound else "no bound"
        )
        return f"objective {self.objective:.10g}, {proven}; {self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def timed(*command: object, env: dict[str, str] | None = None) -> Timed:
    """Memory is what all processes gain meanwhile, so that what they share counts once. Run it on an idle machine."""
    taken, ended = [_bytes_taken()], threading.Event()

    def watch() -> None:
        while not ended.wait(0.05):
            taken.append(_bytes_taken())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, env=env).stdout
    ended.set()
    return Timed(output, time.perf_counter() - start, (max(taken) - taken[0]) / 1e9)


def _bytes_taken() -> int:
    """The kernel's count of free memory lags by hundreds of megabytes, and these two do not."""
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    return 1024 * sum(int(words[1]) for words in lines if words[0] in ("AnonPages:", "Shmem:"))


def measure(*arguments: object) -> Run:
    """One `cachegap solve`."""
    output, *cost = timed(*CACHEGAP, "solve", *arguments, "--json")
    return Run(*map(json.loads(output).get, ("objective", "bound", "gap", "captured")), *cost)
