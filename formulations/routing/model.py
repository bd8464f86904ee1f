"""Routing as a Pyomo model."""

import numpy as np
import pyomo.environ as pyo

from ..modelling import MOST_TERMS, by_key, check_terms, coverage_terms, is_set, option_demands, set_values
from .coverage import coverage, solution_of
from .instance import RoutingInstance
from .routes import route
from .solution import RoutingSolution


def build_model(instance: RoutingInstance, most_terms: int = MOST_TERMS) -> pyo.ConcreteModel:
    """`store[n, f]`: server n holds item f. It exists for the `COPIES` that could gain, and only for pinned ones.

    `serve[d, n, f]` is 1 if that copy serves demand d; a demand that takes none goes to the cloud. With `peer_limit`,
    d is the row of `demand`. Without it, equal demands are merged, one with a single option counts in that copy's
    value, and the routes follow from `store` alone.
    """
    problem = coverage(instance)
    check_terms(coverage_terms(problem), most_terms)
    size, capacity = instance.size.tolist(), instance.capacity.tolist()
    copies = list(zip(problem.cache.tolist(), problem.item.tolist(), strict=True))
    demands = problem.row[option_demands(problem)].tolist() if problem.limited else option_demands(problem)
    options = [(d, *copies[c]) for d, c in zip(demands, problem.option_copy.tolist(), strict=True)]
    items_at = by_key(copies)
    options_of = by_key((option[0], option) for option in options)
    # What a demand gains over the cloud: w · (alpha · q + beta · satisfaction) / Σ w, less the same from the cloud.
    copy_value = dict(zip(copies, problem.own.tolist(), strict=True))
    option_value = dict(zip(options, problem.option_value.tolist(), strict=True))
    loads = zip(options, problem.option_load.tolist(), strict=problem.limited)
    sent_by = by_key((option[1], (load, option)) for option, load in loads if load)

    model = pyo.ConcreteModel("routing")
    model.coverage = problem
    model.COPIES = pyo.Set(initialize=copies, dimen=2)
    model.OPTIONS = pyo.Set(initialize=options, dimen=3)
    model.store = pyo.Var(model.COPIES, domain=pyo.Binary)
    model.serve = pyo.Var(model.OPTIONS, domain=pyo.Binary if problem.limited else pyo.UnitInterval)
    if instance.pinned is not None:
        model.store.setlb(1)

    # Σ_f size[f] · store[n, f] ≤ capacity[n]
    model.capacity = pyo.Constraint(
        list(items_at), rule=lambda m, n: sum(size[f] * m.store[n, f] for f in items_at[n]) <= capacity[n]
    )
    # Σ_n,f serve[d, n, f] ≤ 1
    model.served_once = pyo.Constraint(
        list(options_of), rule=lambda m, d: sum(m.serve[option] for option in options_of[d]) <= 1
    )
    # serve[d, n, f] ≤ store[n, f]
    model.served_from_a_copy = pyo.Constraint(model.OPTIONS, rule=lambda m, d, n, f: m.serve[d, n, f] <= m.store[n, f])
    # Σ over other servers' users of w[d] · size[f] · serve[d, n, f] ≤ peer_limit[n]
    model.peer_limit = pyo.Constraint(
        list(sent_by),
        rule=lambda m, n: sum(load * m.serve[option] for load, option in sent_by[n]) <= float(problem.limit[n]),
    )
    # Σ w · (alpha · q + beta · satisfaction) / Σ w
    model.objective = pyo.Objective(
        expr=problem.base
        + sum(value * model.store[copy] for copy, value in copy_value.items())
        + sum(value * model.serve[option] for option, value in option_value.items()),
        sense=pyo.maximize,
    )
    return model


def extract_solution(instance: RoutingInstance, model: pyo.ConcreteModel) -> RoutingSolution:
    problem, stored = model.coverage, is_set(model.store)
    if problem.limited:
        return solution_of(instance, problem, stored, np.flatnonzero(is_set(model.serve)))
    return route(instance, problem.contents(stored), offers=True)


def start_from(instance: RoutingInstance, model: pyo.ConcreteModel, solution: RoutingSolution) -> None:
    """Give every 0/1 variable its value in `solution`."""
    set_values(model.store, model.coverage.stored_in(solution.placement))
    if model.coverage.limited:
        routes = solution.routes.rows()
        set_values(model.serve, (routes[row] == [item, server] for row, server, item in model.OPTIONS))
