"""How a command ends: its exit status, and Ctrl-C, however often it is pressed."""

import atexit
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..results import Comparison

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
SECONDS_TO_WRAP_UP = 2.0
SHOW_CURSOR = b"\x1b[?25h"


def exit_status(comparison: "Comparison") -> int:
    from ...formulations.problems import PROBLEMS
    from .. import registry

    if comparison.interrupted:
        return INTERRUPTED
    results = comparison.results
    if any(result.status == "failed" for result in results):
        return FAILED
    infeasible = [result for result in results if result.status == "infeasible"]
    if infeasible and all(result.objective is None for result in results):
        return FAILED
    # The built-in heuristics do not know a user's rules, so that they break it is a finding and no fault.
    excused = (r.unsolvable or (r.problem not in PROBLEMS and registry.builtin_in(r.solver)) for r in infeasible)
    return 0 if all(excused) else FAILED


@contextmanager
def interruptible() -> Iterator[None]:
    """The first press lets the command wrap up, and more in quick succession count as that one. A later one ends it."""
    first: float | None = None

    def pressed(*_: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() > first + SECONDS_TO_WRAP_UP:
            if os.isatty(2):
                os.write(2, SHOW_CURSOR)  # The progress bar hides it.
            os._exit(INTERRUPTED)  # Workers end with this process.

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores Ctrl-C.
        signal.signal(signal.SIGINT, pressed)
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    except BaseException:
        if first is None:
            raise
        sys.exit(INTERRUPTED)  # Numba and imports turn the interrupt into errors of their own.
