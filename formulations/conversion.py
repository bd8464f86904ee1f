"""A user's problem on the logs and scenarios of a built-in one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from inspect import Parameter
from typing import Any

from .data.fields import structured
from .deferred import loaded
from .errors import InputError, error_context, reporting_failures
from .instance import Instance
from .options import converted, parameters
from .problem import Problem
from .problems import PROBLEMS, TRACE
from .workloads.provenance import Provenance
from .workloads.source import Source


@dataclass(frozen=True)
class Conversion:
    """`function(instance, **settings)` makes an instance of `target` from one of the built-in problem `reads`."""

    target: Problem
    reads: Problem
    function: Callable[..., Instance]
    settings: Mapping[str, Parameter]
    takes_log: bool = False

    @classmethod
    def of(cls, problem: Problem) -> "Conversion | None":
        """By its own `from_log`, or else because its instances are a built-in's with further fields."""
        if problem not in PROBLEMS.values() and problem.from_log and not isinstance(loaded(problem.from_log), type):
            with error_context(problem.name):
                settings = parameters(problem.from_log, after=1, takes="from_log takes (trace, **settings)")
            takes_log = settings.pop("log", None) is not None
            return cls(problem, TRACE, problem.from_log, settings, takes_log)
        builtin = PROBLEMS.get(problem.instance.problem)
        if builtin is None or problem.instance is builtin.instance:
            return None
        shared = [field.name for field in fields(builtin.instance) if field.init]

        def extended(instance: Instance, **own: Any) -> Instance:
            return problem.instance(**{name: getattr(instance, name) for name in shared}, **own)

        own = {name: one for name, one in parameters(problem.instance).items() if name not in shared}
        return cls(problem, builtin, extended, own)

    def parted(self, settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those of the function, and those of the built-in source."""
        own = {key: value for key, value in settings.items() if key in self.settings}
        return own, {key: value for key, value in settings.items() if key not in own}

    @contextmanager
    def naming_own_keys(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            own = f", and has the keys {', '.join(self.settings)}" if self.settings else ""
            raise error.with_other_keys(f"{self.target.name} is built from {self.reads.name}{own}") from None


class ConvertedSource(Source):
    def __init__(self, inner: Source, conversion: Conversion, settings: Mapping[str, Any]) -> None:
        self._inner, self._conversion, self._settings = inner, conversion, settings
        self.name, self.paths, self.seeded = inner.name, inner.paths, inner.seeded
        self.problem = conversion.target.instance.problem
        if inner.problem != conversion.reads.name:
            wanted = conversion.target.name
            raise InputError(f"{inner.name} is a {inner.problem} problem, and {wanted} reads {conversion.reads.name}")
        with error_context(self.name):
            self._arguments(prefix=None)  # A sweep may still give those that have no default.

    def instance(self, seed: int = 0) -> Instance:
        read, target, function = self._inner.instance(seed), self._conversion.target, self._conversion.function
        with error_context(f"{self.name}: {target.name}"), reporting_failures(function):
            log = {"log": self._inner.rows()} if self._conversion.takes_log else {}
            made = function(read, **self._arguments(prefix="--set "), **log)
            if not isinstance(made, target.instance):
                raise InputError(f"from_log must return a {target.instance.__name__}, not a {type(made).__name__}")
            return replace(made, name=made.name or read.name, note=made.note or read.note)

    @property
    def notes(self) -> list[str]:
        return self._inner.notes

    @property
    def keys(self) -> set[str]:
        return self._inner.keys | self._conversion.settings.keys()

    @property
    def provenance(self) -> Provenance:
        return self._inner.provenance

    def setting(self, key: str) -> Any:
        return self._inner.setting(key)

    def with_settings(self, settings: Mapping[str, Any]) -> Source:
        own, rest = self._conversion.parted(settings)
        with self._conversion.naming_own_keys():
            return ConvertedSource(self._inner.with_settings(rest), self._conversion, {**self._settings, **own})

    def windows(self, count: int) -> list[Source]:
        return [ConvertedSource(window, self._conversion, self._settings) for window in self._inner.windows(count)]

    def _part(self, name: str) -> Source:
        return ConvertedSource(self._inner.part(name), self._conversion, self._settings)

    def _arguments(self, prefix: str | None) -> dict[str, Any]:
        given = {key: structured(key, value) for key, value in self._settings.items()}
        return converted(given, self._conversion.settings, prefix=prefix)
