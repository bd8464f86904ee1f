"""The tuning of the hierarchy's relaxation. It decides how tight a bound is, never whether it holds."""

from typing import NamedTuple


class FamilyParams(NamedTuple):
    iterations: int = 30  # in a round of effort 1
    most_parent_effort: int = 2  # of the rounds that fill one cache, given the others
    renewal_strength: float = 0.99  # just below 1, so that no interval is left indifferent
    responses: int = 2  # times that the levels answer each other after a rounding
    unkept_penalty: float = 100.0  # in rounding, an interval that the relaxation does not keep is so much dearer
    least_unshielded: float = 0.25  # the share of an origin fetch that a kept interval saves even beside the parent's


FAMILY = FamilyParams()
