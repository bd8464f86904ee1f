"""`marl` and `maa2c` against `mixture`, which learns nothing, `static`, the classical policies and the optimum."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import libcachesim
import numpy as np
from cachegap.formulations import Budget, load, open_source
from cachegap.heuristics.coded.mixture import Mixture
from cachegap.heuristics.coded.static import Static
from cachegap.heuristics.replacement import POLICIES
from cachegap.rl.maa2c import Maa2c
from cachegap.rl.marl.solver import Marl
from cachegap.rl.training_set import training_set_from
from cachegap.solvers.auto import auto
from learning_common import SEEDS, Trainer, played, replayed, table, with_interval
from traces import RECORD

SHAPES, SHAPE_SEED, WARMUP, SCORED = 12, 2027, 1000, 10_000
CHANGING = {
    "6 users, 5 of 20 items, drift 0.002": {"drift": 0.002},
    "the same, drift 0.02": {"drift": 0.02},
    "8 users, 12 of 80 items, locality 0.3": {"users": 8, "items": 80, "capacity": 12, "locality": 0.3},
    "the same, bursts 0.3": {"users": 8, "items": 80, "capacity": 12, "bursts": 0.3, "pattern_length": 100},
}
DATA = Path(os.environ.get("CACHEGAP_DATA", Path(__file__).parents[2] / "shared/data"))
TRACES = {
    "web07": "cache2k/web07.txt.gz",
    "CloudPhysics": "cloudphysics/cloudPhysicsIO.oracleGeneral.bin",
    "NASA": "nasa-http/nasa_19950701.tsv",
    "orm-busy": "cache2k/orm-busy.txt.gz",
    "MovieTweetings": "movietweetings/ratings.dat",
    "Apache": "apache/access.log",
}
CLASSICAL = "LRU LFU ARC S3FIFO Sieve LIRS TwoQ SLRU WTinyLFU LeCaR Cacheus LHD GDSF Hyperbolic"
MAA2C_SCENARIOS = ("delivery-small", "delivery-medium")
MAA2C_RUNS, MAA2C_WARMUP, MAA2C_SCORED = 10, 200, 1000


def steady(trainer: Trainer) -> Iterator[str]:
    """Each training seed meets requests of its own."""
    rng = np.random.default_rng(SHAPE_SEED)
    yield f"Under XOR, packets above the better of static and perfect-lfu, over {SCORED:,} slots:"
    yield from table(["users", "items", "each holds", "Zipf", "marl", "worst seed", "plan=false", "mixture"], [])[:-1]
    for _ in range(SHAPES):
        users, items, zipf = int(rng.integers(3, 13)), int(rng.integers(20, 101)), round(rng.uniform(0.6, 1.1), 2)
        shape = {"users": users, "items": items, "capacity": round(items * rng.uniform(0.1, 0.6)), "zipf": zipf}
        excess = []
        for seed in SEEDS:
            instance, policy = _generated(shape, seed), trainer.policy("marl", seed)
            best = min(played(instance, Static()), replayed(instance, "perfect-lfu"))
            solvers = Marl(policy=policy), Marl(policy=policy, plan=False), Mixture()
            excess.append([played(instance, solver) / best - 1 for solver in solvers])
        marl, *others = np.transpose(excess)
        cells = [*map(str, shape.values()), _interval(marl), f"{marl.max():+.1%}", *map(_interval, others)]
        yield f"| {' | '.join(cells)} |"


def changing(trainer: Trainer) -> list[str]:
    rows = []
    for name, shape in CHANGING.items():
        instances = [_generated(shape, seed) for seed in SEEDS]
        classical = {policy: np.array([replayed(one, policy) for one in instances]) for policy in POLICIES}
        best = min(classical, key=lambda policy: classical[policy].sum())
        marl = [played(instances[seed], Marl(policy=trainer.policy("marl", seed))) for seed in SEEDS]
        mixture = [played(one, Mixture()) for one in instances]
        rows.append([name, best, *(_interval(costs / classical[best] - 1) for costs in (marl, mixture))])
    return ["Under XOR, packets above the best classical policy:", *table(["case", "best", "marl", "mixture"], rows)]


def real(trainer: Trainer) -> list[str]:
    if not DATA.exists():
        return [f"Skipped the real traces: there is no {DATA}."]
    rows, ways, requests, seconds = [], [], 0, 0.0
    for name, path in TRACES.items():
        for capacity in ("2%", "10%"):
            instance, budget = load(DATA / path, capacity=capacity), Budget(20, target_gap=0.001)
            auto(instance, budget, np.random.default_rng(0))
            best, peer = _best_of_libcachesim(instance)
            policies, started = [trainer.policy("marl", seed) for seed in SEEDS], time.process_time()
            marl = np.array([played(instance, Marl(policy=policy)) for policy in policies])
            requests, seconds = requests + len(SEEDS) * len(instance.requests), seconds + time.process_time() - started
            others = np.array([played(instance, Marl(policy=policies[0], adapt=False)), played(instance, Mixture())])
            way, (frozen, mixture) = ((best - misses) / (best - budget.bound) for misses in (marl, others))
            ways.append([way[0], frozen, mixture])
            cells = f"{best:,} ({peer})", f"{budget.bound:,}", f"{marl[0]:,}", _interval(way, 0)
            rows.append([f"{name}, {capacity}", *cells, f"{frozen:+.0%}", f"{mixture:+.0%}"])
    rows.append(["median", "", "", "", *(f"{median:+.0%}" for median in np.median(ways, axis=0))])
    heads = ["trace, cache", "best classical", "bound", "marl", "its way", "adapt=false", "mixture"]
    head = (
        f"Misses, and the way from the best classical policy to the bound; {requests / seconds:,.0f} requests a second:"
    )
    return [head, *table(heads, rows)]


def published(trainer: Trainer) -> Iterator[str]:
    columns = []
    for scenario in MAA2C_SCENARIOS:
        own = training_set_from(open_source(scenario, settings={"slots": 300}))
        source = open_source(scenario, warmup=MAA2C_WARMUP, settings={"slots": MAA2C_WARMUP + MAA2C_SCORED})
        instances = list(map(source.instance, range(MAA2C_RUNS)))
        policies = [trainer.policy("maa2c", seed, scenario, own) for seed in SEEDS]
        costs = {
            "maa2c": [[played(one, Maa2c(policy=path)) for one in instances] for path in policies],
            "maa2c, untrained": [[played(one, Maa2c(policy=policies[0].with_suffix(".start"))) for one in instances]],
            "static": [[played(one, Static()) for one in instances]],
            "mixture": [[played(one, Mixture()) for one in instances]],
        }
        costs |= {name: [[replayed(one, name) for one in instances]] for name in ("perfect-lfu", "lfu", "lru")}
        found = {name: np.divide(cost, MAA2C_SCORED) for name, cost in costs.items()}
        columns.append([with_interval(one) for one in found.values()])
        columns.append(
            [with_interval(one - found["maa2c"], "+.3f") if name != "maa2c" else "" for name, one in found.items()]
        )
    yield f"Packets a slot, {MAA2C_RUNS} runs of {MAA2C_SCORED:,} slots:"
    heads = [head for scenario in MAA2C_SCENARIOS for head in (scenario, "less maa2c")]
    yield from table(["solver", *heads], zip(costs, *columns, strict=True))


def _best_of_libcachesim(instance: Any) -> tuple[int, str]:
    records = np.zeros(len(instance.requests), RECORD)
    records["time"], records["next"] = np.arange(len(records)), -1
    records["id"], records["size"] = instance.requests.item + 1, instance.size[instance.requests.item]
    found = []
    with tempfile.NamedTemporaryFile() as file:
        records.tofile(file.name)
        for name in CLASSICAL.split():
            cache = getattr(libcachesim, name)(int(instance.capacity[0]), hashpower=16)
            reader = libcachesim.TraceReader(file.name, libcachesim.TraceType.ORACLE_GENERAL_TRACE)
            found.append((round(cache.process_trace(reader)[0] * len(records)), name))
    return min(found)


def _generated(shape: dict[str, Any], seed: int) -> Any:
    return load("delivery-medium", seed=seed, warmup=WARMUP, settings=shape | {"slots": WARMUP + SCORED})


def _interval(shares: Any, digits: int = 1) -> str:
    return with_interval(np.asarray(shares)[:, None], f"+.{digits}%")
