"""Reports: one page that works offline, with its figures, tables and plans as files beside it."""

from typing import TYPE_CHECKING

from ...formulations.lazy import lazy_exports

if TYPE_CHECKING:
    from .comparison import write_report as write_report

__getattr__, __all__ = lazy_exports(__name__, {"comparison": ["write_report"]})
