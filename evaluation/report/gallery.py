"""A report's charts as Matplotlib figures."""

from collections.abc import Iterable, Iterator, Mapping

from matplotlib.figure import Figure

from ...formulations.errors import unknown
from ..style import Style
from .blocks import Block, Chart, Section
from .drawing import figure_of
from .text import free_slug


class Figures(Mapping[str, Figure]):
    """Each is drawn when it is first asked for, and then kept with whatever the user changes in it."""

    def __init__(self, blocks: Iterable[Block], style: Style) -> None:
        self._style = style
        self._charts: dict[str, Chart] = {}
        self._drawn: dict[str, Figure] = {}
        for chart in _charts(blocks):
            self._charts[free_slug(chart.name, self._charts)] = chart

    def __getitem__(self, name: str) -> Figure:
        if name not in self._charts:
            raise KeyError(str(unknown("figure", str(name), self._charts)))
        if name not in self._drawn:
            self._drawn[name] = figure_of(self._charts[name], self._style)
        return self._drawn[name]

    def __contains__(self, name: object) -> bool:
        return name in self._charts

    def __iter__(self) -> Iterator[str]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def __repr__(self) -> str:
        return f"<figures: {', '.join(self)}>"


def _charts(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Section):
            yield from _charts(block.blocks)
        elif isinstance(block, Chart):
            yield block
