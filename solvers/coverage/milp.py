"""`Coverage` as a MILP, which is the reduced one of placement and of routing."""

from dataclasses import replace

import numpy as np
import scipy  # It loads `sparse` on first use.

from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Array, Floats, grouped
from ...formulations.milp.standard_form import Row, StandardForm
from ...formulations.milp.terms import check_terms
from ...formulations.placement import coverage as placement
from ...formulations.placement.instance import PlacementInstance
from ...formulations.routing import coverage as routing
from ...formulations.routing.instance import RoutingInstance, RoutingSolution
from ..mip.milp import Milp


def terms_of(cover: Coverage) -> int:
    return 2 * cover.copies + 5 * len(cover.option_copy) + 4 * int(np.count_nonzero(cover.fetch))


def form_of(cover: Coverage, *, every_fetch: bool = False) -> StandardForm:
    """The variables are the copies, then the options, and then the fetches that cost something.

    A user's rows may gain by a needless fetch. `every_fetch` rules that out.
    """
    copies, options, fetched = cover.copies, len(cover.option_copy), np.flatnonzero((cover.fetch != 0) | every_fetch)
    cost = np.concatenate((-cover.linear_profit, -cover.option_value, cover.fetch[fetched]))
    integer = np.repeat([True, cover.limited, False], [copies, options, len(fetched)])
    form = StandardForm.of_unit_columns(cost, integer, -cover.base, sign=-1)
    form = replace(form, lower=np.where(np.arange(len(cost)) < copies, float(cover.pinned), 0.0))

    def picking(columns: Array) -> "scipy.sparse.csr_array":
        """A row for each of the columns, with a 1 there unless it is -1."""
        rows = np.flatnonzero(columns >= 0)
        return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns[rows])), shape=(len(columns), len(cost)))

    serve, fetch = copies + np.arange(options), copies + options + np.arange(len(fetched))
    by_demand = scipy.sparse.csr_array((np.ones(options), serve, cover.option_start), (cover.demands, len(cost)))
    form = form.with_matrix(by_demand, 1)
    form = form.with_matrix(picking(serve) - picking(cover.option_copy), 0)
    form = form.with_matrix(picking(fetched) - picking(cover.before[fetched]) - picking(fetch), 0)
    if every_fetch:
        form = form.with_matrix(picking(fetch) - picking(fetched), 0)
        form = form.with_matrix(picking(fetch) + picking(cover.before), 1)

    rows = []
    for cache, room in enumerate(cover.capacity.tolist()):
        first, stop = cover.copy_start[cache : cache + 2]
        rows.append(Row(range(first, stop), cover.size[first:stop].tolist(), room))
    for cache, room in enumerate(cover.fetch_limit.tolist()):
        first, stop = cover.copy_start[cache : cache + 2]
        new = first + np.flatnonzero(cover.new[first:stop])
        rows.append(Row(new.tolist(), cover.size[new].tolist(), room))
    loaded = np.flatnonzero(cover.option_load)
    order, start = grouped(cover.cache[cover.option_copy[loaded]], len(cover.capacity))
    for cache, limit in enumerate(cover.limit.tolist()):
        sent = loaded[order[start[cache] : start[cache + 1]]]
        rows.append(Row(serve[sent].tolist(), cover.option_load[sent].tolist(), limit))
    return form.with_rows(rows)


def served(cover: Coverage, stored: Floats) -> Floats:
    """The share of its demand that each option serves, where copies are stored by these shares."""
    total = np.append(0.0, np.cumsum(stored[cover.option_copy]))
    start = np.repeat(total[cover.option_start[:-1]], np.diff(cover.option_start))
    return np.minimum(total[1:] - start, 1) - np.minimum(total[:-1] - start, 1)


def placement_milp(instance: PlacementInstance, most_terms: int, cover: Coverage | None = None) -> Milp:
    cover = placement.coverage(instance) if cover is None else cover
    check_terms(terms_of(cover), most_terms)
    form = form_of(cover)
    return Milp(
        form,
        lambda x: placement.solution_of(instance, cover, x[: cover.copies] > 0.5),
        lambda solution: np.append(cover.stored_in(solution.contents), np.zeros(len(form.cost) - cover.copies)),
        lambda: (
            f"store[{k // instance.caches},{k % instance.caches},{f}]"
            for k, f in zip(cover.cache, cover.item, strict=True)
        ),
    )


def routing_milp(instance: RoutingInstance, most_terms: int, cover: Coverage | None = None) -> Milp:
    cover = routing.coverage(instance) if cover is None else cover
    check_terms(terms_of(cover), most_terms)

    def solution(x: Floats) -> RoutingSolution:
        stored, taken = np.split(x > 0.5, [cover.copies])
        return routing.solution_of(instance, cover, stored, np.flatnonzero(taken) if cover.limited else None)

    def point(solution: RoutingSolution) -> Floats:
        taken = np.zeros(len(cover.option_copy))
        if cover.limited:
            routes = solution.routes.take(np.repeat(cover.row, np.diff(cover.option_start)))
            copy = cover.option_copy
            taken += (routes.item == cover.item[copy]) & (routes.source == cover.cache[copy])
        return np.append(cover.stored_in(solution.placement), taken)

    return Milp(
        form_of(cover),
        solution,
        point,
        lambda: (f"store[{n},{f}]" for n, f in zip(cover.cache, cover.item, strict=True)),
    )
