"""How values go into files and come back the same.

The fields of users' own classes are made into what their annotations say. Instances, solutions and policies are saved
as `.npz` files of a JSON header and named arrays. Opening one runs no code.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, unknown
from .arrays import Array, frozen
from .tables import Contents, Table

WIDEST = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64, "U": np.str_}
# What reading an archive raises if the file is damaged, or of another kind.
DAMAGE = (ValueError, KeyError, TypeError, AttributeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def annotations(owner: Any) -> dict[str, Any]:
    """Those of a class or a function, with any that are written as text resolved."""
    try:
        return get_type_hints(owner)
    except NameError as error:
        raise InputError(f"the annotations of {owner.__qualname__} cannot be resolved: {error}") from None


def check_keys(given: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> None:
    """Refuse the keys of a file that do not match a constructor's parameters."""
    for key in given:
        if key not in parameters:
            raise unknown("key", key, parameters)
    for key, parameter in parameters.items():
        if parameter.default is Parameter.empty and key not in given:
            raise InputError(f"the key {key!r} is missing")


def conformed(name: str, value: Any, annotation: Any) -> Any:
    """The value as it is after a round trip through a file. Arrays are read-only."""
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if value is None and NoneType in kinds:
        return None
    for kind in kinds:
        if isinstance(kind, type) and issubclass(kind, Table | Contents):
            return kind.checked(name, value)
        if _is_array(kind) or (kind is Any and isinstance(value, np.ndarray)):
            return _array(name, value, kind)
        if get_origin(kind) is list and any(map(_is_array, get_args(kind))) and isinstance(value, list):
            return [_array(f"{name}[{at}]", part, get_args(kind)[0]) for at, part in enumerate(value)]
    try:
        stored = json.loads(json.dumps(value, default=plain))
    except TypeError as error:
        raise InputError(f"{name} cannot be stored: {error}") from None
    restored = validated(name, stored, annotation)
    if isinstance(value, dict) and restored == stored and stored.keys() != value.keys():
        raise InputError(f"{name} has keys that are not text; annotate it as, say, dict[int, float]")
    return restored


def validated(name: str, value: Any, annotation: Any, *, finite: bool = False) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    config = ConfigDict(allow_inf_nan=not finite, arbitrary_types_allowed=True)
    try:
        # Inside a tuple, since pydantic takes no `config` for a dataclass on its own.
        return TypeAdapter(tuple[annotation], config=config).validate_python([value])[0]
    except ValidationError as failure:
        error = failure.errors()[0]
    place = "".join(f"[{at}]" for at in error["loc"][1:] if isinstance(at, int))
    raise InputError(f"{name}{place}: {error['msg'].removeprefix('Input ')}")


def plain(value: Any) -> Any:
    """The `default` of `json.dumps`."""
    if isinstance(value, Table):
        return value.rows()
    if isinstance(value, Contents):
        return value.lists()
    if isinstance(value, np.ndarray) and value.ndim > 1 and not value.size:
        return {"shape": value.shape}  # Nested lists would lose it.
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} is no number, text, list or array")


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, Array], *, compress: bool = False) -> None:
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header, default=plain).encode(), np.uint8), **arrays}
    with path.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **members)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        header = dict(json.loads(archive["header"].tobytes()))
        return header, {name: archive[name] for name in archive.files if name != "header"}


def _is_array(annotation: Any) -> bool:
    return (get_origin(annotation) or annotation) in (np.ndarray, NDArray)


def _array(name: str, value: Any, annotation: Any) -> Array:
    """Of the annotation's dtype, or else of the widest one of its kind, which is what JSON gives back."""
    array = None
    with suppress(ValueError, TypeError, KeyError):
        array = np.empty(value["shape"]) if isinstance(value, dict) and 0 in value["shape"] else np.asarray(value)
    if array is None or not array.ndim or array.dtype.kind not in WIDEST:
        raise InputError(f"{name} must be an array of numbers or of text, with rows of equal length")
    declared = annotation
    while get_args(declared):  # ndarray[shape, dtype[float32]] ends in its scalar type.
        declared = get_args(declared)[-1]
    if declared not in np.sctypeDict.values():
        declared = WIDEST[array.dtype.kind] if array.size else np.int64
    if declared is np.str_:
        return frozen(np.array(array.tolist(), str))
    if array.dtype.kind != "U":
        with np.errstate(invalid="ignore"):
            converted = np.array(array, declared, order="C", copy=array.flags.writeable or None)
        if converted.dtype.kind == "f" or converted is array or (converted == array).all():
            return frozen(converted)
    raise InputError(f"{name} holds a value that is no {np.dtype(declared)}")
