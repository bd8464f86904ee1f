"""Imports that wait until the name is called, since scorers load Numba and models load Pyomo.

They are written as ordinary imports under `if TYPE_CHECKING:`, so mypy checks each name and signature. That is how a
built-in problem names its methods, and the registry its solvers, without loading them.
"""

import ast
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Named = TypeVar("Named")


class Deferred(NamedTuple):
    module: str
    name: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return loaded(self)(*arguments, **keywords)


def defer_imports(namespace: dict[str, Any]) -> None:
    """Define, in a module's `globals()`, each name that it imports under `if TYPE_CHECKING:`."""
    module = ast.parse(Path(namespace["__file__"]).read_bytes())
    for line in next(block.body for block in module.body if isinstance(block, ast.If)):
        assert isinstance(line, ast.ImportFrom)
        origin = resolve_name("." * line.level + (line.module or ""), namespace["__package__"])
        namespace |= {alias.asname or alias.name: Deferred(origin, alias.name) for alias in line.names}


def loaded(named: Named) -> Named:
    """What a deferred name stands for. Anything else is returned as it is."""
    return getattr(import_module(named.module), named.name) if isinstance(named, Deferred) else named
