"""A user's problem on one instance. It is built here, in the caller's process, where it means what the user has set."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...formulations.errors import InputError, Skipped, error_context, last_line, reporting_failures
from ...formulations.instance import Instance
from ...formulations.milp.identity import digest
from ...formulations.milp.terms import terms_limited_to, terms_within
from ...formulations.problem import Problem
from ...formulations.problems import PROBLEMS
from .problem import Chosen, guarded
from .user_code import is_users

POLL_SECONDS = 0.05
Value = TypeVar("Value")


class Overrun(InputError):
    """A user's function did not return in time."""


def posed(chosen: Chosen, instance: Instance, seconds: float, stop: threading.Event, *, identify: bool) -> Chosen:
    """Each step may take so many `seconds`. Only with `identify` are models of the user's built, for their digests."""
    models: dict[str, str | None] = {}

    def pose(problem: Problem) -> Problem:
        if problem.rules:
            with guarded(problem):
                problem = in_time(partial(problem.on, instance), f"{problem.name}: the rule", seconds, stop)
            models[problem.name] = problem.extension.addition.digest()
            pose(problem.extension.origin)
        elif identify and problem not in PROBLEMS.values():
            models[problem.name] = None
            with suppress(Overrun, Skipped):
                models[problem.name] = in_time(
                    partial(_digest_of, problem, instance, seconds), problem.name, seconds, stop
                )
            if problem.base:
                pose(problem.base)
        return problem.on(instance)

    problem = pose(chosen.problem)
    addition = problem.extension and problem.extension.addition
    return Chosen(problem, replace(chosen.named, addition=addition, models=models))


def in_time(function: Callable[[], Value], subject: str, seconds: float, stop: threading.Event | None = None) -> Value:
    """Call it on a thread that can be left behind. Once `stop` is set, raise `KeyboardInterrupt`."""
    outcome: Future[Value] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    thread, deadline = threading.Thread(target=call, daemon=True), time.monotonic() + seconds
    thread.start()
    while not wait([outcome], POLL_SECONDS).done:
        if (stopped := stop is not None and stop.is_set()) or time.monotonic() > deadline:
            frames = traceback.extract_stack(sys._current_frames().get(thread.ident or 0))
            # Or an endless loop would keep a core of the user's notebook busy.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
            if stopped:
                raise KeyboardInterrupt
            place = last_line(frames, is_users)
            raise Overrun(f"{subject} was still running after {seconds:g} s ({place}); --time-limit gives it longer")
    return outcome.result()


def _digest_of(problem: Problem, instance: Instance, seconds: float) -> str:
    from ...formulations.milp.linearize import Linearized  # Built-in problems need no Pyomo.

    with error_context(problem.name), reporting_failures(problem.build_model), terms_limited_to(terms_within(seconds)):
        linear = Linearized(problem.build_model(instance))
    return digest(linear.form, linear.names())
