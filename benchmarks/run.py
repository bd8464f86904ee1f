"""Every figure of docs/benchmarks.md: `python benchmarks/run.py [ROW ...] [--foo PATH] [--data DIR]`."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import reading
import replay
from cachegap.evaluation import solve
from cachegap.formulations import load
from measuring import Run, measure
from peers import foo, plain_highs
from traces import write_trace

CAPTURED = 0.997


def medium(args: argparse.Namespace) -> Iterator[str]:
    for name in ("placement-medium", "routing-medium"):
        ours = measure(name, 10, captured=CAPTURED)
        yield f"{name}: {ours}"
        scaled = measure(name, 150, captured=CAPTURED, settings={"users": 10_000})
        yield f"{name}, 10,000 users: {scaled}; {_ratios(scaled, ours)}"


def highs(args: argparse.Namespace) -> Iterator[str]:
    for name in ("placement-medium", "routing-medium"):
        ours, (objective, bound, seconds) = measure(name, 10), plain_highs(load(name), 100.0)
        yield f"{name}: auto {ours.objective:.6f} to {ours.bound:.6f} in {ours.seconds:.1f} s"
        yield f"{name}: plain HiGHS {objective and round(objective, 6)} to {bound:.6f} in {seconds:.1f} s"


def large(args: argparse.Namespace) -> Iterator[str]:
    for name in ("placement-large", "routing-large"):
        yield f"{name}: {measure(name, 60, captured=CAPTURED)}"


def coupled(args: argparse.Namespace) -> Iterator[str]:
    for name, settings in (
        ("placement-medium", {"slots": 24, "fetch_cost": 0.2}),
        ("routing-medium", {"peer_limit": "2%"}),
    ):
        yield f"{name}, {settings}: {measure(name, 60, captured=0.99, settings=settings)}"


def cloudphysics(args: argparse.Namespace) -> Iterator[str]:
    trace = args.data / "cloudphysics" / "cloudPhysicsIO.oracleGeneral.bin"
    if not trace.exists():
        yield f"CloudPhysics: skipped, since {trace} is missing"
        return
    for capacity in ("16MiB", "128MiB"):
        ours = measure(trace, 20, gap=0.001, target_gap=0.001, capacity=capacity)
        yield f"CloudPhysics at {capacity}: {ours}"
        yield f"  with no target: {measure(trace, 20, gap=0.001, capacity=capacity)}"
        if args.foo:
            lower, upper, seconds = foo(args.foo, load(trace, capacity=capacity), args.folder)
            ratio = f"{seconds / ours.reached:.1f}× our time to the target" if ours.reached else "no ratio"
            yield f"  FOO: {lower} to {upper} in {seconds:.1f} s, {ratio}"


def trace(args: argparse.Namespace) -> Iterator[str]:
    path, first = args.folder / "trace.oracleGeneral.bin", {}
    for scale in (1, 10):
        write_trace(path, scale * 10_000_000, 1_000_000)
        for cost in ("packets", "bytes"):
            run = measure(path, 30 if scale == 1 else 450, gap=0.002, target_gap=0.002, capacity="2%", cost=cost)
            ratios = _ratios(run, first[cost]) if first.setdefault(cost, run) is not run else ""
            yield f"one cache, {scale}0 million requests, {cost}: {run}; {ratios}"
    path.unlink()


def coded(args: argparse.Namespace) -> Iterator[str]:
    for name, limit, gap in (("delivery-medium", 60, 0.08), ("delivery-large", 120, 0.25)):
        yield f"{name}: {measure(name, limit, gap=gap)}; belady {solve(name, 'belady').objective}"


def _ratios(run: Run, base: Run) -> str:
    to_target = f"{run.reached / base.reached:.1f}× to the target, " if run.reached and base.reached else ""
    return f"{to_target}{run.whole / base.whole:.1f}× in all"


ROWS = {row.__name__: row for row in (medium, highs, large, coupled, cloudphysics, trace, coded)}
ROWS |= {"replay": lambda args: replay.run(args.folder), "reading": lambda args: reading.run(args.folder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; all by default")
    parser.add_argument("--foo", type=Path, help="the binary of FOO, to time it too")
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("CACHEGAP_DATA", "../shared/data")))
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown row {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")
    with tempfile.TemporaryDirectory() as scratch:
        args.folder = Path(scratch)
        for name in args.rows or ROWS:
            for line in ROWS[name](args):
                print(line, flush=True)


if __name__ == "__main__":
    main()
