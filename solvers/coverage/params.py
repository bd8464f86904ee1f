"""The tuning of the relaxations. It decides how tight a bound is, never whether it holds.

Counts are for a round of effort 1, and the effort doubles with each round.
"""

from typing import NamedTuple

from ...heuristics.coverage.params import SearchParams
from ..rounds import RoundParams
from ..rule_prices import RuleParams


class MultiplierParams(NamedTuple):
    step: float = 0.3  # of a demand's multiplier, as a share of its best option's value
    steps: int = 5  # between two moves of the peer multipliers
    peer_decay: int = 100  # steps after which those move half as fast
    least_peer_step: float = 0.02  # one of 0 moves by this share of the typical value of a byte
    knapsack_states: int = 2_000  # for one cache's part of the bound
    nested_states: int = 50_000  # the same under a fetch limit,
    nested_splits: int = 40  # which takes up to this many pairs of knapsacks


class CoreParams(NamedTuple):
    sweeps: int = 64
    stall: float = 0.02  # it is not run again once it narrows the bracket by less than this share
    width: float = 0.1  # a copy is in the core if its profit is within this share of the charge for its bytes
    least_fraction: float = 0.4  # of a copy in the LP relaxation, for the first run to start with it


class ColumnParams(NamedTuple):
    """A move is a search for columns, and then steps of the charges."""

    pool: int = 128  # columns of each group
    forgetting: float = 0.999  # what a step leaves of a column's use
    starts: int = 4  # of a group's local search in a move,
    proof_starts: int = 12  # and before a proof
    sweeps: int = 3  # from each start
    noise: float = 1.0  # the largest in the first sweep
    noise_decay: float = 0.3  # what each sweep leaves of it
    knapsack_states: int = 200
    temperature: float = 0.2  # of the softmax at the start, as a share of a typical stored copy's profit
    cooling_moves: int = 15  # after which it has halved
    steps: int = 10  # in a move
    step: float = 0.5  # in temperatures
    momentum: float = 0.8


class BranchingParams(NamedTuple):
    steps: int = 12  # of the subgradient method at a node
    step: float = 1.5  # the first one, as a share of Polyak's
    decay: float = 0.85
    momentum: float = 0.5
    averaging: float = 0.2  # the weight of the latest step in how much a copy counts as stored
    grid: int = 256  # cells of a cache's room
    node_work: int = 50_000  # of a node's overhead


class GroupParams(NamedTuple):
    """Work is counted in values of options that branch and bound reads."""

    most_options: int = 1_000_000  # larger problems are not split,
    most_cells: int = 20_000_000  # nor those whose groups would take more floats of memory
    work: int = 100_000_000
    most_work: int = 20_000_000_000  # for one proof, which limits the memory of its open nodes
    option_work: int = 60  # of a move, for each option
    copy_work: int = 2_000  # and for each copy
    least_moves: int = 3  # between two proofs
    stall: float = 0.02  # the finish ends once a proof narrows the bracket by less than this share
    columns: ColumnParams = ColumnParams()
    branching: BranchingParams = BranchingParams()


class LimitedParams(NamedTuple):
    """Under fetch limits."""

    most_rounds: int = 8
    rounds: RoundParams = RoundParams(patience=2)
    last_sweeps: int = 200


class NeighbourhoodParams(NamedTuple):
    copies: int = 200  # that one search frees,
    pool: int = 8  # from so many times as many that the relaxation is least sure of
    nodes: int = 1  # of HiGHS, for them
    penalty: float = 3.0  # a broken row costs this factor on its multiplier, and again after each failed repair,
    most_raises: int = 12  # up to so many times
    most_penalty: float = 1e6  # the rule's penalties are cut to so many prohibitive costs, or HiGHS would see no gain


class SwitchParams(NamedTuple):
    probes: int = 4  # variables that are tried as the switch of one cache
    step: float = 0.3  # of a switch whose caches earn nothing, or that costs nothing
    settling_steps: int = 15  # of the multipliers, after half of the open switches have been fixed


class VariantParams(NamedTuple):
    steps: int = 60  # of the multipliers
    bound_every: int = 10  # steps
    searches: int = 4  # of neighbourhoods
    dive_steps: int = 200  # that push the copies to 0 or 1,
    push: float = 0.3  # at the end by this share of their price
    repairs: int = 10  # the most searches that make a rounded solution keep the rule
    rule: RuleParams = RuleParams()
    switches: SwitchParams = SwitchParams()
    neighbourhoods: NeighbourhoodParams = NeighbourhoodParams()


class RelaxationParams(NamedTuple):
    """Gaps are widths of the bracket, as shares of the gain so far."""

    improvements: int = 10  # of the multipliers
    exact_states: int = 20_000  # times effort³, for caches that nothing joins
    most_states: int = 5_000_000
    sweeps: int = 8
    temperature: float = 0.03
    greedy_gap: float = 0.01  # above this, greedy is tried once
    restart_gap: float = 0.003  # above this, the search on the core or one of two others joins the rounds:
    restart_sweeps: int = 32  # a hotter run, with fetch costs or peer limits, once the bound has settled;
    restart_temperature: float = 0.2
    few_copies: int = 16  # a run by whole caches, with no more copies in a cache on average
    perturb_sweeps: int = 16
    sweeps_beside_groups: int = 96  # (more, to match the time that the groups of demands take)
    group_gap: float = 0.005  # above this, once the bound has settled, the demands are split into groups,
    least_split: int = 10_000  # if the model has more terms than this
    rounds: RoundParams = RoundParams()
    search: SearchParams = SearchParams()
    multipliers: MultiplierParams = MultiplierParams()
    core: CoreParams = CoreParams()
    groups: GroupParams = GroupParams()
    limited: LimitedParams = LimitedParams()
    variant: VariantParams = VariantParams()


DEFAULT = RelaxationParams()
