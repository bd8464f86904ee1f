"""A solver's latest reports, and the course of its objective and bound over time."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ...formulations.errors import Infeasible
from ...formulations.solution import Score
from ..results import Point
from .channel import Packed
from .messages import Report

REST_PER_SECOND_OF_SCORING = 10
SPACING = 1.05


class Trace:
    """Reports are scored on the side, and only some of them, so that the solver keeps nine tenths of a core.

    Without a `judge`, the course has only bounds.
    """

    def __init__(self, judge: Callable[[Packed], Score] | None) -> None:
        self.solution: Packed | None = None
        self.bound: float | None = None
        self.metrics: dict[str, float] = {}
        self.imports: dict[str, str] = {}
        self._judge = judge
        self._points: list[Point] = []
        self._news: float | None = None
        self._scored: tuple[Packed, Score] | None = None
        self._scorer = ThreadPoolExecutor(1)
        self._scoring: Future[None] | None = None
        self._rest_until = 0.0

    def hear(self, report: Report) -> None:
        self.solution, self.metrics, self.imports = report.solution or self.solution, report.metrics, report.imports
        if report.bound is not None and math.isfinite(report.bound):
            self.bound = report.bound if isinstance(report.bound, int) else float(report.bound)
        if report.solution is not None or report.bound is not None:
            self._news = report.seconds

    def sample(self) -> None:
        busy = self._scoring is not None and not self._scoring.done()
        if self._news is not None and not busy and time.monotonic() >= self._rest_until:
            self._scoring = self._scorer.submit(self._add_point, self._news, self.solution, self.bound)
            self._news = None

    def finish(self) -> list[Point]:
        self._scorer.shutdown()
        if self._news is not None:
            self._add_point(self._news, self.solution, self.bound)
        return self._points

    def score(self, solution: Packed) -> Score:
        assert self._judge
        if self._scored is None or self._scored[0] is not solution:
            self._scored = solution, self._judge(solution)
        return self._scored[1]

    def _add_point(self, seconds: float, solution: Packed | None, bound: float | None) -> None:
        start, objective = time.monotonic(), None
        with suppress(Infeasible):
            objective = self.score(solution).objective if solution and self._judge else None
        self._points.append((seconds, objective, bound))
        now = time.monotonic()
        self._rest_until = now + max(REST_PER_SECOND_OF_SCORING * (now - start), (SPACING - 1) * seconds)
