"""The failures that users are told about in one line, with no traceback."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

NO_SOLUTION = "no solution meets all constraints of the model"
UNBOUNDED = "the objective is unbounded; give each variable of your own a limit on the side that gains"
PICKLED = "<dynamic-code>"  # The file name that cloudpickle gives to code from a script or notebook.


class InputError(ValueError):
    """A file, field or option is wrong. The message names it."""

    def __init__(self, message: str, *, unknown_key: str | None = None) -> None:
        super().__init__(message)
        self.unknown_key = unknown_key  # Where the fault is a key of `--set`, or an option, that does not exist.

    def with_other_keys(self, hint: str) -> "InputError":
        """A key that one reader refuses may be another's, mistyped. Any other error stays as it is."""
        return InputError(f"{self} ({hint})", unknown_key=self.unknown_key) if self.unknown_key else self


class Infeasible(ValueError):
    """A solution breaks a rule. The message names the rule and the place."""


class Skipped(Exception):
    """A solver does not apply to this instance. The message says why, and what to use instead."""


def folded(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return normalize("NFKC", name).casefold()


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one as a suggestion."""
    names = sorted(choices)
    for twin in names:
        if twin != name and normalize("NFKC", twin) == normalize("NFKC", name):
            return InputError(f"unknown {kind} {name!a}; did you mean {twin!a}, in another Unicode form?")
    close = get_close_matches(name.lower(), names, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names)}" if names else "there are none"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def unknown_key(kind: str, key: str, choices: Iterable[str], advice: str = "") -> InputError:
    """The same for a key, which a sweep may then offer to another reader."""
    return InputError(f"{unknown(kind, key, choices)}{advice}", unknown_key=key)


@contextmanager
def error_context(place: object) -> Iterator[None]:
    """Put `place`, usually a file's name, in front of input and file errors."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}", unknown_key=error.unknown_key) from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None


@contextmanager
def reporting_failures(function: Callable[..., object]) -> Iterator[None]:
    """Turn what a user's function raises into an `InputError` that names the line in the function's file."""
    try:
        yield
    except (InputError, Infeasible, Skipped, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        place = last_line(traceback.extract_tb(error.__traceback__), lambda name: name == file)
        raise InputError(f"{type(error).__name__}: {' '.join(str(error).split())} ({place})") from error


def last_line(frames: traceback.StackSummary, is_users: Callable[[str], bool]) -> str:
    """The last line of a stack that is in a file of the user's, or else the last of any."""
    frame = next((frame for frame in reversed(frames) if is_users(frame.filename)), frames[-1])
    return f"{frame.name if frame.filename == PICKLED else Path(frame.filename).name}, line {frame.lineno}"
