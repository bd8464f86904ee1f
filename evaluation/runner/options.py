"""A solver's options are its keyword parameters. Text is converted by their annotations."""

import inspect
import json
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ...formulations.errors import InputError, unknown

CONVERSION = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def parameters(target: Callable[..., Any], *, after: int = 0) -> dict[str, Parameter]:
    """The parameters past the first `after`. A `**keywords` parameter is listed as "**"."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:
        signature = inspect.signature(target)
    listed = list(signature.parameters.values())
    if any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in listed):
        listed = [parameter for parameter in listed if parameter.kind > Parameter.VAR_POSITIONAL]
    elif sum(parameter.kind <= Parameter.POSITIONAL_OR_KEYWORD for parameter in listed) < after:
        raise InputError(f"a solver function takes (instance, budget, rng), not ({', '.join(signature.parameters)})")
    else:
        listed = listed[after:]
    return {"**" if parameter.kind is Parameter.VAR_KEYWORD else parameter.name: parameter for parameter in listed}


def converted(options: Mapping[str, str], known: Mapping[str, Parameter]) -> dict[str, Any]:
    values = {}
    for key, text in options.items():
        if key not in known and "**" not in known:
            raise unknown("option", key, known)
        values[key] = _value(key, text, known.get(key) or known["**"])
    for key, parameter in known.items():
        if key != "**" and key not in values and parameter.default is Parameter.empty:
            raise InputError(f"the option {key} has no default; add :{key}=VALUE")
    return values


def _value(key: str, text: str, parameter: Parameter) -> Any:
    if parameter.annotation is not Parameter.empty and not isinstance(parameter.annotation, str):
        try:
            return TypeAdapter(tuple[parameter.annotation], config=CONVERSION).validate_python([text])[0]  # type: ignore[name-defined]
        except ValidationError as error:
            raise InputError(f"{key}={text}: {error.errors()[0]['msg'].removeprefix('Input ')}") from None
    if isinstance(parameter.default, str):
        return text
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        if isinstance(parameter.default, int | float):
            raise InputError(f"{key}={text}: should be a value like its default, {parameter.default}") from None
        return text
