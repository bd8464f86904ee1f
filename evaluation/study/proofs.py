"""The latest proofs of this process, so that a loop of comparisons on one instance proves its bound once."""

import threading

from ...formulations.solution import Solution
from ..results import Run
from .store import bytes_of

MOST_RUNS, MOST_BYTES = 1000, 2**28

_kept: dict[str, tuple[Run, Solution | None]] = {}
_lock = threading.Lock()


def recall(key: str) -> tuple[Run, Solution | None] | None:
    return _kept.get(key)


def remember(key: str, run: Run, solution: Solution | None) -> None:
    with _lock:
        _kept[key] = run, solution
        held = sum(bytes_of(solution) for _, solution in _kept.values())
        while len(_kept) > MOST_RUNS or held > MOST_BYTES:
            held -= bytes_of(_kept.pop(next(iter(_kept)))[1])
