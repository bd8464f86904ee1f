"""`cachegap solve`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ..render.terminal import say
from ..runner.process import start_ahead
from ..shares import read_target_gap
from .options import AsJson, OneSource, Seed, TargetGap, TimeLimit, given, with_source_options


@with_source_options
def solve(
    source: OneSource,
    solver: Annotated[str, Option(metavar="NAME", help="As in exact, greedy:restarts=4 or mine.py:policy.")] = "auto",
    time_limit: TimeLimit = None,
    target_gap: TargetGap = None,
    seed: Seed = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the solution here (.json or .npz).")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run one solver, and show the bound that it proves itself."""
    start_ahead()
    from ...formulations.files import write
    from ..runner.solver import solver_from
    from ..study.harness import run_study
    from ..study.settings import Study
    from .single import show_single, single_case
    from .tables import exit_status

    limits = given(time_limit=time_limit, target_gap=read_target_gap(target_gap))
    study = Study([solver_from(solver)], reference=False, room=math.inf, **limits)
    with single_case(source, seed, options, out, study.paths) as (case, progress):
        comparison = run_study([case], 1, study, progress=progress)
    show_single(comparison, as_json)
    if out and (solution := comparison.results[0].solution) is not None:
        write(solution, out)
        say(f"Wrote {out}", stderr=True)
    elif out:
        say(f"There is no solution to write to {out}", stderr=True)
    raise Exit(exit_status(comparison))
