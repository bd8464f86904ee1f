import numpy as np
import pytest
from cachegap.formulations import DELIVERY, Budget, DeliveryInstance, gaps, load, score
from cachegap.formulations.files import fingerprint
from cachegap.formulations.placement.episode import play
from cachegap.formulations.problems import PROBLEMS
from cachegap.heuristics.coverage.baselines import Popular
from cachegap.heuristics.local_search import greedy, local_search
from cachegap.heuristics.traces.belady import belady
from cachegap.solvers.auto import auto
from cachegap.solvers.coverage.placement_yardsticks import best_fixed
from cachegap.solvers.coverage.rolling import Rolling
from cachegap.solvers.exact import exact
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from cachegap.solvers.traces.params import CacheParams, GiantParams, TraceParams
from known import known, run, tuned


@pytest.mark.parametrize("name", ["placement-small", "routing-small", "delivery-small"])
def test_a_run_that_ends_before_its_limit_repeats(name):
    first, second = (auto(load(name), Budget(limit), np.random.default_rng(3)) for limit in (1000, 5000))
    assert fingerprint(first) == fingerprint(second)


def test_it_is_not_behind_a_heuristic_that_its_own_rounds_cannot_match(monkeypatch):
    monkeypatch.setattr("cachegap.solvers.coverage.relaxation.CoverageRelaxation.finish", lambda self: None)
    monkeypatch.setattr("cachegap.solvers.coverage.relaxation.CoverageRelaxation.polish", lambda self, effort: None)
    instance = load("placement-medium", settings={"users": 40, "items": 60, "stations": 5, "slots": 4, "fetch_cost": 1})
    best = max(run(solver, instance)[0] for solver in (greedy, local_search, best_fixed))
    assert run(lagrange, instance)[0] < best <= run(auto, instance)[0]


def test_it_stops_at_the_target_gap():
    instance = load("delivery-medium", settings={"slots": 80})
    objective, bound = run(auto, instance, Budget(3600, target_gap=0.25))
    assert 0 < gaps.gap(PROBLEMS["delivery"], bound, objective) <= 0.25
    assert objective < run(belady, instance)[0]


@pytest.mark.parametrize("name", ["placement-01", "routing-01", "delivery-03"])
def test_an_instance_too_large_to_relax_still_gets_a_bracket(name, monkeypatch):
    monkeypatch.setattr("cachegap.formulations.coverage.MOST_OPTIONS", -1)
    monkeypatch.setattr("cachegap.formulations.delivery.sharing.MOST_PAIRS", 0)
    instance = known(name)
    objective, bound = run(auto, instance)
    assert gaps.better(PROBLEMS[instance.problem], objective, instance.known["empty"])
    assert gaps.better(PROBLEMS[instance.problem], bound, instance.known["optimum"])


def test_the_linear_relaxation_is_rounded_up():
    assert run(lp, known("delivery-sized"))[1] == 7


@pytest.mark.parametrize("name", ["placement-small", "routing-small", "delivery-small"])
def test_prices_come_near_the_linear_relaxation(name):
    instance = load(name)
    linear, priced = run(lp, instance)[1], run(lagrange, instance)[1]
    assert (
        gaps.better(PROBLEMS[instance.problem], linear, priced)
        or gaps.gap(PROBLEMS[instance.problem], linear, priced) < 0.03
    )


@pytest.mark.parametrize("cost", ["packets", "bytes"])
def test_solving_only_the_large_items_keeps_the_bound_valid(cost):
    problem = tuned(DELIVERY, traces=TraceParams(cache=CacheParams(most_exact=30), giants=GiantParams(patience=0)))
    tightened = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        instance = DeliveryInstance(
            size=[*rng.integers(550, 700, 3).tolist(), *rng.integers(1, 15, 6).tolist()],
            capacity=[1000],
            requests=[[slot, 0, rng.integers(9)] for slot in range(60)],
            cost=cost,
            warmup=5,
        )
        objective, bound = run(auto, instance, problem=problem)
        assert bound <= run(exact, instance)[0] <= objective
        tightened += bound > run(lagrange, instance, problem=problem)[1]
    assert tightened


def rolled(instance, **options):
    return play(instance, Rolling(**options), Budget(3600), np.random.default_rng(0))


def test_rolling_is_optimal_with_a_true_forecast_and_free_fetches():
    instance = load("placement-small").replace(forecast=None, fetch_cost=0.0)
    objective = score(instance, rolled(instance)).objective
    assert objective == pytest.approx(run(exact, instance)[0])
    assert objective > score(instance, play(instance, Popular(), Budget(1), np.random.default_rng(0))).objective


def test_rolling_smooths_a_noisy_forecast_and_leaves_a_true_one_alone():
    noisy = load("placement-small", settings={"slots": 15, "radio.max_links": 1, "forecast_noise": 1.5, "drift": 0})
    assert score(noisy, rolled(noisy)).objective > 1.1 * score(noisy, rolled(noisy, smoothing=0)).objective
    true = noisy.replace(forecast=noisy.demand)
    assert rolled(true).placement == rolled(true, smoothing=0).placement


def test_rolling_goes_by_the_past_where_a_slot_has_no_forecast_or_no_demand():
    single = known("placement-greedy-trap")
    demand = [[slot, *row[1:]] for slot in (0, 1, 3) for row in single.demand.rows()]
    instance = single.replace(slots=4, demand=demand, forecast=[], weights=[[1, 0, 0]] * 4)
    assert rolled(instance).placement[3] == rolled(single).placement[0] != rolled(instance, smoothing=0).placement[3]


def test_rolling_finds_hidden_weights_and_follows_a_switch():
    weights = [[0.1, 0.8, 0.1]] * 6 + [[0.9, 0.0, 0.3]] * 6
    shown = load("placement-small", settings={"slots": 12}).replace(forecast=None, fetch_cost=0.0, weights=weights)
    informed, learnt = rolled(shown).placement, rolled(shown.replace(hidden_weights=True)).placement
    assert informed[4:6] == learnt[4:6]
    assert informed[6] != learnt[6]
    assert informed[10:] == learnt[10:]


def test_rolling_with_a_horizon_pays_for_fetches_that_one_slot_does_not_repay():
    single = known("placement-greedy-trap")
    demand = [[slot, *row[1:]] for slot in range(4) for row in single.demand.rows()]
    instance = single.replace(slots=4, demand=demand, weights=[[1, 0, 0]] * 4, fetch_cost=2.0)
    assert rolled(instance).placement == [[[]]] * 4
    assert rolled(instance, horizon=4).placement == [[[1]]] * 4
