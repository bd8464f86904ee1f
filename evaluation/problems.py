"""The table of the built-in problems: their heuristics, and what is shown of their results.

A problem that has no line here gets the solvers that prove bounds, and a table of its metrics.
"""

from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

PLACEMENT, ROUTING, DELIVERY, HIERARCHY = ("placement",), ("routing",), ("delivery",), ("hierarchy",)
TRACES = DELIVERY + HIERARCHY
ALL = PLACEMENT + ROUTING + TRACES
REPLACEMENT = "heuristics.replacement:POLICIES"
LIBCACHESIM = "libcachesim"
BEST_FIXED = "best-fixed"
RL_EXTRA = ("torch", "gymnasium", "pettingzoo")
NEEDS_RL = 'needs the rl extra: run  pip install ".[rl]"  in the cachegap checkout'


class Builtin(NamedTuple):
    """`target` is `module:attribute` inside cachegap; `REPLACEMENT` stands for the policy of this name there.

    `default` says on which instances `compare` runs the solver unasked. `online` marks a function that decides from
    the past alone; classes and replacement policies are online by their form. Only a `proves` solver's bounds count.
    `replays` marks a function that makes one pass and does not search, as every online solver does.
    """

    name: str
    problems: tuple[str, ...]
    target: str
    default: Literal["all", "small", "none"] = "all"
    proves: bool = False
    online: bool = False
    needs: tuple[str, ...] = ()
    replays: bool = False


class Online(NamedTuple):
    """`expectation` makes a `solvers.yardsticks.Expectation` of an instance that has `probabilities`.

    Where that has no bound of its own, the run of `solver` gives one, or else its expected objective stands in.
    Regret adds up over each `round`, and `averaged` says that the objective is a mean over these.
    """

    expectation: str
    solver: str
    round: str
    averaged: bool = False


HEURISTICS = (
    Builtin("belady", DELIVERY, "heuristics.traces.belady:belady", replays=True),
    Builtin(BEST_FIXED, PLACEMENT, "solvers.coverage.best_fixed:best_fixed", "small"),
    Builtin(BEST_FIXED, DELIVERY, "solvers.coded.best_fixed:best_fixed", "small"),
    Builtin("best-expected", PLACEMENT, "solvers.coverage.expectation:best_expected", "none"),
    Builtin("similarity", ROUTING, "heuristics.coverage.routing:similarity", online=True),
    Builtin("rolling", PLACEMENT, "solvers.coverage.rolling:Rolling"),
    Builtin("popular", PLACEMENT, "heuristics.coverage.placement:Popular"),
    Builtin("popular", ROUTING, "heuristics.coverage.routing:popular", online=True),
    Builtin("random", PLACEMENT, "heuristics.coverage.placement:RandomFill"),
    Builtin("random", ROUTING, "heuristics.coverage.routing:random_fill", online=True),
    Builtin("random", TRACES, REPLACEMENT),
    Builtin("lru", ALL, REPLACEMENT),
    Builtin("lfu", ALL, REPLACEMENT),
    Builtin("fifo", TRACES, REPLACEMENT),
    Builtin("sieve", TRACES, REPLACEMENT),
    Builtin("s3fifo", TRACES, REPLACEMENT),
    Builtin("arc", TRACES, REPLACEMENT),
    Builtin("gdsf", TRACES, REPLACEMENT),
    Builtin("perfect-lfu", TRACES, REPLACEMENT),
    Builtin(LIBCACHESIM, DELIVERY, "heuristics.traces.libcachesim:LibCacheSim", "none"),
    Builtin("static", DELIVERY, "heuristics.coded.static:Static", "small"),
    Builtin("mixture", DELIVERY, "heuristics.coded.mixture:Mixture", "small"),
    Builtin("marl", DELIVERY, "rl.marl:Marl", "small"),
    Builtin("meta-rl", PLACEMENT, "rl.meta:MetaRL", "small", needs=RL_EXTRA),
    Builtin("ddpg", PLACEMENT, "rl.meta:Ddpg", "small", needs=RL_EXTRA),
    Builtin("maml-ddpg", PLACEMENT, "rl.placement.maml_ddpg:MamlDdpg", "none", needs=RL_EXTRA),
    Builtin("maa2c", DELIVERY, "rl.delivery.maa2c:Maa2c", "none", needs=RL_EXTRA),
    # Last, since they share code with `auto`, which a first comparison compiles meanwhile.
    Builtin("greedy", ALL, "heuristics.greedy:greedy"),
    Builtin("local-search", ALL, "heuristics.local_search:local_search", "none"),
)
# Online by `Builtin.online`, but not with these options.
HINDSIGHT = (("similarity", "placement", "greedy"),)

# Their solutions hold only the items that went on to hit, so what they expected cannot be told.
ONLY_HITS = (LIBCACHESIM,)
ONLINE = {
    "placement": Online("solvers.coverage.expectation:PlacementExpectation", "best-expected", "slot", averaged=True),
    "delivery": Online("solvers.coded.expectation:DeliveryExpectation", "static", "request"),
}

# Functions from an instance and the path of a file of hits and misses to a solution.
FROM_HITS = {"delivery": "formulations.delivery.hits:from_hits_file"}


def resolved(target: str) -> Any:
    """What `module:attribute` names inside cachegap."""
    return resolve_name(f"{__package__.rpartition('.')[0]}.{target}")
