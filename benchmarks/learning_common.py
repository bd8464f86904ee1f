"""What the parts of the learning benchmark share."""

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cachegap.formulations import Budget, score
from cachegap.formulations.workloads.provenance import refuse_overlap
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces.online import play, replay
from cachegap.rl.policy import write_policy
from cachegap.rl.problems import METHODS
from cachegap.rl.training import train
from cachegap.rl.training_set import TrainingSet
from scipy import stats

SEEDS = range(3)
# No run comes near it, so the figures do not depend on the machine's speed.
TIME_LIMIT = 3600


class Trainer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def policy(
        self, solver: str, seed: int, label: str = "mix", training_set: TrainingSet | None = None, **settings: Any
    ) -> Path:
        """By default trained as the shipped policies are. Its first parameters are kept beside it, as `.start`."""
        path = self._folder / f"{solver}-{label}-{seed}.npz"

        def keep_the_start(done: int, so_far: Any) -> None:
            if done == 0:
                write_policy(replace(so_far, progress={}), path.with_suffix(".start"))

        if not path.exists():
            training_set, started = training_set or METHODS[solver].mixed_training_set(), time.process_time()
            write_policy(train(solver, training_set, settings, seed=seed, on_iteration=keep_the_start), path)
            print(f"trained {path.name} in {time.process_time() - started:.0f} CPU seconds", file=sys.stderr)
        return path


def played(instance: Any, solver: Any) -> float:
    refuse_overlap(getattr(solver, "trained_on", []), instance)
    return score(instance, play(instance, solver, Budget(TIME_LIMIT), np.random.default_rng(0))).objective


def replayed(instance: Any, name: str) -> float:
    return score(instance, replay(instance, POLICIES[name], np.random.default_rng(0))).objective


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows)), ""]


def with_interval(values: np.ndarray, form: str = ".3f") -> str:
    """The mean of [training seed, task], and half its 95% interval.

    The variances of the seeds' means and of the tasks' means add up, with Welch's degrees of freedom.
    """
    samples = [means for means in (values.mean(axis=0), values.mean(axis=1)) if len(means) > 1]
    variances = np.array([means.var(ddof=1) / len(means) for means in samples])
    half = 0.0
    if variances.any():
        freedom = variances.sum() ** 2 / (variances**2 / [len(means) - 1 for means in samples]).sum()
        half = stats.t.ppf(0.975, freedom) * variances.sum() ** 0.5
    return f"{values.mean():{form}} ± {half:{form.lstrip('+')}}"
