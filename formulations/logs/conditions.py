"""`--where`: conditions on the columns of a log."""

import re
from typing import NamedTuple

from ..data.units import PLAIN, quantity
from ..errors import InputError
from .views import literal


class Condition(NamedTuple):
    column: str
    operator: str
    value: str

    @classmethod
    def read(cls, text: str) -> "Condition":
        match = re.fullmatch(r"\s*([^=!<>]+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", text)
        if match is None:
            raise InputError(f"expected a condition such as method=GET, status=2xx,304 or size<1000000, not {text!r}")
        column, operator, value = match.groups()
        if re.search(r"(,|\s+and\s)\s*\w+\s*[=<>]", value, re.IGNORECASE):
            raise InputError(f"{text!r} holds several conditions; give --where once for each")
        return cls(column, operator.replace("==", "="), value)

    def sql(self, text: str, number: str, *, is_id: bool) -> str:
        """True for the rows to keep. `*` stands for any text, 2xx for a class of status; only ids mind their case."""
        if self.operator not in ("=", "!="):
            return f"coalesce({number} {self.operator} {float(quantity(self.value, PLAIN, '1000')[0])!r}, false)"
        choices = [choice.strip().strip("'\"") for choice in self.value.split(",")]
        pattern = "|".join(
            choice[0] + r"\d\d" if re.fullmatch("[1-5]xx", choice) else ".*".join(map(re.escape, choice.split("*")))
            for choice in choices
        )
        matches = f"regexp_full_match(coalesce({text}, ''), {literal(pattern)}, '{'c' if is_id else 'i'}')"
        return matches if self.operator == "=" else f"NOT {matches}"

    def __str__(self) -> str:
        return "".join(self)
