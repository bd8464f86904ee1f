"""The routing solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..data.arrays import Ints
from ..data.tables import Contents, Table
from ..solution import Solution


@dataclass(frozen=True, eq=False)
class Routes(Table):
    item: Ints
    source: Ints


class RoutingSolution(Solution):
    """`placement[server]` lists the items stored, and `routes` has an `[item, source]` for each row of demand.

    The source is -1 for the cloud, or else the local server or a neighbour that holds the item.
    """

    problem = "routing"

    def __init__(self, placement: Contents | Sequence[Any], routes: Routes | Sequence[Any]) -> None:
        self.placement = Contents.checked("placement", placement)
        self.routes = Routes.checked("routes", routes)
