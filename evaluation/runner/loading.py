"""Importing code: our solvers by the registry, a user's solver or problem from its snapshot."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_loader
from types import ModuleType
from typing import Any

from ...formulations.deferred import loaded
from ...formulations.errors import InputError, Skipped, unknown
from ...formulations.problem import Problem
from ..registry import NEEDS_RL, POLICIES, Builtin
from .user_code import SourceFile, UserCode, is_users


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
