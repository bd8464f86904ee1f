"""The tuning of the search for copies. No bound depends on it."""

from typing import NamedTuple


class AnnealParams(NamedTuple):
    """The noise of a flip is the temperature times the multiplier on the copy's bytes."""

    temperature: float = 0.25  # at the start
    cooling: float = 15  # the first temperature over the last
    overflow_penalty: float = 3.0  # a cache that is 1% too full charges this many percent more
    multiplier_rate: float = 0.2  # how fast a multiplier follows its cache's overflow from sweep to sweep
    least_gain: float = 0.5  # a copy that gains less than this share of its charge is passed over
    run_end: float = 0.15  # the chance that a flip's run of slots ends at each
    most_loss: float = 8.0  # a flip that loses so many times its noise is refused without a draw
    most_swapped: float = 2.0  # a copy that gains over so many times its charge is not swapped
    swap_options: int = 16  # looked at for one swap


class RefineParams(NamedTuple):
    temperature: float = 0.04
    cooling: float = 5
    swaps: float = 0.3  # the share of the stored copies that a sweep tries to swap


class PerturbParams(NamedTuple):
    """The noise is the largest share by which a copy's gain is off."""

    run: int = 384  # sweeps
    first_noise: tuple[float, float] = (0.25, 0.9)  # drawn for each run, since the best one differs by instance
    last_noise: float = 0.08
    knapsack_states: int = 200


class PeerParams(NamedTuple):
    rounds: int = 20  # of adapting the multipliers to fixed copies
    route_every: int = 10  # of those rounds
    decay: int = 5  # rounds after which the multipliers move half as fast
    adapt_every: int = 5  # sweeps of annealing
    rate: float = 0.3  # of adapting while annealing
    least_step: float = 0.02  # a multiplier of 0 moves by this share of the typical value of a byte


class FetchLimitParams(NamedTuple):
    """The noise is a log-normal factor on each copy's gain."""

    knapsack_states: int = 1_000
    knapsack_splits: int = 2
    repacks: int = 8
    least_fraction: float = 0.5
    temperature: float = 0.6
    cooling: float = 10
    inertia: float = 1e-9  # of two copies that gain the same, the one in place wins by this share


class SearchParams(NamedTuple):
    knapsack_states: int = 5_000  # for one repacking of one cache
    repacks: int = 6  # the most passes over all caches
    least_fraction: float = 0.3  # of a copy in the LP relaxation, for rounding to store it
    greedy_noise: float = 0.1  # the log-normal spread of a restart's order
    anneal: AnnealParams = AnnealParams()
    refine: RefineParams = RefineParams()
    perturb: PerturbParams = PerturbParams()
    peer: PeerParams = PeerParams()
    fetch_limit: FetchLimitParams = FetchLimitParams()


DEFAULT = SearchParams()
