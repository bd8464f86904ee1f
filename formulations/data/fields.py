"""The kinds of value that scenarios hold. Each is read alike from TOML, from Python and from `--set` text."""

import copy
import tomllib
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator

from ..errors import InputError, error_context, unknown, unknown_key
from . import units
from .limits import TOTAL_BYTES
from .units import PERCENT, PLAIN, quantity

OTHERS = "*"
# The names in these tables may hold dots themselves.
BY_NAME = ("capacity", "parent", "ttl")


def whole(value: Any, least: int = 0, allowed: units.Units = PLAIN) -> int:
    amount, _ = quantity(value, allowed, "12" if allowed is PLAIN else "'2 MB'")
    if amount.denominator != 1 or not least <= amount <= TOTAL_BYTES:
        raise InputError(f"must be a whole number from {least} to 2^62, not {value}")
    return int(amount)


def not_negative(value: Any) -> float:
    amount, _ = quantity(value, PLAIN, "0.8")
    if amount < 0:
        raise InputError(f"must be 0 or more, not {value}")
    return float(amount)


def fraction(value: Any) -> Fraction:
    amount, _ = quantity(value, {**PLAIN, **PERCENT}, "0.25 or '25%'")
    if not 0 <= amount <= 1:
        raise InputError(f"must be from 0 to 1, or from 0% to 100%, not {value}")
    return amount


def listed(value: Any) -> list[Any]:
    """A list, text with commas, or one value."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return list(value) if isinstance(value, list | tuple) else [value]


def pairs(value: Any) -> dict[str, Any]:
    """A table, or text of the form a=1,b=2."""
    if isinstance(value, Mapping):
        return dict(value)
    found: dict[str, Any] = {}
    for part in listed(value):
        key, equals, entry = (text.strip() for text in str(part).partition("="))
        if not equals or key in found:
            raise InputError(f"expected name=value, each name once, not {part!r}")
        found[key] = entry
    return found


def by_name(value: Any) -> dict[str, Any]:
    """As `pairs`, but one value may have no name, and is then that of `OTHERS`."""
    if isinstance(value, Mapping):
        return dict(value)
    found: dict[str, Any] = {}
    for part in listed(value):
        name, _, entry = (text.strip() for text in part.rpartition("=")) if isinstance(part, str) else ("", "", part)
        if found.setdefault(name or OTHERS, entry) != entry:
            raise InputError(f"there are two values for {repr(name) if name else 'all'}")
    return found


def one_of(kind: str, *choices: str) -> PlainValidator:
    def chosen(value: Any) -> str:
        if value not in choices:
            raise unknown(kind, str(value), choices)
        return value

    return PlainValidator(chosen)


def or_word(word: str, read: Callable[[Any], Any]) -> PlainValidator:
    """A field that is None where it says `word`."""
    return PlainValidator(lambda value: None if value is None or value == word else read(value))


Count = Annotated[int, PlainValidator(lambda value: whole(value, 1))]
Whole = Annotated[int, PlainValidator(lambda value: whole(value))]
Wholes = Annotated[list[Whole], BeforeValidator(listed)]
Number = Annotated[float, PlainValidator(not_negative)]
Positive = Annotated[float, PlainValidator(lambda value: units.positive(value, PLAIN, "1.5"))]
Share = Annotated[float, PlainValidator(lambda value: float(fraction(value)))]
Rate = Annotated[float, PlainValidator(units.bits_per_second)]
Frequency = Annotated[float, PlainValidator(lambda value: units.positive(value, units.FREQUENCY, "'20 MHz'"))]
Distance = Annotated[float, PlainValidator(lambda value: units.positive(value, units.DISTANCE, "'200 m'"))]
Duration = Annotated[float, PlainValidator(units.seconds)]
Power = Annotated[float, PlainValidator(units.watts)]
Decibels = Annotated[float, PlainValidator(lambda value: units.positive(value, {"dB": 1}, "'128.1 dB'"))]


class Section(BaseModel):
    """A table of a scenario."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise InputError(f"expected a table with keys among {', '.join(cls.model_fields)}, not {given!r}")
        for key in given:
            if key not in cls.model_fields:
                raise unknown_key("key", str(key), cls.model_fields)
        return given

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            error = failure.errors()[0]
        place = ".".join(map(str, error["loc"]))
        if error["type"] == "missing":
            raise InputError(f"the key {place!r} is missing")
        reason = error.get("ctx", {}).get("error") or f"{error['msg'].lower()}, not {error['input']!r}"
        raise InputError(
            f"{place}: {reason}" if place else str(reason), unknown_key=getattr(reason, "unknown_key", None)
        )

    def refuse_unused(self, reason: str, *keys: str) -> None:
        """A setting that changes nothing would make a sweep over it look like a finding."""
        for key in keys:
            if key in self.model_fields_set:
                raise InputError(f"{key} has no effect {reason}")


def with_changes(document: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `document` in which each dotted key of `settings` has its new value."""
    changed = copy.deepcopy(dict(document))
    for key, value in settings.items():
        *tables, last = key.split(".", 1 if key.partition(".")[0] in BY_NAME else -1)
        place = changed
        for table in tables:
            if table in BY_NAME and table in place:
                with error_context(table):
                    place[table] = by_name(place[table])
            place = place.setdefault(table, {})
            if not isinstance(place, dict):
                raise InputError(f"{key}: {table} is one value, and has no keys")
        place[last] = overridden(place, {last: structured(key, value)})[last]
    return changed


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**settings, **changes}
    if "parent" in changes:
        merged["parent"] = keeping_names("parent", settings.get("parent"), changes["parent"])
    return merged


def keeping_names(key: str, before: Any, after: Any) -> Any:
    """The new value of `parent` or `ttl`, with the names that the old one gave.

    A parent's name says whose rows of a log are no requests, so it takes the new size. A pattern keeps its lifetime.
    """
    before, after = structured(key, before), structured(key, after)
    if not _has_names(before):
        return after
    with error_context(key):
        if key == "ttl":
            return by_name(before) | by_name(after)
        is_one_size = not (after is None or _has_names(after) or isinstance(after, list | tuple))
        return dict.fromkeys((*pairs(before), OTHERS), after) if is_one_size else after


def _has_names(value: Any) -> bool:
    return isinstance(value, Mapping) or "=" in str(value)


def structured(key: str, value: Any) -> Any:
    """Text in brackets is a TOML list or table. Other text stays text, until its field reads it."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, str) or key.endswith("log_format") or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise InputError(f'{key}: {value!r} is not a list such as [1, 0, 0] or ["1 GB", "2 GB"]') from None
