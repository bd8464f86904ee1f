"""Placement as a Pyomo model."""

import pyomo.environ as pyo

from ..modelling import MOST_TERMS, by_key, check_terms, coverage_terms, is_set, option_demands, set_values
from .coverage import coverage
from .instance import PlacementInstance
from .solution import PlacementSolution


def build_model(instance: PlacementInstance, most_terms: int = MOST_TERMS) -> pyo.ConcreteModel:
    """`store[t, n, f]` is the decision: station n holds item f in slot t. It exists for the `COPIES` that could gain.

    `serve[d, t, n, f]` is 1 if that copy serves demand d, and `fetch[t, n, f]` if the copy is new in its slot.
    Equal demands are merged. One that a single station can serve needs no variable: it counts in that copy's value.
    """
    problem = coverage(instance)
    check_terms(coverage_terms(problem), most_terms)
    size, capacity = instance.size.tolist(), instance.capacity.tolist()
    copies = [
        (*divmod(k, instance.caches), f) for k, f in zip(problem.cache.tolist(), problem.item.tolist(), strict=True)
    ]
    options = [(d, *copies[c]) for d, c in zip(option_demands(problem), problem.option_copy.tolist(), strict=True)]
    items_at = by_key(((t, n), f) for t, n, f in copies)
    options_of = by_key((option[0], option) for option in options)
    # Direct hits and delay saved, less redundancy; the same for a served demand; κ times the share of all capacity.
    copy_value = dict(zip(copies, problem.own.tolist(), strict=True))
    option_value = dict(zip(options, problem.option_value.tolist(), strict=True))
    fetch_cost = {copy: cost for copy, cost in zip(copies, problem.fetch.tolist(), strict=True) if cost}

    model = pyo.ConcreteModel("placement")
    model.coverage = problem
    model.COPIES = pyo.Set(initialize=copies, dimen=3)
    model.OPTIONS = pyo.Set(initialize=options, dimen=4)
    model.FETCHES = pyo.Set(initialize=list(fetch_cost), dimen=3)
    model.store = pyo.Var(model.COPIES, domain=pyo.Binary)
    model.serve = pyo.Var(model.OPTIONS, domain=pyo.UnitInterval)
    model.fetch = pyo.Var(model.FETCHES, domain=pyo.UnitInterval)

    # Σ_f size[f] · store[t, n, f] ≤ capacity[n]
    model.capacity = pyo.Constraint(
        list(items_at), rule=lambda m, t, n: sum(size[f] * m.store[t, n, f] for f in items_at[t, n]) <= capacity[n]
    )
    # Σ_n serve[d, t, n, f] ≤ 1
    model.served_once = pyo.Constraint(
        list(options_of), rule=lambda m, d: sum(m.serve[option] for option in options_of[d]) <= 1
    )
    # serve[d, t, n, f] ≤ store[t, n, f]
    model.served_from_a_copy = pyo.Constraint(
        model.OPTIONS, rule=lambda m, d, t, n, f: m.serve[d, t, n, f] <= m.store[t, n, f]
    )
    # store[t, n, f] ≤ store[t − 1, n, f] + fetch[t, n, f]
    model.refill = pyo.Constraint(
        model.FETCHES,
        rule=lambda m, t, n, f: (
            m.store[t, n, f] <= (m.store[t - 1, n, f] if (t - 1, n, f) in copy_value else 0) + m.fetch[t, n, f]
        ),
    )
    # The mean over slots of w_hit · H − w_redundancy · R + w_delay · E − κ · M
    model.objective = pyo.Objective(
        expr=problem.base
        + sum(value * model.store[copy] for copy, value in copy_value.items())
        + sum(value * model.serve[option] for option, value in option_value.items())
        + sum(-cost * model.fetch[copy] for copy, cost in fetch_cost.items()),
        sense=pyo.maximize,
    )
    return model


def extract_solution(instance: PlacementInstance, model: pyo.ConcreteModel) -> PlacementSolution:
    return PlacementSolution.from_contents(instance.slots, model.coverage.contents(is_set(model.store)))


def start_from(instance: PlacementInstance, model: pyo.ConcreteModel, solution: PlacementSolution) -> None:
    """Give every 0/1 variable its value in `solution`."""
    set_values(model.store, model.coverage.stored_in(solution.contents))
