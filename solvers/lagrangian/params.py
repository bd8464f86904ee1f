"""The tuning of the relaxations. It decides how tight a bound is, never whether it holds.

Counts are for a round of effort 1, and the effort doubles with each round.
"""

from typing import NamedTuple


class RoundParams(NamedTuple):
    """The scale of a bracket is the smaller of its bound and of the gain that the bound allows."""

    least_effort: int = 4  # no earlier round counts as the last
    patience: int = 4  # stalled rounds in a row that end a run whose bracket is not yet narrow
    stall: float = 0.02  # a round stalls if it narrows the bracket by less than this share of its width,
    stall_of_scale: float = 2e-4  # or of its scale
    narrow: float = 0.002  # within this share of the scale, one stalled round ends the run


class MultiplierParams(NamedTuple):
    step: float = 0.3  # of a demand's multiplier, as a share of its best option's value
    steps: int = 5  # between two moves of the peer multipliers
    peer_decay: int = 100  # steps after which those move half as fast
    knapsack_states: int = 2_000  # for one cache's part of the bound
    nested_states: int = 50_000  # the same under a fetch limit,
    nested_splits: int = 40  # which takes up to this many pairs of knapsacks


class CopiesParams(NamedTuple):
    """Gaps are widths of the bracket, as shares of the gain so far."""

    improvements: int = 10  # of the multipliers
    exact_states: int = 20_000  # times effort³, for caches that nothing joins
    most_states: int = 5_000_000
    sweeps: int = 8
    temperature: float = 0.03
    greedy_gap: float = 0.01  # above this, greedy is tried once
    restart_gap: float = 0.003  # above this, once the bound has settled, a longer and hotter run follows
    restart_sweeps: int = 32
    restart_temperature: float = 0.2


ROUNDS, MULTIPLIERS, COPIES = RoundParams(), MultiplierParams(), CopiesParams()
