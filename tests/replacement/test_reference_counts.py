"""Values that were found by other programs: the known optima's, the data's README's and libCacheSim's."""

from pathlib import Path

import numpy as np
import pytest
from cachegap import evaluation
from cachegap.formulations import Budget, DeliveryInstance, read_instance, score
from cachegap.formulations.delivery.instance import Requests
from cachegap.heuristics.replacement import POLICIES, count_misses
from cachegap.heuristics.traces.belady import Belady, belady
from known import replay

OPTIMA = sorted((Path(evaluation.__file__).parent / "optima").glob("*.json"))
RECORD = np.dtype([("time", "<u4"), ("id", "<u8"), ("size", "<u4"), ("next", "<i8")])
PEER_NAMES = {"lru": "LRU", "fifo": "FIFO", "lfu": "LFU", "sieve": "Sieve", "gdsf": "GDSF", "s3fifo": "S3FIFO"}
PEER_NAMES |= {"arc": "ARC"}
# ARC's counts are our own: libCacheSim moves its split by a byte where the paper moves it by an item.
CLOUDPHYSICS = {
    16 << 20: [95_095, 95_473, 93_788, 93_788, 93_533, 93_830, 93_690, 91_596],
    128 << 20: [93_374, 93_403, 91_699, 91_699, 89_070, 90_117, 90_508, 79_256],
    1 << 30: [71_704, 72_140, 64_376, 64_376, 58_721, 56_045, 65_719, 48_974],
}


def one_cache(path):
    records = np.fromfile(path, RECORD)
    _, first, item = np.unique(records["id"], return_index=True, return_inverse=True)
    requests = Requests(np.arange(len(item)), np.zeros(len(item), int), item)
    return DeliveryInstance(size=records["size"][first], capacity=[0], requests=requests, sharing="none")


@pytest.fixture(scope="module")
def cloudphysics(data):
    return data / "cloudphysics" / "cloudPhysicsIO.oracleGeneral.bin"


def test_known_values():
    checked = set()
    for path in OPTIMA:
        instance = read_instance(path)
        for name in {"lru", "lfu", "fifo"} & set(instance.known):
            objective = score(instance, replay(instance, POLICIES[name], np.random.default_rng(0))).objective
            assert objective == pytest.approx(instance.known[name], rel=1e-9), (path.name, name)
            checked.add(instance.problem)
    assert checked == {"placement", "delivery", "hierarchy"}


@pytest.mark.parametrize("capacity", CLOUDPHYSICS)
def test_published_counts(cloudphysics, capacity):
    instance, rng = one_cache(cloudphysics).replace(capacity=[capacity]), np.random.default_rng(0)
    solutions = [replay(instance, POLICIES[name], rng) for name in PEER_NAMES] + [belady(instance, Budget(60), rng)]
    assert [score(instance, solution).objective for solution in solutions] == CLOUDPHYSICS[capacity]


def assert_agrees_with_peer(path, name, capacities):
    peer = pytest.importorskip("libcachesim")
    instance = one_cache(path)
    ours = count_misses(instance, [Belady if name == "belady" else name], capacities)
    totals = len(instance.requests), instance.size[instance.requests.item].sum()
    for at, capacity in enumerate(capacities):
        cache = getattr(peer, PEER_NAMES.get(name, "Belady"))(capacity, hashpower=16)
        ratios = cache.process_trace(peer.TraceReader(str(path), peer.TraceType.ORACLE_GENERAL_TRACE))
        expected = [round(ratio * total) for ratio, total in zip(ratios, totals, strict=True)]
        assert [ours.misses[0, at, 0], ours.missed_bytes[0, at, 0]] == expected, capacity


@pytest.mark.parametrize("name", [name for name in (*PEER_NAMES, "belady") if name != "arc"])
def test_agrees_with_libcachesim_on_real_requests(cloudphysics, tmp_path, name):
    records, unit = np.fromfile(cloudphysics, RECORD), 512 if name == "s3fifo" else 1
    records["size"] //= unit  # The peer's S3-FIFO depends on the unit, so it gets the trace in whole blocks.
    records.tofile(path := tmp_path / "trace.bin")
    assert_agrees_with_peer(path, name, (np.geomspace(1e6, 2.1e9, 9) // unit).astype(int).tolist())


@pytest.mark.parametrize(
    ("name", "equal_sizes"), [(name, equal) for name in PEER_NAMES for equal in (True, False) if equal or name != "arc"]
)
def test_agrees_with_libcachesim_on_skewed_requests(tmp_path, name, equal_sizes):
    rng = np.random.default_rng(0)
    size = np.ones(2000, int) if equal_sizes else 1 + rng.lognormal(5, 1.5, 2000).astype(int)
    records = np.zeros(20_000, RECORD)
    records["id"] = rng.zipf(1.1, len(records)) % len(size)
    records["id"][0] = size.argmin()  # S3-FIFO differs while it has seen only large items.
    records["size"] = size[records["id"]]
    records.tofile(tmp_path / "trace.bin")
    capacities = (size.sum() * np.geomspace(0.011, 0.8, 10)).astype(int).tolist()
    assert_agrees_with_peer(tmp_path / "trace.bin", name, capacities)
