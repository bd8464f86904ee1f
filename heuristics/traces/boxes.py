"""A list of policies' states that a compiled loop can index. Numba's own lists cannot hold their records."""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.experimental import structref
from numba.typed import List

from ...formulations.compiled import compiled


@structref.register
class BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    pass


structref.define_proxy(Box, BoxType, ["value"])


def boxed(values: list[Any], *, for_numba: bool) -> Any:
    """Each entry has its `value`. The boxes point into `values`, which must outlive them."""
    if not for_numba:
        return [SimpleNamespace(value=value) for value in values]
    boxes = _list_of(values[0])
    for value in values[1:]:
        _append(boxes, value)
    return boxes


# Numba's own ways to fill a list from Python are compiled anew in every process.
@compiled
def _list_of(first: Any) -> Any:
    boxes = List()
    boxes.append(Box(first))
    return boxes


@compiled
def _append(boxes: Any, value: Any) -> None:
    boxes.append(Box(value))
