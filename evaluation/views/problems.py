"""The views of each built-in problem. Any other problem gets a table of its metrics."""

from .base import ProblemViews
from .delivery import DeliveryViews
from .hierarchy import HierarchyViews
from .placement import PlacementViews
from .routing import RoutingViews

VIEWS: dict[str, type[ProblemViews]] = {
    "placement": PlacementViews,
    "routing": RoutingViews,
    "delivery": DeliveryViews,
    "hierarchy": HierarchyViews,
}


def views_of(base: str) -> type[ProblemViews]:
    return VIEWS.get(base, ProblemViews)
