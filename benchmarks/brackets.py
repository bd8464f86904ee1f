"""Shapes on which the LP relaxation is loose. Brackets vary much with the seed, so each has several."""

from collections.abc import Iterator
from pathlib import Path

from cachegap.formulations import write
from measuring import Run, measure
from shapes import ring, write_giants

SCENARIOS = {
    "few-items": "placement-medium variety=0 items=50 capacity=3% users=300 weights=1,0,0",
    "few-routed": "routing-medium servers=10 items=40 capacity=2.5GB size=1GB size_spread=0.3 users=300",
    "xor-6": "delivery-medium",
    "xor-8": "delivery-medium users=8 items=50 capacity=20% cost=bytes size=10MB size_spread=1.5",
    "xor-50": "delivery-medium users=50 items=20 capacity=10 slots=100",
    "xor-200": "delivery-medium users=200 items=200 capacity=20 slots=100",
}
SHAPES = ("ring", "ring-scattered", "giants", *SCENARIOS)
SECONDS = dict.fromkeys(SHAPES, 20) | {"ring": 10, "ring-scattered": 10, "xor-6": 60}


def run(shape: str, folder: Path, first_seed: int) -> Iterator[str]:
    for seed in range(first_seed, first_seed + (10 if shape == "giants" else 5)):
        yield f"{shape}, seed {seed}: {_solved(shape, folder, seed)}"


def _solved(shape: str, folder: Path, seed: int) -> Run:
    limits = "--seed", seed, "--time-limit", SECONDS[shape]
    if shape.startswith("ring"):
        write(ring(seed, scattered=shape != "ring"), path := folder / "ring.npz")
        return measure(path, *limits)
    if shape == "giants":
        write_giants(path := folder / "giants.csv", seed, zipf=(0.8, 1.0)[seed % 2])
        return measure(path, "--capacity", "10%", "--cost", "bytes", *limits)
    name, *settings = SCENARIOS[shape].split()
    return measure(name, *(f"--set={setting}" for setting in settings), *limits)
