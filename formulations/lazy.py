"""Package exports that import their module on first use, so that `cachegap --help` loads no NumPy."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str, names_by_module: dict[str, list[str]]) -> tuple[Callable[[str], Any], list[str]]:
    """Return the `__getattr__` and `__all__` of `package`."""
    module_of = {name: module for module, names in names_by_module.items() for name in names}

    def export(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return export, sorted(module_of)
