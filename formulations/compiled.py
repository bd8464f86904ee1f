"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and let other threads run meanwhile.

    Numba does not notice when a function in another file changes: after editing one, delete the callers' `*.nbi`.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Leave a function as it is, and let compiled loops call it. It may not allocate."""
    # Without Numba's runtime there is no counting of references to the arrays, which would cost more than the work.
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))
