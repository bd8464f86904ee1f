"""What the commands that work on one instance have in common."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...formulations.data.atomic import check_writable
from ..render.terminal import print_json
from ..results import Comparison
from ..runner.problem import imported
from ..study.cases import Case, Cases
from ..study.dispatch import Progress
from .options import refuse_to_overwrite
from .progress import shown_progress
from .tables import show_result


@contextmanager
def single_case(
    source: list[str], seed: int | None, options: Any, out: Path | None = None, inputs: Iterable[Path] = ()
) -> Iterator[tuple[Case, Progress]]:
    """`out` is refused if it cannot be written, or is one of the case's files or of the other `inputs`."""
    if out:
        check_writable(out)
    with shown_progress() as progress, imported(options.pop("problem", None)) as problem:
        cases = Cases([source], problem=problem, seed=seed or 0, **options)
        if out:
            refuse_to_overwrite(out, [*cases.paths, *inputs])
        (case,) = cases
        case = replace(case, log=None)  # Only comparisons look at the log again, and a long one takes gigabytes.
        del cases
        yield case, progress


def show_single(comparison: Comparison, as_json: bool) -> None:
    (result,) = comparison.results
    if as_json:
        print_json(result.to_json())
    else:
        show_result(result)
