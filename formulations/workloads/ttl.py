"""`--ttl`: lifetimes that the user gives, for all items or by their paths.

A plain value, such as `1h` or `unlimited`, is for all requests but those with a logged lifetime of 0. A pattern also
replaces a logged 0. It matches a path with any host, query or range, and may name a host or an ending, as in
`shop.example.com/*=0` and `*.jpg=7d`. The longest pattern that matches counts, and one that matches nothing is refused.

A swept `ttl` keeps the patterns, and `--sweep 'ttl./p/*=1min,1h'` sweeps one of them. In a scenario file and in Python,
`ttl` is such a value, a list of them, or a table such as `{ "/p/*" = "1h", "*" = "1d" }`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Floats
from ..errors import InputError
from .fields import OTHERS, by_name
from .units import DURATION, PLAIN, quantity

UNLIMITED, IGNORE = "unlimited", "ignore"


class Ttl(NamedTuple):
    """Seconds by pattern, and for the `others`. With `ignore`, nothing that the log says of lifetimes counts."""

    patterns: Mapping[str, float]
    others: float | None = None
    ignore: bool = False

    @classmethod
    def read(cls, given: Any) -> "Ttl":
        rules = {} if given is None else by_name(given)
        others = rules.pop(OTHERS, None)
        patterns = {str(pattern): _seconds(value) for pattern, value in rules.items()}
        if others in (None, IGNORE):
            return cls(patterns, None, others == IGNORE)
        return cls(patterns, _seconds(others))

    @property
    def values(self) -> list[float]:
        return [*self.patterns.values(), *([] if self.others is None else [self.others])]

    def by_pattern(self, names: Sequence[str]) -> Floats:
        """For each item the lifetime of the longest pattern that matches it, or NaN."""
        seconds = np.full(len(names), np.nan)
        for pattern in sorted(self.patterns, key=len, reverse=True):
            matches = np.fromiter(map(bool, map(_expression(pattern).fullmatch, names)), bool, len(names))
            if not matches.any():
                raise InputError(f"ttl: no item matches {pattern!r}; the first is {names[0]!r}, and * is any text")
            seconds[matches & np.isnan(seconds)] = self.patterns[pattern]
        return seconds


def _seconds(given: Any) -> float:
    if given in (UNLIMITED, math.inf):
        return math.inf
    amount, _ = quantity(given, {**DURATION, **PLAIN}, f"'1h', 0, '{UNLIMITED}' or '/p/*=1h'")
    if amount < 0:
        raise InputError(f"must be 0 or more, not {given}")
    return float(amount)


def _expression(pattern: str) -> re.Pattern[str]:
    """An item's name may have a host before its path, and a query and a range after it."""
    host = "[^/]*" if pattern.startswith("/") else ""
    any_text = ".*" if "?" in pattern else "[^?]*"
    return re.compile(rf"(\w+://)?{host}{any_text.join(map(re.escape, pattern.split('*')))}([?#\s].*)?")
