"""How far this process has got with a replay. Another thread reads it off the loop's iterator, so it costs nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import NamedTuple


class _Loop(NamedTuple):
    """`end` is the number of steps that the replay has taken once `steps` is used up."""

    steps: Iterator[int] = iter(())
    end: int = 0


class Meter:
    def __init__(self) -> None:
        self._depth, self._total, self._loop, self._ended = 0, 0, _Loop(), False

    def reset(self) -> None:
        self._loop, self._ended = _Loop(), False

    @contextmanager
    def replaying(self, total: int) -> Iterator[None]:
        """Of so many steps, in one loop or in several. A replay that a policy runs inside this one does not count."""
        if not self._depth:
            self._total = total
            self.reset()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._ended = not self._depth

    def counted(self, count: int) -> Iterator[int]:
        """`range(count)`, for a loop of a replay. Outside of `replaying`, it is a whole one."""
        steps = iter(range(count))
        if self._depth == 0:
            self._total, self._loop, self._ended = count, _Loop(steps, count), False
        elif self._depth == 1:
            self._loop = _Loop(steps, self._loop.end + count)
        return steps

    def share(self) -> float | None:
        """Of the steps that are over. None until a loop is counted, which a compiled one is not."""
        steps, end = self._loop
        return 1.0 if self._ended else max(end - length_hint(steps) - 1, 0) / self._total if end else None


METER = Meter()
