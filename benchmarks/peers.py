"""The exact methods that `auto` is compared with."""

import subprocess
import time
from math import ceil
from pathlib import Path

from cachegap.formulations import DeliveryInstance, Instance
from cachegap.formulations.data.limits import MODEL_TERMS
from cachegap.formulations.problems import problem_for
from cachegap.solvers.mip.highs import loaded
from cachegap.solvers.problems import methods_of

FOO_CANDIDATE_LIST = "4"  # The pivot rule of the example in FOO's README.


def plain_highs(instance: Instance, seconds: float) -> tuple[float | None, float, float]:
    """Objective, bound and seconds of HiGHS on our model, with its defaults and no start. Building is not timed."""
    form = methods_of(problem_for(instance)).milp(instance, MODEL_TERMS).form
    highs, scale = loaded(form)
    highs.setOptionValue("time_limit", seconds)
    start = time.perf_counter()
    highs.run()
    info, unit = highs.getInfo(), form.sign / scale
    objective = info.objective_function_value * unit if info.primal_solution_status else None
    return objective, info.mip_dual_bound * unit, time.perf_counter() - start


def foo(binary: Path, instance: DeliveryInstance, folder: Path) -> tuple[int, int, float]:
    """FOO's lower bound on the misses, its feasible count, and its seconds."""
    trace = folder / "foo.txt"
    items = instance.requests.item
    trace.write_text("".join(f"{at} {item} {instance.size[item]}\n" for at, item in enumerate(items.tolist())))
    start = time.perf_counter()
    command = [binary, trace, str(instance.capacity[0]), FOO_CANDIDATE_LIST, folder / "foo.out"]
    words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    seconds = time.perf_counter() - start
    return ceil(len(items) - float(words[words.index("hitc") + 1])), len(items) - int(words[-1]), seconds
