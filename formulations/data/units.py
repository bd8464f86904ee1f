"""Quantities with units, as they are read and shown. docs/reference/scenarios.md lists the units.

Units are case-sensitive, so that MB, MiB and Mb are never confused.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from ..errors import InputError, unknown

Units = Mapping[str, int | Fraction]

_DECIMAL = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}

PLAIN: Units = {"": 1}
PERCENT: Units = {"%": Fraction(1, 100)}
BYTES: Units = {f"{prefix}B": factor for prefix, factor in (_DECIMAL | _BINARY).items()} | {"bytes": 1}
RATE: Units = {
    f"{prefix}{unit}": factor * bits
    for unit, bits in {"bit/s": 1, "b/s": 1, "bps": 1, "B/s": 8}.items()
    for prefix, factor in _DECIMAL.items()
}
FREQUENCY: Units = {"Hz": 1, "kHz": 10**3, "MHz": 10**6, "GHz": 10**9}
DISTANCE: Units = {"m": 1, "km": 1000}
DURATION: Units = {"ms": Fraction(1, 1000), "s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
WATTS: Units = {"W": 1, "mW": Fraction(1, 1000)}

_QUANTITY = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,2})?)\s*([^\d\s.,+-]*)", re.ASCII)


def quantity(value: Any, units: Units, example: str) -> tuple[Fraction, str]:
    """The exact value in base units, and the unit as it was written."""
    match = _QUANTITY.fullmatch(" ".join(str(value).replace("_", "").split()))
    if match is None:
        hint = " (write a decimal point, and no thousands separator)" if re.search(r"\d[, ']\d", str(value)) else ""
        raise InputError(f"expected a value such as {example}, not {value!r}{hint}")
    number, unit = match.groups()
    if unit not in units:
        raise _wrong_unit(value, unit, units, example)
    return Fraction(number) * units[unit], unit


def positive(value: Any, units: Units, example: str) -> float:
    amount, _ = quantity(value, units, example)
    if amount <= 0:
        raise InputError(f"must be above 0, not {value}")
    return float(amount)


def seconds(value: Any) -> float:
    """A duration such as "1h". A plain number is seconds."""
    return positive(value, {**DURATION, **PLAIN}, "'90 s', '1h' or '7d'")


def bits_per_second(value: Any) -> float:
    return positive(value, RATE, "'100 Mbit/s'")


def watts(value: Any) -> float:
    amount, unit = quantity(value, {**WATTS, "dBm": 1}, "'30 dBm' or '1 W'")
    if unit != "dBm":
        return positive(value, WATTS, "'1 W'")
    if abs(amount) > 300:
        raise InputError(f"must be from -300 to 300 dBm, not {value}")
    return 10 ** (float(amount) / 10 - 3)


def show_bytes(count: float) -> str:
    for prefix, factor in reversed(_BINARY.items()):
        if count >= factor:
            return f"{count / factor:,.1f} {prefix}B"
    return f"{count:,.0f} B"


def show_duration(duration: float) -> str:
    unit = next((unit for unit in ("d", "h", "min") if duration >= DURATION[unit]), "s")
    return f"{duration / float(DURATION[unit]):,.4g} {unit}"


def show_time(seconds: float) -> str:
    """A date where the log's clock plainly counts from 1970."""
    if 1e8 < seconds < 1e11:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{seconds:,.12g} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _wrong_unit(value: Any, unit: str, units: Units, example: str) -> InputError:
    if not unit:
        return InputError(f"{value} needs a unit, as in {example}")
    if not any(units):
        return InputError(f"expected a plain number, not {value!r}")
    if "MB" in units and re.fullmatch(r"[kKMGTP]i?(b|bit)", unit):
        prefix = unit.removesuffix("it")[:-1]
        return InputError(f"{unit!r} means bits, but this is an amount of bytes; did you mean {prefix + 'B'!r}?")
    spelt_alike = [name for name in units if name.lower() in (unit.lower() + end for end in ("", "b", "in"))]
    spelt_alike += [name for name in units if name == f"{unit}/s"]
    if spelt_alike:
        return InputError(f"unknown unit {unit!r}; did you mean {' or '.join(map(repr, spelt_alike))}?")
    return unknown("unit", unit, filter(None, units))
