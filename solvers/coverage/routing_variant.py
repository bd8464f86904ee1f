"""A variant of routing as a `Coverage` with the user's rows."""

import numpy as np

from ...formulations.routing.coverage import coverage
from ...formulations.routing.instance import RoutingInstance
from ...formulations.routing.routes import route
from ...formulations.variant import Extension
from .variant import Extended


def extended(instance: RoutingInstance, extension: Extension) -> Extended | None:
    """None unless the rule is about what is stored. Peer limits are relaxed for the bound, and kept by the routes."""
    if instance.pinned is not None or extension.reads(
        np.append(extension.columns("serve"), extension.columns("cloud"))
    ):
        return None
    cover = coverage(instance.replace(peer_limit=None), every_copy=True)
    columns = np.append(extension.columns("store"), np.full(len(cover.option_copy) + cover.copies, -1))
    return Extended(cover, columns, lambda stored: route(instance, cover.contents(stored), offers=True))
