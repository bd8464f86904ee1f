"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and let other threads run meanwhile.

    Numba does not notice when a function in another file changes: after editing one, delete the callers' `*.nbi`.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
