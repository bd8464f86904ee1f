"""A variant of placement as a `Coverage` with the user's rows."""

from functools import partial

import numpy as np

from ...formulations.milp.linearize import Linearized
from ...formulations.placement.coverage import coverage, solution_of
from ...formulations.placement.instance import PlacementInstance
from ...formulations.variant import Extension
from .variant import Extended


def extended(instance: PlacementInstance, extension: Extension) -> Extended:
    cover, model = coverage(instance, every_copy=True), extension.model
    store, fetch, serve = (extension.columns(name) for name in ("store", "fetch", "serve"))
    fetch = fetch if len(fetch) else np.full(cover.copies, -1)
    fetch[instance.initial_contents.keys(instance.items)] = -1  # These are never fetched in the first slot.
    if extension.reads(serve):
        # The rule tells users apart, so demands stay unmerged, with the model's own values.
        objective = Linearized(model, [], model.objective.expr, extension.variables).form
        user, slot, station, item = np.array(list(model.OPTIONS)).T
        first = np.flatnonzero(np.diff((slot * instance.users + user) * instance.items + item, prepend=-1))
        cover = cover._replace(
            base=objective.offset,
            linear_profit=objective.cost[store].astype(float),
            option_start=np.append(first, len(serve)),
            option_copy=((slot * instance.caches + station) * instance.items + item).astype(np.int32),
            option_value=objective.cost[serve].astype(float),
        )
    else:
        serve = np.full(len(cover.option_copy), -1)
    return Extended(cover, np.concatenate((store, serve, fetch)), partial(solution_of, instance, cover))
