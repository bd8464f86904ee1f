"""A solver's clock, which stands still while Numba compiles or loads machine code."""

import threading
import time
from collections.abc import Callable
from typing import Any

from numba.core.event import Listener

FAR_PAST_ANY_LIMIT = 1e12


class SolverClock(Listener):
    """Install it for the event "numba:compiler_lock". `notify(seconds, running)` hears of each stop and start."""

    def __init__(self, notify: Callable[[float, bool], None]) -> None:
        self._notify = notify
        self._lock = threading.RLock()
        self._compilers = 0
        self._before = 0.0
        self._since = time.monotonic()
        self._skipped = 0.0

    def seconds(self) -> float:
        with self._lock:
            return self._before + (0.0 if self._compilers else time.monotonic() - self._since)

    def __call__(self) -> float:
        """The time as budgets see it."""
        return self.seconds() + self._skipped

    def run_out(self) -> None:
        """Make every budget on this clock expire, so that the solver returns what it has."""
        self._skipped = FAR_PAST_ANY_LIMIT

    def on_start(self, event: Any) -> None:
        with self._lock:
            self._before, self._since = self.seconds(), time.monotonic()
            self._compilers += 1
            if self._compilers == 1:
                self._notify(self._before, False)

    def on_end(self, event: Any) -> None:
        with self._lock:
            self._compilers -= 1
            if not self._compilers:
                self._since = time.monotonic()
                self._notify(self._before, True)
