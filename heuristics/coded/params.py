"""The tuning of the searches under shared transmissions. No bound depends on it."""

from typing import NamedTuple


class AnnealingParams(NamedTuple):
    """A temperature is the noise as a share of a packet's cost. Prices and weights are multiples of a step's scale."""

    longest_run: int = 3000  # the most sweeps of a run over all rounds
    window_run: int = 500  # the sweeps of a run over a window of time
    window: float = 0.2  # its share of the rounds
    windows: int = 8  # that start from one solution, and can run at once
    points: tuple[float, ...] = (0, 0.8, 1)  # of a run, at which the next three are given
    temperature: tuple[float, ...] = (0.09, 0.05, 0.01)
    weight: tuple[float, ...] = (1.5, 6, 300)  # of overflow
    growth: tuple[float, ...] = (1.05, 1.1, 1.3)  # of that weight in a step that overflows, from sweep to sweep
    most_growth: float = 1e5  # in all; two large items may overflow by very few bytes
    price_rate: float = 0.05  # the most by which a price moves in a sweep
    last_price: float = 0.1  # where overflow is no longer allowed
    single_moves: float = 0.5  # the chance that a request moves without the others for its item
    first_price: float = 0.2  # the scale, as a share of the typical price, while there are no multipliers
    least_scale: float = 0.02  # the same, where these are near 0
    least_share: float = 0.01  # of an interval, for rounding to consider it
    time_share: float = 0.9  # of the time left, so that a run that is cut short can still be repaired
    moves_a_call: int = 20_000  # of compiled code, so that the clock is asked often enough
    steps_a_move: int = 500  # a move counts once more for so many steps in the mean interval


class StaticParams(NamedTuple):
    time_share: float = 0.6  # the rest is for the episode itself
    most_choices: int = 10_000  # all choices of caches are tried if there are at most so many,
    most_pairs: int = 5_000_000  # so many pairs of a choice and a request vector,
    most_items: int = 10  # and so many items for a user
    sample_work: int = 720_000  # a sample has so many request vectors, over the square of the users,
    least_sample: int = 200  # and at least so many
    starts: int = 3  # the best ones, from which the local search runs
    start_share: float = 0.4  # of the time left, for choosing them and for each of those runs
    sweeps: int = 6  # of the local search, over all users
    knapsack_states: int = 200_000

    def sample(self, users: int) -> int:
        return max(self.sample_work // users**2, self.least_sample)


class MixtureParams(NamedTuple):
    candidates: int = 48  # the most items that a decision weighs, the new one included
    window: int = 2000  # whether popularity is steady is judged on about so many of the latest requests


class CodedSearchParams(NamedTuple):
    annealing: AnnealingParams = AnnealingParams()
    static: StaticParams = StaticParams()
    mixture: MixtureParams = MixtureParams()


DEFAULT = CodedSearchParams()
