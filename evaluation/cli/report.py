"""`cachegap report`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...formulations.errors import InputError
from ..render.terminal import say
from .options import Against

if TYPE_CHECKING:
    from ..results import Comparison


def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A folder that --out wrote, or the study (.toml).", show_default=False)
    ],
    metrics: Annotated[
        list[str] | None, Option(metavar="A,B", help="What to plot and tabulate, as in hit_ratio,mean_delay,gap.")
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Show a solver, source, swept key or metric by this name. May be repeated."),
    ] = None,
    width: Annotated[
        str | None, Option(metavar="LENGTH", help="Of the figures, as in 3.5in, 88mm or 252pt.  [default: 4.4in]")
    ] = None,
    font: Annotated[str | None, Option(metavar="NAME", help="Of the figures: serif, or any installed font.")] = None,
    font_size: Annotated[
        str | None, Option(metavar="POINTS", help="Of the figures.  [default: 9, or 8 below 4in]")
    ] = None,
    against: Against = None,
    all_plans: Annotated[bool, Option("--all-plans", help="Write the plan of every run, however many.")] = False,
) -> None:
    """Write the report of saved results again. No solver runs."""
    from ..study.file import read_study
    from ..study.store import load_results
    from ..views.metrics import known_names

    options: dict[str, Any] = {"against": against, "all_plans": all_plans}
    if study := read_study(folder):
        if "out" not in study:
            raise InputError(f"{folder} has no key out; add it, or name the results folder")
        folder = study["out"]
        options |= {"style": study["style"], "against": against or study.get("against")}
    names = _names(name, known_names(load_results(folder).results)) if name else None
    chosen = ",".join(metrics) if metrics else None
    show_report(folder, metrics=chosen, names=names, width=width, font=font, font_size=font_size, **options)


def show_report(folder: Path, *, stderr: bool = False, **options: Any) -> None:
    from .. import write_report

    page = write_report(folder, on_wait=lambda line: say(line, stderr=True), **options)
    say(f"Report: {page}", stderr=stderr)


def check_choices(comparison: "Comparison", study: str, *, saved: bool) -> None:
    """Which metrics there are is known only once the study has run."""
    from ..views.metrics import check_style

    try:
        check_style(comparison, comparison.style.names, comparison.style.metrics)
    except InputError as error:
        advice = f". The runs are saved: mend the file, and run cachegap report {study}" if saved else ""
        raise InputError(f"{study}: report: {error}{advice}") from None


def _names(texts: list[str], known: Collection[str]) -> dict[str, str]:
    """Either name may hold an equals sign, so the old one is the longest that is known."""
    names = {}
    for text in texts:
        cuts = [at for at, char in enumerate(text) if char == "="]
        if not cuts:
            raise InputError(f"--name {text}: expected OLD=NEW")
        cut = max((at for at in cuts if text[:at].strip() in known), default=cuts[-1])
        names[text[:cut].strip()] = text[cut + 1 :].strip()
    return names
