"""The time and memory in which large logs become instances, each in a fresh process.

Run it alone with `python benchmarks/reading.py`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from traces import write_trace

ROWS, ITEMS, USERS = 10_000_000, 1_000_000, 100_000
LOAD = """
import resource, sys, time
from cachegap.formulations import load
load(sys.argv[1], capacity="2%")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.process_time(), peak if sys.platform == "darwin" else 1024 * peak)
"""


def run(folder: Path) -> list[str]:
    table = folder / "reading.csv"
    duckdb.sql(
        f"""
        SELECT 1700000000 + row // 100 AS time, 'user' || hash(row) % {USERS} AS user,
            '/assets/images/products/' || item || '.jpg' AS url, 100 + hash(item) % 100000 AS bytes
        FROM (SELECT range AS row, floor((hash(-range) / 2^64)^4 * {ITEMS})::INTEGER AS item FROM range({ROWS}))
        """
    ).write_csv(str(table))
    lines = ["from a log to a delivery instance, starting Python included", _measure(f"CSV, {ROWS:,} rows", table)]
    for requests in (ROWS, 10 * ROWS):
        trace = folder / "reading.oracleGeneral.bin"
        write_trace(trace, requests, ITEMS)
        lines.append(_measure(f"oracleGeneral, {requests:,} requests", trace))
    return lines


def _measure(what: str, log: Path) -> str:
    start = time.perf_counter()
    output = subprocess.run([sys.executable, "-c", LOAD, log], check=True, capture_output=True, text=True).stdout
    seconds, (cpu, peak) = time.perf_counter() - start, map(float, output.split())
    log.unlink()
    return f"  {what:36} {seconds:5.1f} s ({cpu:.1f} s of CPU), {peak / 1e9:.2f} GB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*run(Path(scratch)), sep="\n")
