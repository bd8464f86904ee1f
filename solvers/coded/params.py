"""The tuning of delivery's relaxations. It decides how tight a bound is, never whether it holds.

Counts are for a round of effort 1, and the effort doubles with each round.
"""

from typing import NamedTuple


class SharedParams(NamedTuple):
    """An iteration takes primal-dual steps on the restricted LP, and then looks for the packets that it lacks."""

    iterations: int = 8
    fast_gain: float = 0.1  # they grow with the effort only while a round gains this share of the bracket's width
    patience: int = 80  # the multipliers have settled after so many iterations,
    least_gain: float = 1e-5  # none of which raised the bound by this share
    first_steps: int = 5  # of an iteration; few, while many packets are lacking,
    more_steps: float = 0.25  # and so many more with each,
    most_steps: int = 80  # up to so many
    first_reward: float = 0.5  # as a share of what a request costs if nothing is cached
    first_price: float = 0.1  # as a share of the typical one
    balance: float = 0.5  # the duals' steps are multiplied by it, and the variables' divided
    least_share: float = 0.3  # a step is in proportion to the variable plus this,
    least_dual: float = 0.03  # to a reward or a link's multiplier plus this share of that cost,
    least_price: float = 0.2  # or to another multiplier plus this share of the typical one
    idle_packets: int = 300  # iterations without use, after which a packet is dropped
    idle_cuts: int = 5  # the same for cuts, which are renewed in every other iteration,
    first_cuts: int = 5  # from this one on
    first_work: int = 400  # riders looked at in the search for one leader's packet; times the iteration squared,
    most_work: int = 1_000_000  # up to so many
    sweeps: int = 20
    small_pairs: int = 200_000  # with fewer pairs of a request and an item, a round is longer in proportion,
    most_scale: int = 8  # by up to this factor


SHARED = SharedParams()
