"""How loops are compiled."""

import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from .source_hash import source_hash

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, *other_files: str, **options: Any) -> Function:
    """Compile on first use, keep the machine code on disk, and let other threads run meanwhile.

    It is compiled again after an edit to its own file, to `other_files`, or to anything that these import.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No folder can be written to, so each process compiles for itself.
        dispatcher._cache = _MachineCode(function, other_files)  # In place of `cache=True`, which watches one file.
    return cast(Function, dispatcher)


class _MachineCode(FunctionCache):
    def __init__(self, function: Any, other_files: tuple[str, ...]) -> None:
        file = inspect.getfile(function)
        self._any_version = f"{Path(file).stem}.{function.__qualname__}-*.nb[ic]"
        self._hash = source_hash(file, *other_files)
        # Numba names its files after the function. The hash goes there, not into the index: Numba writes the index
        # before the code, so a process that is killed in between would leave old code under a new hash.
        function.__qualname__ += f"-{self._hash}"
        super().__init__(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports its whole compiler and SciPy, which takes 0.3 s. Loading needs neither.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):  # A damaged file.
            return self.flush()

    def save_overload(self, *arguments: Any) -> None:
        for path in Path(self.cache_path).glob(self._any_version):
            if self._hash not in path.name:
                with suppress(OSError):
                    path.unlink()
        super().save_overload(*arguments)


def inlined(function: Function) -> Function:
    """Leave a function as it is, and let compiled loops call it. It may not allocate."""
    # Without Numba's runtime there is no counting of references to the arrays, which would cost more than the work.
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))
