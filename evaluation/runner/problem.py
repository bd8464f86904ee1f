"""A problem as users name it: `routing`, `mine.py:licensed`, `package.module:name`, or the object itself."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from ...formulations.data.fields import structured
from ...formulations.errors import InputError, error_context, reporting_failures, unknown
from ...formulations.options import converted
from ...formulations.problem import Problem
from ...formulations.problems import PROBLEMS, is_built_in
from . import user_code
from .loading import importable, load_users
from .user_code import UserCode


@dataclass(frozen=True)
class NamedProblem:
    """What a worker needs to load a problem. Without `code`, it is built in. `options` are as the user gave them.

    On one instance, `addition` is what a variant's rule has built. `models` has the digest of that, and of each model
    of the user's that a bound may rest on. A model that could not be built has None.
    """

    name: str
    code: UserCode | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    addition: Any = None
    models: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def identity(self) -> list[Any]:
        """All that decides what the problem is."""
        options = {name: _digest(value) for name, value in self.options.items()}
        # Without its model, nothing shows that a problem is the one of an earlier run.
        models = {name: digest or uuid4().hex for name, digest in self.models.items()}
        return [self.code.digest if self.code else self.name, options, models]

    @property
    def paths(self) -> list[Path]:
        return self.code.paths if self.code else []

    def load(self) -> Problem:
        """Call this inside `importable(code)`."""
        if self.code is None:
            return PROBLEMS[self.name]
        problem = load_users(self.code)
        if not isinstance(problem, Problem):
            raise InputError(
                f"this is a {type(problem).__name__}, not a Problem; a rule makes one by .variant(name, rule)"
            )
        # Unpickling skips the constructor, which names the problem in its classes.
        return _with_options(
            replace(problem, bounds=problem.own_bounds) if self.code.pickled else problem, self.options
        )


class Chosen(NamedTuple):
    """A problem in this process, and as workers get it."""

    problem: Problem
    named: NamedProblem

    @classmethod
    def builtin(cls, name: str) -> "Chosen":
        if name not in PROBLEMS:
            raise InputError(f"{unknown('problem', name, PROBLEMS)} (or name your own, as in mine.py:name)")
        return cls(PROBLEMS[name], NamedProblem(name))

    @property
    def options(self) -> dict[str, str]:
        """As text that can be read again: numbers in one spelling, and anything else as the user gave it."""
        return {
            name: as_text(value if isinstance(value, int | float) else self.named.options.get(name, value))
            for name, value in self.problem.settings.items()
        }

    def with_options(self, options: Mapping[str, Any]) -> "Chosen":
        with error_context(self.problem.name):
            problem = _with_options(self.problem, options)
        return Chosen(problem, replace(self.named, options={**self.named.options, **options}))


def named_problem(text: str, folder: Path = Path()) -> NamedProblem:
    """A file that the text names is found from `folder`."""
    return NamedProblem(text, user_code.from_text(text, folder, f"problem too, as in {text}:licensed"))


@contextmanager
def imported(given: Problem | NamedProblem | Chosen | str | None) -> Iterator[Chosen | None]:
    """The user's modules can be imported for as long as this lasts, as they can in a worker."""
    if given is None or isinstance(given, Chosen):
        yield given
    elif isinstance(given, Problem):
        yield _chosen(given.with_options(), None)  # This unties it from any instance.
    elif isinstance(given, NamedProblem | str):
        named = named_problem(given) if isinstance(given, str) else given
        with importable(named.code):
            yield _chosen(_loaded(named), named.code) if named.code else Chosen.builtin(named.name)
    else:
        raise InputError(f"a problem is a Problem or a name, not a {type(given).__name__}")


def is_changed(problem: Problem) -> bool:
    """Whether it is not the problem that its instances name, and that their `known` describes."""
    return problem.name != problem.instance.problem


def guarded(problem: Problem) -> AbstractContextManager[None]:
    """What the functions of a user's problem raise becomes an `InputError`."""
    return nullcontext() if is_built_in(problem) else reporting_failures(problem.origin.score)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _chosen(problem: Problem, code: UserCode | None) -> Chosen:
    if problem in PROBLEMS.values():
        return Chosen.builtin(problem.name)
    if problem.name in PROBLEMS or (problem.rules and not is_changed(problem)):
        raise InputError(f"another problem has the name {problem.name!r}; give yours a name of its own")
    for kind in (problem.instance, problem.solution):
        user_code.resolve_annotations(kind)
    code = code or user_code.from_object(problem, problem.rules.functions[-1] if problem.rules else problem.score)
    return Chosen(problem, NamedProblem(problem.name, code))


def _loaded(named: NamedProblem) -> Problem:
    try:
        return named.load()
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, InputError) else user_code.described(error, named.paths)
        raise InputError(f"{named.name}: {cause}") from error


def _with_options(problem: Problem, options: Mapping[str, Any]) -> Problem:
    given = {key: structured(key, value) if isinstance(value, str) else value for key, value in options.items()}
    return problem.with_options(**converted(given, problem.options, prefix=None)) if options else problem


def _digest(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return user_code.file_digest(str(value)) if os.path.isfile(value) else str(value)  # noqa: PTH113
    return value if isinstance(value, int | float) else user_code.from_object(value).digest
