"""The tuning of the search for retention intervals. No bound depends on it."""

from typing import NamedTuple


class SearchParams(NamedTuple):
    greedy_noise: float = 0.3  # the spread of the power of size by which a restart changes the order
    expiry_passes: int = 2  # of choosing where copies are renewed, and then admitting
    intervals_a_call: int = 500_000  # of the compiled search, so that the clock is asked often enough
    narrowest: int = 3  # a move reconsiders between 2 ** narrowest
    widest: int = 12  # and 2 ** widest intervals
    length_noise: float = 0.4  # the spread of the power of length by which a move changes their order
    rank_noise: float = 0.2  # the log-normal spread of each one's rank in it
    stale_share: float = 2e-3  # a parent is filled again while stale copies at its edges cost more of the total


DEFAULT = SearchParams()
