"""Worker processes, kept warm between runs. They end when this process does, however it ends."""

import atexit
import os
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe

from ...formulations.errors import InputError
from ..defaults import YOUNG_OBJECTS

STANDARD_ERROR = 2
# -P keeps the working folder off the front of the path, and ours goes to the back: a user's file shadows nothing.
START = (
    f"import gc, sys; gc.set_threshold({YOUNG_OBJECTS}); own = sys.path[:]; sys.path += sys.argv[2:]; "
    f"from {__package__}.worker import serve; serve(int(sys.argv[1]), own)"
)
# The guard waits for its input to close, then kills its process group. A thread in the worker could not do that while
# a solver holds the interpreter's lock.
GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]


def python_path() -> list[str]:
    return [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100


class Worker:
    """A fresh interpreter in a process group of its own, out of reach of Ctrl-C. What it prints goes to stderr."""

    def __init__(self) -> None:
        if not hasattr(os, "killpg"):
            raise InputError("solvers run in POSIX processes, which this system lacks; on Windows, use WSL")
        self.channel, far_end = Pipe()
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", START, str(far_end.fileno()), *python_path()],
                stdin=subprocess.DEVNULL,
                stdout=STANDARD_ERROR,
                pass_fds=[far_end.fileno()],
                process_group=self._guard.pid,
            )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        """End the worker and any process that a solver started. Messages already sent can still be read."""
        if self._guard.returncode is None:
            self.kill_group()
            self._guard.communicate()
        self.process.kill()
        self.process.wait()

    def kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
            os.killpg(self._guard.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.channel.close()


# By whose code they run. A user's may leave libraries in any state, so no bound is proven where a user's solver ran,
# and none for a built-in problem where a user's problem did.
_idle: dict[str, list[Worker]] = defaultdict(list)
UNUSED = "unused"


def start_ahead() -> None:
    """Have a worker load its libraries on another core, while this process reads the source."""
    if not any(_idle.values()):
        _idle[UNUSED].append(Worker())


@contextmanager
def borrowed(pool: str) -> Iterator[Worker]:
    worker = _warm(_idle[pool]) or _warm(_idle[UNUSED]) or Worker()
    try:
        yield worker
    except BaseException:
        worker.close()
        raise
    if worker.alive:
        _idle[pool].append(worker)
    else:
        worker.close()


def _warm(idle: list[Worker]) -> Worker | None:
    with suppress(IndexError):
        while not (worker := idle.pop()).alive:
            worker.close()
        return worker
    return None


@atexit.register
def close_idle_workers() -> None:
    for idle in _idle.values():
        while idle:
            idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
