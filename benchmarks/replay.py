"""Replay of six policies at four capacities from one oracleGeneral file, reading included, beside libCacheSim.

Run it alone with `python benchmarks/replay.py`.
"""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import libcachesim
import numpy as np
from cachegap.formulations import load
from cachegap.heuristics.replacement import count_misses
from traces import write_trace

REQUESTS, ITEMS = 10_000_000, 1_000_000
CAPACITIES = [64 << 20, 256 << 20, 1 << 30, 4 << 30]
PEER_NAMES = {"s3fifo": "S3FIFO", "arc": "ARC", "lfu": "LFU", "lru": "LRU", "sieve": "Sieve", "fifo": "FIFO"}
PEER_HASH_BITS = 16  # Its table grows as needed. Of 16 to 24, its default, this start was the fastest.


def run(folder: Path) -> list[str]:
    trace, warm_up = folder / "replay.oracleGeneral.bin", folder / "warm-up.oracleGeneral.bin"
    write_trace(trace, REQUESTS, ITEMS, seed=0)
    write_trace(warm_up, 1000, 100, seed=0)
    cores = os.cpu_count() or 1

    _our_misses(warm_up)
    start, start_cpu = time.perf_counter(), time.process_time()
    ours = _our_misses(trace)
    our_seconds, our_cpu = time.perf_counter() - start, time.process_time() - start_cpu

    runs = list(product(PEER_NAMES.values(), CAPACITIES))
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        list(pool.map(_peer_misses, [warm_up] * len(runs), runs))
        start = time.perf_counter()
        theirs, peer_cpu = np.array(list(pool.map(_peer_misses, [trace] * len(runs), runs))).T
        peer_seconds = time.perf_counter() - start

    same = ours.ravel() == theirs
    return [
        f"replay of {', '.join(PEER_NAMES)} at {len(CAPACITIES)} capacities, {REQUESTS:,} requests, {cores} cores",
        f"  cachegap     {our_seconds:6.1f} s ({our_cpu:.1f} s of CPU)",
        f"  libcachesim  {peer_seconds:6.1f} s ({peer_cpu.sum():.1f} s of CPU)",
        f"  {peer_seconds / our_seconds:.1f}× as fast; {same.sum()} of {len(runs)} miss counts are the same",
        *(
            f"  {name} at {capacity:,} bytes: {our:,} misses here, {int(their):,} there"
            for (name, capacity), our, their in zip(runs, ours.ravel(), theirs, strict=True)
            if our != their
        ),
    ]


def _our_misses(trace: Path) -> np.ndarray:
    return count_misses(load(trace, capacity=CAPACITIES[0]), list(PEER_NAMES), CAPACITIES).misses


def _peer_misses(trace: Path, run: tuple[str, int]) -> tuple[int, float]:
    start = time.process_time()
    cache = getattr(libcachesim, run[0])(run[1], hashpower=PEER_HASH_BITS)
    miss_ratio, _ = cache.process_trace(libcachesim.TraceReader(str(trace), libcachesim.TraceType.ORACLE_GENERAL_TRACE))
    return round(miss_ratio * REQUESTS), time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*run(Path(scratch)), sep="\n")
