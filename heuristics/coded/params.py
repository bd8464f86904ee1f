"""The tuning of the search under shared transmissions. No bound depends on it."""

from typing import NamedTuple


class CodedParams(NamedTuple):
    """A temperature is the noise as a share of a packet's cost. Prices and weights are multiples of a step's scale."""

    longest_run: int = 3000  # the most sweeps of a run over all rounds
    stretch_run: int = 500  # the sweeps of a run over a stretch of time
    stretch: float = 0.2  # its share of the rounds
    stretches: int = 8  # that start from one solution, and can run at once
    points: tuple[float, ...] = (0, 0.8, 1)  # of a run, at which the next three are given
    temperature: tuple[float, ...] = (0.09, 0.05, 0.01)
    weight: tuple[float, ...] = (1.5, 6, 300)  # of overflow
    growth: tuple[float, ...] = (1.05, 1.1, 1.3)  # of that weight in a step that overflows, from sweep to sweep
    most_stubborn: float = 1e5  # the limit on that growth; two large items may overflow by very few bytes
    price_rate: float = 0.05  # the most by which a price moves in a sweep
    last_price: float = 0.1  # where overflow is no longer allowed
    single_moves: float = 0.5  # the chance that a request moves without the others for its item
    first_price: float = 0.2  # the scale, as a share of the typical price, while there are no multipliers
    least_scale: float = 0.02  # the same, where these are near 0
    least_share: float = 0.01  # of an interval, for rounding to consider it
    time_share: float = 0.9  # of the time left, so that a run that is cut short can still be repaired


CODED = CodedParams()
