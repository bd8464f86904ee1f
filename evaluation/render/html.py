"""Blocks as one HTML page, which needs no other file and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..style import Style
from .blocks import Block, Chart, Section, plain
from .figures import render
from .output import Output

PAGE = "report.html"


class Origin(NamedTuple):
    """What the foot of a page says. `notes` tell how the input was read."""

    command: str
    versions: Mapping[str, str]
    hardware: str
    notes: Sequence[str] = ()


def write_page(output: Output, title: str, blocks: Sequence[Block], origin: Origin, style: Style | None = None) -> Path:
    """Each chart is also written as a PDF under figures/."""

    def save(chart: Chart) -> tuple[Markup, str]:
        name = output.free_name("figures", chart.name, ".pdf")
        with output.file(name) as draft:
            svg = render(chart, draft, style or Style())
        return Markup(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"), name

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("page.html.jinja")
    output.text(PAGE, template.render(title=title, blocks=blocks, origin=origin, save=save, runs=_runs))
    return output.folder / PAGE


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbours of one kind, so that charts can stand side by side."""
    shown = (block for block in blocks if not isinstance(block, Section) or block.blocks)
    return [(kind, list(run)) for kind, run in groupby(shown, lambda block: type(block).__name__)]


def _printable(value: Any) -> Any:
    return value if isinstance(value, Markup) else plain(value)
