"""One cache whose sizes have a heavy tail, so that a few giant items take most of it and make most of the cost.

Run it alone with `python benchmarks/giants.py`.
"""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from measuring import measure

REQUESTS, ITEMS = 50_000, 5_000
PARETO, SMALLEST = 0.9, 1_000
ZIPFS = (0.8, 1.0)


def write_trace(path: Path, zipf: float, draw: int) -> None:
    """Independent Zipf requests. Sizes are Pareto, with no upper limit, and independent of popularity."""
    rng = np.random.default_rng(draw)
    size = (SMALLEST * (1 + rng.pareto(PARETO, ITEMS))).astype(np.int64)
    popularity = np.arange(1, ITEMS + 1) ** -zipf
    item = rng.choice(ITEMS, REQUESTS, p=popularity / popularity.sum())
    np.savetxt(path, np.column_stack((item, size[item])), "%d", ",", header="item,size", comments="")


def run(folder: Path, draws: Iterable[int] = range(10)) -> Iterator[str]:
    trace = folder / "giants.csv"
    for draw in draws:
        for zipf in ZIPFS:
            write_trace(trace, zipf, draw)
            result = measure(trace, "--capacity", "10%", "--cost", "bytes", "--time-limit", 20)
            yield f"Pareto({PARETO}) sizes, Zipf {zipf}, draw {draw}: {result}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for line in run(Path(scratch)):
            print(line, flush=True)
