"""A rule that is added to a plain model gets the optimum under that rule, or is refused."""

import numpy as np
import pyomo.environ as pyo
import pytest
from cachegap.formulations import (
    Budget,
    DeliveryInstance,
    Infeasible,
    InputError,
    PlacementInstance,
    RoutingInstance,
    build_model,
    gaps,
    score,
)
from cachegap.formulations.problems import PROBLEMS
from cachegap.solvers.exact import solve_model
from known import NAMES, known
from pyomo.gdp import Disjunction
from tiny import KINDS, brute_force


def solved(instance, model):
    budget = Budget(3600)
    objective = score(instance, solve_model(instance, model, budget)).objective
    assert budget.bound == pytest.approx(objective, rel=1e-6, abs=1e-12)
    return objective


def cells(demand, *, stations=2, size=(1, 1), capacity=1, **fields):
    """Each station has one user of its own."""
    slots = 1 + max(row[0] for row in demand)
    links = [[n, n, 1e7] for n in range(stations)]
    network = {"capacity": [capacity] * stations, "backhaul": [1e7] * stations, "links": links}
    return PlacementInstance(size=size, slots=slots, demand=demand, weights=[[1, 0, 0]] * slots, **network, **fields)


TWO_CELLS = cells([[0, 0, 0, 5], [0, 1, 1, 3]])


@pytest.mark.parametrize("name", NAMES)
def test_the_plain_model_has_the_known_optimum(name):
    instance = known(name)
    assert gaps.equal(PROBLEMS[instance.problem], instance.known["optimum"], solved(instance, build_model(instance)))


@pytest.mark.parametrize("problem", KINDS)
def test_the_plain_model_has_the_optimum_of_exhaustive_search(problem):
    for seed in range(200, 240):
        instance = KINDS[problem](np.random.default_rng(seed))
        assert gaps.equal(
            PROBLEMS[instance.problem].on(instance), brute_force(instance), solved(instance, build_model(instance))
        ), seed


def test_a_backup_that_serves_nobody():
    model = build_model(TWO_CELLS)
    model.backup = pyo.Constraint(model.COPIES, rule=lambda m, t, n, f: m.store[t, n, f] <= m.store[t, 1 - n, f])
    assert solved(TWO_CELLS, model) == 0.625


def test_a_budget_on_fetches_calls_for_prefetching():
    instance = cells([[1, 0, 0, 1], [1, 0, 1, 1]], stations=1, capacity=2)
    model = build_model(instance)
    model.budget = pyo.Constraint([0, 1], rule=lambda m, t: m.fetch[t, 0, 0] + m.fetch[t, 0, 1] <= 1)
    assert solved(instance, model) == 0.5


def test_a_limit_on_what_a_station_serves_cannot_be_met_by_turning_users_away():
    instance = cells([[0, 0, 0, 5], [0, 0, 1, 3]], stations=1, capacity=2)
    model = build_model(instance)
    model.few_hits = pyo.Constraint(expr=model.H[0] <= 0.5)
    assert solved(instance, model) == 0.375


def test_routing_with_a_backup_and_a_ban_on_the_cloud():
    network = {"server": [0], "rate": [1e7], "edge_rate": 1e7, "cloud_rate": 1e7, "neighbours": []}
    instance = RoutingInstance(
        size=[1, 1], capacity=[1, 1], demand=[[0, 0, 1]], offers=[[0, 0, 1, 0.1]], alpha=0.5, beta=0.5, **network
    )
    model = build_model(instance)
    model.backup = pyo.Constraint(model.ITEMS, rule=lambda m, f: m.store[0, f] == m.store[1, f])
    assert solved(instance, model) == 1
    model.store[0, 0].fix(0)
    model.offline = pyo.Constraint(expr=sum(model.cloud.values()) == 0)
    assert solved(instance, model) == pytest.approx(0.55)


def test_delivery_with_a_least_stay_and_with_one_receiver_a_packet():
    instance = DeliveryInstance(size=[1, 1], capacity=[1, 0], requests=[[0, 0, 0], [0, 1, 0], [1, 0, 1], [2, 0, 1]])
    model = build_model(instance)
    model.least_stay = pyo.Constraint(expr=model.hold[0, 0, 2] == 1)
    assert solved(instance, model) == 3
    model.alone = pyo.Constraint(model.PACKETS, rule=lambda m, p: sum(m.ride[:, p]) <= 1)
    assert solved(instance, model) == 4


def test_caching_nothing_is_never_reported_where_it_breaks_the_rule():
    instance, reported = known("placement-greedy-trap").replace(fetch_cost=5.0), []
    model = build_model(instance)
    model.must_store = pyo.Constraint(expr=model.store[0, 0, 1] >= 1)
    budget = Budget(3600, listener=lambda solution, bound: solution and reported.append(solution.placement))
    assert solve_model(instance, model, budget).placement == [[[1]]]
    assert reported == [[[[1]]]]
    assert budget.bound == pytest.approx(99 / 101 - 5)
    model.both = pyo.Constraint(expr=model.store[0, 0, 0] >= 1)
    with pytest.raises(Infeasible, match="no solution meets"):
        solve_model(instance, model, Budget(3600))


@pytest.mark.parametrize("unit", [1e-15, 1e-10, 0.1, 1, 1e9, 1e16])
@pytest.mark.parametrize("through_a_variable", [False, True])
def test_a_budget_in_any_unit(unit, through_a_variable):
    instance = cells([[0, 0, f, 1 + f] for f in range(4)], stations=1, size=[1] * 4, capacity=4)
    model = build_model(instance)
    spent = sum((1 + f) * unit * model.store[0, 0, f] for f in (0, 1)) + 4 * unit * model.store[0, 0, 2]
    if through_a_variable:
        model.spent = pyo.Var()
        model.spending, spent = pyo.Constraint(expr=model.spent >= spent), model.spent
    model.budget = pyo.Constraint(expr=spent <= float(f"{3 * unit:.1e}"))  # 0.1 + 0.2 is above 0.3 in floats.
    assert solved(instance, model) == pytest.approx(0.7)


def test_a_floor_that_is_missed_by_a_byte():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        size, floor = (rng.integers(1, 5, 8) * 10**11 - rng.integers(0, 2, 8)).tolist(), 7 * 10**11
        instance = cells([[0, 0, 0, 0]], stations=1, size=size, capacity=10**13, fetch_cost=1.0)
        model = build_model(instance)
        model.floor = pyo.Constraint(expr=sum(size[f] * model.store[0, 0, f] for f in range(8)) >= floor)
        totals = (sum(size[f] for f in range(8) if subset >> f & 1) for subset in range(256))
        least = min(total for total in totals if total >= floor)
        assert solved(instance, model) == pytest.approx(-least / 10**13, rel=1e-6)


def sos(m):
    m.rule = pyo.SOSConstraint(var=m.store, sos=1)


def logical(m):
    m.flag = pyo.BooleanVar()
    m.rule = pyo.LogicalConstraint(expr=~m.flag)


def disjunction(m):
    m.rule = Disjunction(expr=[[m.store[0, 0, 0] == 0], [m.store[0, 1, 1] == 0]])


def nonlinear(m):
    m.rule = pyo.Constraint(expr=m.store[0, 0, 0] * m.store[0, 1, 1] == 0)


def even(m):
    m.count = pyo.Var(domain=pyo.RangeSet(0, 4, 2))


def foreign(m):
    m.rule = pyo.Constraint(expr=m.store[0, 0, 0] <= build_model(TWO_CELLS).store[0, 0, 1])


def second_objective(m):
    m.rule = pyo.Objective(expr=m.M[0])


def not_a_number(m):
    m.rule = pyo.Constraint(expr=float("nan") * m.store[0, 0, 0] <= 1)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (sos, "rule is of the type SOSConstraint"),
        (logical, "flag is of the type BooleanVar"),
        (disjunction, "is of the type Disjunct"),
        (nonlinear, "rule is not linear"),
        (even, "the domain of count has gaps"),
        (foreign, "rule uses a variable that is not part of the model"),
        (second_objective, "2 active objectives"),
        (not_a_number, "rule holds a number that is not finite"),
    ],
)
def test_what_is_not_handled_is_refused(add, message):
    add(model := build_model(TWO_CELLS))
    with pytest.raises(InputError, match=message):
        solve_model(TWO_CELLS, model, Budget(3600))
