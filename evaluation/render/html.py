"""A document as one HTML page, which needs no other file and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from .blocks import Block, Chart, Document, Text, plain, shown


def whole(document: Document, stems: Mapping[Chart, str], images: Mapping[Chart, bytes]) -> str:
    """`stems` are the charts' files without their suffixes, and `images` their SVG."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    encoded = {chart: Markup(base64.b64encode(svg).decode()) for chart, svg in images.items()}
    template = environment.get_template("page.html.jinja")
    return template.render(document=document, stems=stems, images=encoded, runs=_runs)


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbours of one kind, so that charts can stand side by side, and the sentences of an answer in one box."""
    runs = groupby(shown(blocks), lambda block: block.role if isinstance(block, Text) else type(block).__name__)
    return [(kind, list(run)) for kind, run in runs]


def _printable(value: Any) -> Any:
    return value if isinstance(value, Markup) else plain(value)
