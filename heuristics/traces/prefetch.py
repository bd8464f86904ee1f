"""A hint to the processor. A replay spends much of its time waiting for the state of the item asked for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ...formulations.data.arrays import Array

FOR_READING, KEEP_CLOSE, DATA = 0, 3, 1


def prefetch(array: Array, index: int) -> None:
    """Start loading an entry, in compiled code. It changes no result."""


@overload(prefetch, jit_options={"_nrt": False, "forceinline": True}, strict=False)
def _compiled_prefetch(array: Any, index: Any) -> Any:
    return lambda array, index: _instruction(array, index)


@intrinsic
def _instruction(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        entries = context.make_array(array)(context, builder, arguments[0])
        at = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(cgutils.get_item_pointer(context, builder, array, entries, [at]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (FOR_READING, KEEP_CLOSE, DATA))])

    return types.void(array, index), emit
