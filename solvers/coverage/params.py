"""The tuning of the relaxations. It decides how tight a bound is, never whether it holds.

Counts are for a round of effort 1, and the effort doubles with each round.
"""

from typing import NamedTuple

# Lets the compiler sum in any order, and so with vector instructions.
VECTOR_MATH = {"reassoc", "nnan", "nsz"}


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
    restart_gap: float = 0.003  # above this, one of three longer searches joins the rounds:
    restart_sweeps: int = 32  # a hotter run, with fetch costs or peer limits, once the bound has settled;
    restart_temperature: float = 0.2
    few_copies: int = 16  # a run by whole caches, with no more copies in a cache on average;
    perturb_sweeps: int = 16
    sweeps_beside_groups: int = 96  # (more, to match the time that the groups of demands take)
    refine_sweeps: int = 64  # else a run with shifts on the core,
    core_width: float = 0.1  # where a copy is in doubt if its profit is within this share of the charge for its bytes
    core_fraction: float = 0.4  # of a copy in the LP relaxation, for the first such run to start with it
    group_gap: float = 0.005  # above this, once the bound has settled, the demands are split into groups,
    least_split: int = 10_000  # if the model has more terms than this


class GroupParams(NamedTuple):
    """Work is counted in values of options that branch and bound reads. A move is a search for columns, and steps."""

    most_options: int = 1_000_000  # larger problems are not split,
    most_cells: int = 20_000_000  # nor those whose groups would take more floats of memory
    work: int = 100_000_000
    most_work: int = 20_000_000_000  # for one proof, which limits the memory of its open nodes
    option_work: int = 60  # of a move, for each option
    copy_work: int = 2_000  # and for each copy
    least_moves: int = 3  # between two proofs
    columns: int = 128  # in the pool of each group
    forgetting: float = 0.999  # what a step leaves of a column's use
    kicks: int = 4  # starts of a group's local search in a move,
    last_kicks: int = 12  # and before a proof
    kick: float = 1.0  # the largest noise in the first sweep of a start
    sweeps: int = 3
    calming: float = 0.3  # what each sweep leaves of the noise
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


MULTIPLIERS, COPIES = MultiplierParams(), CopiesParams()
GROUPS, BRANCHING = GroupParams(), BranchingParams()
