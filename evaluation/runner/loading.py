"""Importing code: our solvers by the registry, a user's from its snapshot, and which files a run has executed."""

import os
import pickle
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from ...formulations.deferred import loaded
from ...formulations.errors import InputError, Skipped, unknown
from ...formulations.problem import Problem
from ..registry import NEEDS_RL, POLICIES, Builtin
from .user_code import SourceFile, UserCode, file_digest, is_users

_executed: set[str] = set()


def load_builtin(builtin: Builtin) -> Any:
    if not all(map(find_spec, builtin.needs)):
        raise Skipped(NEEDS_RL)
    target = loaded(builtin.target)
    return target[builtin.name] if builtin.target is POLICIES else target


def load_users(code: UserCode) -> Any:
    """Call this inside `importable(code)`."""
    if code.pickled:
        return pickle.loads(code.pickled)
    try:
        module = import_module(code.module)
    except ModuleNotFoundError as error:
        if f"{code.module}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module {code.module!r} in the working folder or on Python's path") from None
        raise
    if not hasattr(module, code.attribute):
        own = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", None) == code.module or isinstance(value, Problem)
        ]
        raise unknown("name", code.attribute, own)
    return getattr(module, code.attribute)


@contextmanager
def importable(*given: UserCode | None) -> Iterator[None]:
    """Serve the user's modules, and forget them afterwards, so that no run inherits the state of another."""
    codes = [code for code in given if code]
    if not codes:
        yield
        return
    files: dict[str, SourceFile] = {}
    for name, file in (entry for code in codes for entry in code.files.items()):
        if files.setdefault(name, file).path != file.path:
            raise InputError(f"{files[name].path} and {file.path} would both be the module {name}; rename one")
    named, hidden = {code.module for code in codes}, {}
    for name in files.keys() & sys.modules.keys():
        if name in named or getattr(sys.modules[name], "__file__", None) == str(files[name].path):
            hidden[name] = sys.modules.pop(name)  # It was imported by another route, perhaps before an edit.
        else:
            del files[name]
    finder, path, before = _Snapshot(files), sys.path[:], set(sys.modules)
    # Python would take a cached module for an edited one of the same size and second.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    invalidate_caches()
    sys.meta_path.insert(0, finder)
    sys.path += [str(files[name].path.parent) for name in named & files.keys()]  # For compiled modules beside them.
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path[:], sys.dont_write_bytecode = path, cached
        for name in (*files, *_users_modules_since(before)):
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


def _users_modules_since(before: set[str]) -> list[str]:
    """Those that came by other routes, such as `sys.path`. A package with compiled parts cannot be imported twice."""
    files = {
        name: vars(module).get("__file__")
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] not in before and isinstance(module, ModuleType)
    }
    is_own = {name: file.endswith(".py") and is_users(file) for name, file in files.items() if file}
    own, others = ({name.partition(".")[0] for name in is_own if is_own[name] == wanted} for wanted in (True, False))
    return [name for name in files if name.partition(".")[0] in own - others]


class _Snapshot(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, files: dict[str, SourceFile]) -> None:
        self._files = files

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self._files else None

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).update(self._files[module.__name__].values)

    def get_filename(self, name: str) -> str:
        return str(self._files[name].path)

    def get_data(self, path: str) -> bytes:
        for file in self._files.values():
            if str(file.path) == path:
                return file.text
        with open(path, "rb") as data:  # noqa: PTH123  (pkgutil.get_data asks for a package's data files here)
            return data.read()


class Imports:
    """The user's files that were executed since it was made, beyond the `known` ones.

    Only running a solver tells, since it may reach them by any route. A module left by an earlier run counts too.
    """

    def __init__(self, known: Collection[Path]) -> None:
        _listen()
        _executed.clear()
        self._began, self._known, self._seen = time.time(), set(known), -1
        self._digests: dict[str, str] = {}

    def digests(self) -> dict[str, str]:
        """By path. A file that was edited meanwhile has none, so the run is not reused."""
        if self._seen != len(_executed):
            self._seen = len(_executed)
            modules = (module for module in sys.modules.copy().values() if isinstance(module, ModuleType))
            files = _executed | {vars(module).get("__file__") or "" for module in modules}
            for path in {Path(file).resolve() for file in files if is_users(file)} - self._known:
                unedited = path.is_file() and path.stat().st_mtime < self._began
                self._digests[str(path)] = file_digest(str(path)) if unedited else ""
                self._known.add(path)
        return self._digests


def are_unchanged(digests: Mapping[str, str]) -> bool:
    try:
        return all(file_digest(path) == digest for path, digest in digests.items())
    except InputError:
        return False


@cache
def _listen() -> None:
    """`runpy` and `spec_from_file_location` leave nothing in `sys.modules`."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed.add(os.path.abspath(getattr(arguments[0], "co_filename", "")))  # noqa: PTH100

    sys.addaudithook(hear)
