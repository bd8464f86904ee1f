"""The exact methods that `auto` is compared with."""

import time
from dataclasses import replace
from math import ceil, inf
from pathlib import Path

import highspy
import numpy as np
from cachegap.formulations import Budget, DeliveryInstance, Instance
from cachegap.formulations.data.limits import MODEL_TERMS
from cachegap.formulations.milp.highs import loaded
from cachegap.formulations.milp.standard_form import StandardForm, dual_bound
from cachegap.formulations.problems import problem_for
from cachegap.heuristics.local_search import greedy
from measuring import timed

# The best bounds in short trials on the medium networks. The MIP's root takes only simplex or an interior point method,
# and HiPO is not part of highspy itself. Without presolve, the duals of an unfinished LP are those of the whole model.
MIP_OPTIONS = {"mip_lp_solver": "simplex"}
LP_OPTIONS = {"solver": "hipdlp", "presolve": "off"}
FOO_CANDIDATE_LIST = "4"  # The pivot rule of the example in FOO's README.
PFOO_STEP = 5_000  # Of the steps from 2,000 to that README's 500,000, this was among the fastest and missed least.


def plain_highs(instance: Instance, seconds: float) -> tuple[float | None, float, float]:
    """HiGHS on our model: the MIP from the greedy solution, and the LP relaxation beside it, each for `seconds`.

    Returns the MIP's objective, the better bound and the longer time. Building and the start are not timed.
    """
    milp = problem_for(instance).own_bounds.milp(instance, MODEL_TERMS)
    form, start = milp.form, milp.point(greedy(instance, Budget(seconds), np.random.default_rng(0)))
    mip, scale = loaded(form)
    mip.setSolution(_completed(form, start))
    mip_seconds = _run(mip, MIP_OPTIONS, seconds)
    info = mip.getInfo()
    objective = form.sign * info.objective_function_value / scale if info.primal_solution_status else None
    # Before its search begins, HiGHS shows a bound of 0 that proves nothing.
    bound = info.mip_dual_bound / scale if info.mip_node_count >= 0 else -inf
    if mip.getModelStatus() == highspy.HighsModelStatus.kOptimal:
        return objective, form.sign * bound, mip_seconds

    lp, scale = loaded(form, relaxed=True)
    lp_seconds = _run(lp, LP_OPTIONS, seconds)
    # An unfinished LP's objective is no bound, but its duals give one.
    if (found := lp.getSolution()).dual_valid:
        bound = max(bound, dual_bound(form, np.nan_to_num(found.row_dual) / scale))
    return objective, form.sign * bound, max(mip_seconds, lp_seconds)


def _completed(form: StandardForm, start: np.ndarray) -> highspy.HighsSolution:
    """With the best values of the continuous variables. Finding them would cost the MIP solver its own time."""
    lower, upper = (np.where(form.integer, start, limit) for limit in (form.lower, form.upper))
    highs, _ = loaded(replace(form, lower=lower, upper=upper), relaxed=True)
    highs.run()
    solution = highspy.HighsSolution()
    solution.col_value = highs.getSolution().col_value
    return solution


def _run(highs: highspy.Highs, options: dict[str, str], seconds: float) -> float:
    for option, value in (*options.items(), ("time_limit", float(seconds))):
        if highs.setOptionValue(option, value) != highspy.HighsStatus.kOk:
            raise RuntimeError(f"HiGHS {highs.version()} does not take {option}={value}")
    start = time.perf_counter()
    highs.run()
    return time.perf_counter() - start


def foo(checkout: Path, instance: DeliveryInstance, folder: Path) -> tuple[int, int, float]:
    """FOO's lower bound on the misses, its feasible count, and its seconds."""
    trace = folder / "foo.txt"
    items = instance.requests.item
    trace.write_text("".join(f"{at} {item} {instance.size[item]}\n" for at, item in enumerate(items.tolist())))
    run = timed(checkout / "OHRgoal/FOO/foo", trace, instance.capacity[0], FOO_CANDIDATE_LIST, folder / "foo.out")
    words = run.output.split()
    return ceil(len(items) - float(words[words.index("hitc") + 1])), len(items) - int(words[-1]), run.seconds


def pfoo_l(checkout: Path, trace: Path, capacity: int) -> tuple[int, float]:
    """PFOO-L's lower bound on the misses, and its seconds. It gives bounds only for powers of two."""
    seconds = timed(checkout / "OHRgoal/PFOO-L/pfool", trace, capacity, out := trace.with_suffix(".out")).seconds
    _, size, hits, requests, *_ = out.read_text().splitlines()[-1].split()
    assert float(size) == capacity
    return int(requests) - int(hits), seconds


def pfoo_u(checkout: Path, trace: Path, capacity: int) -> tuple[int, float]:
    """The misses of PFOO-U's solution, and its seconds."""
    binary, out = checkout / "OHRgoal/PFOO-U/pfoou", trace.with_suffix(".out")
    run = timed(binary, trace, capacity, FOO_CANDIDATE_LIST, PFOO_STEP, out)
    words = run.output.splitlines()[-1].split()
    return int(words[words.index("oR") + 1]) - int(words[words.index("iH") + 1]), run.seconds
