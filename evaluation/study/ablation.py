"""Sweeps of solvers' options. Each value is one more row on the same instance, and so shares its reference."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ...formulations.data.limits import STUDY_RUNS, check_limit
from ...formulations.errors import InputError, error_context
from ...formulations.logs.files.streams import as_file
from ..runner.messages import Job
from ..runner.problem import Chosen, as_text
from ..runner.run import dry_run
from ..runner.solver import Solver
from ..style import without_origin
from .cases import Cases, swept_values


class Axis(NamedTuple):
    """A swept key, `option` or `solver:option`. `refusal` is why the sources do not take a bare option."""

    key: str
    values: list[str]
    refusal: str = ""

    @property
    def option(self) -> str:
        return self.key.rpartition(":")[2].replace("-", "_")

    def is_for(self, solver: Solver) -> bool:
        """A solver that was named with a value for the option keeps that."""
        prefix = "".join(self.key.rpartition(":")[:2])
        named = any(f"{name}:".startswith(prefix) for name in (solver.name, without_origin(solver.name)))
        return named and self.option not in solver.options


def cases_and_solvers(
    sources: Any, solvers: Sequence[Solver] | None, *, sweep: Mapping[str, Iterable[Any]] | None = None, **options: Any
) -> tuple[Cases, Sequence[Solver] | None]:
    """A swept key that neither the problem nor the sources take goes to the solvers that have such an option."""
    left = {key: swept_values(key, values) for key, values in (sweep or {}).items()}
    named = [key for key in left if ":" in key and any(map(Axis(key, []).is_for, solvers or ()))]
    sources, axes = _rereadable(sources), [Axis(key, list(map(as_text, left.pop(key)))) for key in named]
    while True:
        try:
            cases = Cases(sources, sweep=left, **options)
            break
        except InputError as error:
            if (key := next((key for key in left if _refuses(error, key)), None)) is None:
                raise
            axes.append(Axis(key, list(map(as_text, left.pop(key))), "" if ":" in key else f"{error}. "))
    if not axes:
        return cases, solvers
    if solvers is None:
        raise InputError(f"{axes[0].refusal}To sweep a solver's option, name the solver in --solvers")
    taken = [(solver, _taken(solver, axes, cases.problems)) for solver in solvers]
    for axis in axes:
        if not any(axis in own for _, own in taken):
            raise InputError(f"{axis.refusal}None of the solvers has an option {axis.key} to sweep")
    rows = sum(math.prod(len(axis.values) for axis in own) for _, own in taken)
    check_limit("runs", rows * cases.count, STUDY_RUNS, "sweep fewer values or seeds")
    swept: dict[str, Solver] = {}
    for solver, own in taken:
        for values in itertools.product(*(axis.values for axis in own)):
            one = solver.at({axis.option: value for axis, value in zip(own, values, strict=True)})
            if swept.setdefault(one.name, one) is not one:
                raise InputError(f"{one.name} is both among the solvers and a point of the sweep; leave one out")
    return cases, list(swept.values())


def _taken(solver: Solver, axes: list[Axis], problems: list[Chosen]) -> list[Axis]:
    """Only a worker loads a solver, so a dry run tells which of the options it has."""
    axes = [axis for axis in axes if axis.is_for(solver)]
    if not axes:
        return []
    trial = solver.at({axis.option: axis.values[0] for axis in axes})
    if len(trial.sweep) < len(axes):
        raise InputError(f"{solver.name}: one option is swept twice, among {', '.join(axis.key for axis in axes)}")
    try:
        return axes if any(dry_run(Job(trial, chosen.named)) for chosen in problems) else []
    except InputError as error:
        if (rest := [axis for axis in axes if not _refuses(error, axis.option)]) == axes:
            raise
    return _taken(solver, rest, problems)


def _refuses(error: InputError, key: str) -> bool:
    """A source reads a key up to its first dot."""
    return error.unknown_key in (key, key.partition(".")[0])


def _rereadable(sources: Any) -> Any:
    """Sources are opened again after each key that they refuse, and a pipe can be read only once."""
    if isinstance(sources, list | tuple):
        return list(map(_rereadable, sources))
    if not isinstance(sources, str | PathLike):
        return sources
    with error_context(sources):
        return sources if (file := as_file(Path(sources))) == Path(sources) else file
