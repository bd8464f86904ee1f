"""Commands on small inputs, where the wait is all overhead."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from cachegap.evaluation import compare, solve
from cachegap.formulations import load
from measuring import CACHEGAP, timed
from traces import write_text

REPEATS = 5


def run(folder: Path, seed: int) -> Iterator[str]:
    def waited(*arguments: object) -> str:
        timed(*CACHEGAP, *arguments)  # Compiles.
        seconds = [timed(*CACHEGAP, *arguments).seconds for _ in range(REPEATS)]
        return f"{median(seconds):.2f} s, at most {max(seconds):.2f} s"

    path, solution = folder / "log.txt", folder / "lru.json"
    log = path, "--capacity", "10%"
    yield f"list: {waited('list')}"
    write_text(path, 1000, 300, seed)
    yield f"solve --solver lru, 1,000 rows: {waited('solve', *log, '--solver', 'lru', '--out', solution)}"
    yield f"score, 1,000 rows: {waited('score', *log, solution)}"
    cold = timed(*CACHEGAP, "compare", *log, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}).seconds
    timed(*CACHEGAP, "compare", *log)
    yield f"the first compare, 1,000 rows: {cold - timed(*CACHEGAP, 'compare', *log).seconds:.1f} s more"
    for rows in (1000, 10_000):
        seconds = []
        for draw in range(seed, seed + REPEATS):
            write_text(path, rows, rows * 3 // 10, draw)
            seconds.append(timed(*CACHEGAP, "compare", *log).seconds)
        yield f"compare, {rows:,} rows: {median(seconds):.1f} s, at most {max(seconds):.1f} s"
    instance = load(path, capacity="10%")
    for function in (compare, solve):
        function(instance, "lru")
        start = time.perf_counter()
        for again in range(REPEATS):
            function(instance, "lru", seed=again)
        yield f"{function.__name__} in a loop, 10,000 rows: {(time.perf_counter() - start) / REPEATS:.3f} s a call"
