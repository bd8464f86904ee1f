"""`cachegap build`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from ...formulations.errors import InputError, Skipped
from ..render.terminal import FAILED, complain, say
from .options import OneSource, Seed, TimeLimit, given, with_source_options

if TYPE_CHECKING:
    from ..study.cases import Case
    from ..study.dispatch import Progress

INSTANCES, MODELS = (".json", ".npz"), (".mps", ".lp")


@with_source_options
def build(
    source: OneSource,
    out: Annotated[Path, Option(metavar="FILE", help="An instance (.json, .npz) or its model (.mps, .lp).")],
    solve: Annotated[bool, Option("--solve", help="Prove the optimum, and store it in the instance as known.")] = False,
    time_limit: TimeLimit = None,
    seed: Seed = None,
    **options: Any,
) -> None:
    """Write a source's instance, or its model for another MILP solver."""
    from ...formulations.files import write
    from ..views.wording import number
    from .single import single_case

    allowed = INSTANCES if solve else INSTANCES + MODELS
    if out.suffix not in allowed:
        raise InputError(f"{out}: {'with --solve, ' if solve else ''}the name must end in one of {', '.join(allowed)}")
    with single_case(source, seed, options, out) as (case, progress):
        for note in case.notes:
            progress.say(note)
        instance, remarks = case.instance, []
        if out.suffix in MODELS:
            remarks = _write_model(case, out)
        else:
            if solve:
                instance = instance.replace(known=(known := _optimum(case, time_limit, progress)))
                remarks = [f"Proved the optimum {number(known['optimum'])}"]
            write(instance, out)
    for line in (*remarks, f"Wrote {out}"):
        say(line)


def _write_model(case: "Case", out: Path) -> list[str]:
    from ...solvers.export import write_model
    from ..runner.problem import guarded

    try:
        with guarded(case.chosen.problem):
            return write_model(case.instance, out, case.chosen.problem)
    except Skipped as reason:
        raise InputError(f"{out}: {reason}") from None


def _optimum(case: "Case", time_limit: float | None, progress: "Progress") -> dict[str, Any]:
    from ...formulations.files import to_json
    from ..runner.problem import is_changed
    from ..study.harness import run_study
    from ..study.instance_runner import AUTO
    from ..study.settings import Study
    from ..views.wording import reference_line
    from .tables import exit_status

    if is_changed(case.chosen.problem):
        raise InputError(
            f"an instance's known optimum is that of {case.instance.problem}, so --solve cannot store that of "
            f"{case.chosen.problem.name}; compare --out keeps its proof"
        )
    study = Study([AUTO], reference=False, room=math.inf, **given(time_limit=time_limit))
    comparison = run_study([replace(case, instance=case.instance.replace(), notes=())], 1, study, progress=progress)
    (result,) = comparison.results
    if result.status != "optimal" or result.solution is None:
        cause = result.message if result.objective is None else reference_line(result)
        advice = "" if result.unsolvable else "; a longer --time-limit may do it"
        complain(f"no optimum was proven, so nothing was written{advice}. {cause}")
        raise Exit(exit_status(comparison) or FAILED)
    return given(optimum=result.objective, empty=result.empty, solution=to_json(result.solution))
