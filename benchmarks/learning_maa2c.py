"""`maa2c` against LFU, LRU and `static`."""

from collections.abc import Iterator

import numpy as np
from cachegap.formulations import open_source
from cachegap.heuristics.coded.mixture import Mixture
from cachegap.heuristics.coded.static import Static
from cachegap.rl.delivery.maa2c import Maa2c
from cachegap.rl.training_set import training_set_from
from learning_common import SEEDS, Trainer, played, replayed, table
from learning_intervals import with_interval

SCENARIOS = ("delivery-small", "delivery-medium")
RUNS, WARMUP, SCORED = 10, 200, 1000


def packets(trainer: Trainer) -> Iterator[str]:
    columns = []
    for scenario in SCENARIOS:
        own = training_set_from(open_source(scenario, settings={"slots": 300}))
        source = open_source(scenario, warmup=WARMUP, settings={"slots": WARMUP + SCORED})
        instances = list(map(source.instance, range(RUNS)))
        policies = [trainer.policy("maa2c", seed, scenario, own) for seed in SEEDS]
        costs = {
            "maa2c": [[played(one, Maa2c(policy=path)) for one in instances] for path in policies],
            "maa2c, untrained": [[played(one, Maa2c(policy=policies[0].with_suffix(".start"))) for one in instances]],
            "static": [[played(one, Static()) for one in instances]],
            "mixture": [[played(one, Mixture()) for one in instances]],
        }
        costs |= {name: [[replayed(one, name) for one in instances]] for name in ("perfect-lfu", "lfu", "lru")}
        found = {name: np.divide(cost, SCORED) for name, cost in costs.items()}
        columns.append([with_interval(one) for one in found.values()])
        columns.append(
            [with_interval(one - found["maa2c"], "+.3f") if name != "maa2c" else "" for name, one in found.items()]
        )
    yield f"Packets a slot, {RUNS} runs of {SCORED:,} slots:"
    heads = [head for scenario in SCENARIOS for head in (scenario, "less maa2c")]
    yield from table(["solver", *heads], zip(costs, *columns, strict=True))
