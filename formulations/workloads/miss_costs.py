"""What a miss costs in a scenario of delivery or a hierarchy."""

import re
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from ..data.arrays import Array, Ints
from ..data.fields import one_of
from ..data.units import BYTES, PLAIN, quantity
from ..errors import InputError
from ..trace import COSTS
from .scenario import Scenario

EXAMPLE = "'0.4', '0.09/GB' or '0.4+0.09/GB' (a log's column goes in --columns miss_cost=NAME)"


class Prices(NamedTuple):
    request: Fraction = Fraction(1)
    byte: Fraction = Fraction(0)

    @classmethod
    def read(cls, given: Any) -> "Prices":
        request = byte = Fraction(0)
        for term in re.split(r"(?<![eE])\+", str(given)):
            amount, _, unit = term.partition("/")
            if (price := quantity(amount, PLAIN, EXAMPLE)[0]) < 0:
                raise InputError(f"a price must be 0 or more, not {amount}")
            if unit:
                byte += price / quantity(f"1 {unit}", {**BYTES, "byte": 1}, EXAMPLE)[0]
            else:
                request += price
        return cls(request, byte)

    def of(self, size: Ints, *, sized: bool) -> Array:
        if self.byte and not sized:
            raise InputError("miss_cost has a price for bytes, but the items have no sizes")
        return float(self.request) + float(self.byte) * size


class Costed(Scenario):
    """The keys of delivery and hierarchies that say what a miss costs.

    - `cost` (`"packets"`), as in the instance.
    - `miss_cost`: in its place, a price for each request plus one for its bytes, as in `"0.4+0.09/GB"`.
    """

    cost: Annotated[str, one_of("cost", *COSTS)] = "packets"
    miss_cost: Annotated[Prices | None, PlainValidator(Prices.read)] = None
