"""The options of a user's function are its keyword parameters. Text is converted by their annotations."""

import inspect
import json
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from .data.serialization import validated
from .errors import InputError, unknown_key


def parameters(
    target: Callable[..., Any], *, after: int = 0, takes: str = "a solver function takes (instance, budget, rng)"
) -> dict[str, Parameter]:
    """The parameters past the first `after`, which `takes` describes. A `**keywords` parameter is listed as "**"."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:
        signature = inspect.signature(target)
    listed = list(signature.parameters.values())
    if any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in listed):
        listed = [parameter for parameter in listed if parameter.kind > Parameter.VAR_POSITIONAL]
    elif sum(parameter.kind <= Parameter.POSITIONAL_OR_KEYWORD for parameter in listed) < after:
        raise InputError(f"{takes}, not ({', '.join(signature.parameters)})")
    else:
        listed = listed[after:]
    return {"**" if parameter.kind is Parameter.VAR_KEYWORD else parameter.name: parameter for parameter in listed}


def converted(
    options: Mapping[str, Any], known: Mapping[str, Parameter], *, prefix: str | None = ":"
) -> dict[str, Any]:
    """`prefix` is what users type before KEY=VALUE. With None, an option without a default may be missing."""
    values = {}
    for key, given in options.items():
        if key not in known and "**" not in known:
            raise unknown_key("option", key, known)
        values[key] = _value(key, given, known.get(key) or known["**"])
    for key, parameter in known.items():
        if prefix and key != "**" and key not in values and parameter.default is Parameter.empty:
            raise InputError(f"the option {key} has no default; add {prefix}{key}=VALUE")
    return values


def _value(key: str, given: Any, parameter: Parameter) -> Any:
    if parameter.annotation is not Parameter.empty and not isinstance(parameter.annotation, str):
        return validated(f"{key}={given}", given, parameter.annotation, finite=True)
    if isinstance(parameter.default, str) or not isinstance(given, str):
        return given
    try:
        return json.loads(given.lower() if given in ("True", "False") else given)
    except ValueError:
        if isinstance(parameter.default, int | float):
            raise InputError(f"{key}={given}: should be a value like its default, {parameter.default}") from None
        return given
