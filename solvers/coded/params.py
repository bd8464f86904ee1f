"""The tuning of the bounds under shared transmissions. It decides how tight a bound is, never whether it holds."""

from typing import NamedTuple

from ...heuristics.coded.params import CodedSearchParams


class RoundParams(NamedTuple):
    """Counts are for a round of effort 1, and the effort doubles with each round."""

    iterations: int = 8  # of column generation
    fast_gain: float = 0.1  # they grow with the effort only while a round gains this share of the bracket's width
    sweeps: int = 20  # of annealing
    small_pairs: int = 200_000  # with fewer pairs of a request and an item, a round is longer in proportion,
    most_scale: int = 8  # by up to this factor


class ColumnParams(NamedTuple):
    """An iteration takes primal-dual steps on the restricted LP, and then looks for the packets that it lacks."""

    patience: int = 80  # the multipliers have settled after so many iterations,
    least_gain: float = 1e-5  # none of which raised the bound by this share
    first_steps: int = 5  # of an iteration; few, while many packets are lacking,
    more_steps: float = 0.25  # and so many more with each,
    most_steps: int = 80  # up to so many
    first_work: int = 400  # requests looked at in the search for one leader's packet; times the iteration squared,
    most_work: int = 1_000_000  # up to so many
    part_members: int = 250  # that a thread prices at a time
    entries: int = 64  # the room for new packets, for each member; one that finds no room only stays out of the LP
    first_cuts: int = 5  # cuts are renewed in every other iteration, from this one on


class LpParams(NamedTuple):
    first_reward: float = 0.5  # as a share of what a request costs if nothing is cached
    first_price: float = 0.1  # as a share of the typical one
    balance: float = 0.5  # the duals' steps are multiplied by it, and the variables' divided
    least_share: float = 0.3  # a step is in proportion to the variable plus this,
    least_dual: float = 0.03  # to a reward or a link's multiplier plus this share of that cost,
    least_price: float = 0.2  # or to another multiplier plus this share of the typical one
    idle_packets: int = 300  # iterations without use, after which a packet is dropped
    idle_cuts: int = 5  # the same for cuts
    entries_a_call: int = 10_000_000  # of compiled code, so that the clock is asked often enough


class CutParams(NamedTuple):
    most_items: int = 48  # of a step, those that take the most room
    negligible: float = 0.02  # of a share or a violation; and of a cache, for an item that is held in part
    smallest: float = 0.001  # share of a cache, of an item in a cut


class ExpectationParams(NamedTuple):
    most_cells: int = 20_000_000  # of slots × users, and of users × items under sharing
    knapsack_states: int = 20_000
    knapsack_work: int = 200_000  # the exact knapsacks of all caches together look at about so many items
    most_choices: int = 12_000  # all choices of contents are tried if there are at most so many,
    most_pairs: int = 3_000_000  # and so many pairs of a choice and a request vector
    sample: int = 40_000  # otherwise so many request vectors are drawn, for all slots together


class BestFixedParams(NamedTuple):
    knapsack_states: int = 2_000_000
    most_cells: int = 20_000_000  # of the table of users × items that the search under sharing keeps
    time_share: float = 0.8  # for that search


class CodedParams(NamedTuple):
    search: CodedSearchParams = CodedSearchParams()
    rounds: RoundParams = RoundParams()
    columns: ColumnParams = ColumnParams()
    lp: LpParams = LpParams()
    cuts: CutParams = CutParams()
    expectation: ExpectationParams = ExpectationParams()
    best_fixed: BestFixedParams = BestFixedParams()


DEFAULT = CodedParams()
