"""What to store for a period that has not happened yet."""

from typing import TYPE_CHECKING

from ...formulations.lazy import lazy_exports

if TYPE_CHECKING:
    from .files import write_plan as write_plan
    from .planning import Plan as Plan
    from .planning import make_plan as make_plan

__getattr__, __all__ = lazy_exports(__name__, {"files": ["write_plan"], "planning": ["Plan", "make_plan"]})
