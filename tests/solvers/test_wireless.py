"""Serving as a decision and stations that sleep, against exhaustive search from the definitions in the manual."""

from collections import defaultdict
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from cachegap.formulations import PLACEMENT, Budget, Infeasible, PlacementInstance, PlacementSolution, load, score
from cachegap.formulations.milp import assignment
from cachegap.formulations.milp.linearize import Linearized
from cachegap.heuristics.local_search import greedy
from cachegap.solvers.auto import auto
from cachegap.solvers.exact import exact
from cachegap.solvers.export import write_model
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from exhaustive import assert_solved, example, fetched, placements, stored, tiny_placements
from highspy import Highs
from known import ticking

LIMITED, SLEEPING = example("bandwidth")["limited"], example("sleeping")["sleeping"]
# Two users ask for one item, and both are nearer to station 0. A miss takes 2e-7 s a bit.
CROWDED = PlacementInstance(
    size=[10],
    capacity=[10, 10],
    backhaul=[1e7, 1e7],
    links=[[u, n, rate] for u in range(2) for n, rate in enumerate([1e7, 8e6])],
    demand=[[0, 0, 0, 1], [0, 1, 0, 1]],
    weights=[[1, 0, 0]],
)
TEN_STATIONS = load(
    "placement-medium", settings={"stations": 10, "macros": 1, "users": 60, "items": 200, "capacity": "10%"}
)
SHARED = [one for one in tiny_placements(40, 150) if one.caches > 1 and len(placements(one)) > 10]
TINY = [one for one in SHARED if one.slots > 1 and one.fetch_cost][:4] + [one for one in SHARED if one.slots == 1][:4]


def demands_of(instance):
    """The objective if all miss and nothing is stored; and each demand's bytes, and its gain at each usable station."""
    held, found, empty = {(t, u, f): h for t, u, f, h in instance.held.rows()}, {}, 0.0
    links = [sorted((-rate, n) for user, n, rate in instance.links.rows() if user == u) for u in range(instance.users)]
    miss = [-1 / own[0][0] + instance.backhaul_factor / instance.backhaul[own[0][1]] for own in links]
    for t, (hit, _, delay) in enumerate(instance.weights.rows()):
        rows = [(u, f, p, int(instance.size[f])) for slot, u, f, p in instance.demand.rows() if slot == t]
        requests, seconds = sum(p for _, _, p, _ in rows), sum(p * size * miss[u] for u, _, p, size in rows)
        for u, f, p, size in rows:
            h = held.get((t, u, f), 0)
            empty += delay * p * h * size * miss[u] / seconds / instance.slots
            gains = {
                n: p * (1 - h) * (hit / requests + delay * size * (miss[u] + 1 / rate) / seconds) / instance.slots
                for rate, n in links[u]
                if -1 / rate <= miss[u] * (1 + 1e-9)
            }
            found[t, u, f] = p * (1 - h) * size, gains
    return empty, found


def without_hits(instance, solution):
    """The objective if every demand misses. Redundancy and refill do not depend on the serving."""
    redundancy = instance.replace(weights=[[0, w, 0] for _, w, _ in instance.weights.rows()])
    return demands_of(instance)[0] + score(redundancy, solution).objective


def within_bandwidth(instance, percent):
    """Tries every serving of each slot."""
    demands, known = demands_of(instance)[1], {}

    def best_of_slot(t, contents):
        own = [(f, *demand) for (slot, _, f), demand in demands.items() if slot == t]
        limit = sum(amount for _, amount, _ in own) * percent / 100 / instance.caches * (1 + 1e-13)
        best = {(0,) * instance.caches: 0.0}
        for f, amount, gains in own:
            for sent, n in product(before := dict(best), gains):
                if f in contents[n] and sent[n] + amount <= limit:
                    after = (*sent[:n], sent[n] + amount, *sent[n + 1 :])
                    best[after] = max(best.get(after, 0), before[sent] + gains[n])
        return max(best.values())

    def value(solution):
        slots = [(t, tuple(map(tuple, contents))) for t, contents in enumerate(solution.placement)]
        known.update({slot: best_of_slot(*slot) for slot in slots if slot not in known})
        return without_hits(instance, solution) + sum(known[slot] for slot in slots)

    return value


def assert_stops_safely(problem, instance, value):
    optimum = max(found for found in map(value, placements(instance)) if found is not None)
    posed, slack = problem.on(instance), 1e-6 * abs(optimum) + 1e-12
    for solver, ticks in ((lagrange, 3), (lagrange, 20), (lagrange, 90), (auto, 12), (exact, 3)):
        solution = solver(instance, budget := ticking(ticks), np.random.default_rng(0), problem=posed)
        assert budget.bound is None or budget.bound >= optimum - slack
        assert solution is None or posed.scored(instance, solution).objective == pytest.approx(value(solution))


def test_what_a_station_cannot_send_goes_to_another_or_misses():
    problem = LIMITED.with_options(percent=100)
    both = score(CROWDED, PlacementSolution([[[0], [0]]]), problem)
    assert both.objective == both.metrics["hit_ratio"] == 1
    assert both.metrics["delay_efficiency"] == pytest.approx((0.5 + 0.375) / 2)
    assert both.metrics["mean_delay"] == pytest.approx((80 / 1e7 + 80 / 8e6) / 2)
    assert both.metrics["serving_gap"] == 0
    assert score(CROWDED, PlacementSolution([[[0], []]]), problem).metrics["hit_ratio"] == 0.5


def test_the_fastest_stations_serve_unless_another_serving_is_better():
    instance = load("placement-small", settings={"weights": [1, 0, 0]})
    solution = greedy(instance, Budget(3600), np.random.default_rng(0))
    for problem in (LIMITED.with_options(percent=300), example("fairness")["fair"]):
        assert score(instance, solution, problem).metrics == score(instance, solution).metrics | {"serving_gap": 0}


def test_a_limit_on_the_hit_ratio_is_met_by_turning_users_away():
    problem = PLACEMENT.variant("few", lambda _, m: setattr(m, "few", pyo.Constraint(expr=m.H[0] <= 0.6)))
    assert score(CROWDED, PlacementSolution([[[0], [0]]]), problem).objective == 0.5


def test_a_rule_can_ask_for_the_fastest_stations():
    def by_the_fastest(instance, model):
        model.fastest = pyo.Constraint(model.OPTIONS, rule=lambda m, *option: m.served_by_the_fastest[option].expr)

    problem, budget = LIMITED.variant("forced", by_the_fastest).with_options(percent=100), Budget(3600)
    assert exact(CROWDED, budget, np.random.default_rng(0), problem=problem).placement == [[[], []]]
    assert budget.bound == pytest.approx(0)


def test_a_placement_that_no_serving_suits_is_infeasible():
    def all_served(_, m):
        m.all_served = pyo.Constraint(expr=m.H[0] >= 1)

    def by_the_slower(_, m):
        m.serve[1, 0, 1, 0].fix(1)

    one, both = PlacementSolution([[[0], []]]), PlacementSolution([[[0], [0]]])
    for rule, message in ((all_served, r"bandwidth\[0,0\] by 10, where"), (by_the_slower, r"serve\[1,0,1,0\] = 0")):
        problem = LIMITED.variant("mine", rule).with_options(percent=100)
        assert score(CROWDED, both, problem).objective == 1
        with pytest.raises(Infeasible, match=message):
            score(CROWDED, one, problem)
    licensed = LIMITED.variant("mine", example("licence_limit")["licence"]).with_options(percent=100, copies=1)
    with pytest.raises(Infeasible, match=r"licence\[0,0\] by 1$"):
        score(CROWDED, both, licensed)


def test_the_exported_model_and_the_whole_model_let_a_station_overflow(tmp_path):
    problem, highs = LIMITED.with_options(percent=100), Highs()
    write_model(CROWDED, tmp_path / "model.lp", problem)
    highs.silent()
    highs.readModel(str(tmp_path / "model.lp"))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(1)
    model = problem.build_model(CROWDED)
    PLACEMENT.start_from(CROWDED, model, PlacementSolution([[[0], [0]]]))
    model.serve[1, 0, 0, 0].value, model.serve[1, 0, 1, 0].value = 0, 1
    linear = Linearized(model)
    assert not len(linear.form.broken_rows(linear.point()))


@pytest.mark.parametrize("seed", range(len(TINY)))
def test_bandwidth_limits(seed):
    instance, percent = TINY[seed], (40, 70)[seed % 2]
    instance = instance.replace(demand=instance.demand.rows()[::-1])  # In any order.
    problem, value = LIMITED.with_options(percent=percent), within_bandwidth(instance, percent)
    assert assert_solved(problem, instance, placements(instance), value)
    assert_stops_safely(problem, instance, value)


@pytest.mark.parametrize("seed", range(len(TINY)))
def test_random_rows_and_costs_on_the_serving(seed):
    """They have either sign, fall on copies and fetches too, and one passes through a variable of the rule's own."""
    instance, rng = TINY[seed], np.random.default_rng(seed)
    demands, limits, price = demands_of(instance)[1], rng.integers(0, 5, 2).tolist(), 0.02 * instance.weights.hit.max()
    entries = defaultdict(lambda: rng.integers(-2, 4, 3) * (rng.random(3) < 0.4))

    def rule(_, m):
        terms = [(entries[name, at], x) for name in ("store", "fetch", "serve") for at, x in getattr(m, name).items()]
        terms[0][0][:] = 1
        sums = [sum(int(entry[row]) * x for entry, x in terms if entry[row]) for row in range(3)]
        m.spent = pyo.Var(bounds=(None, limits[0]))
        m.spending = pyo.Constraint(expr=m.spent == sums[0])
        m.floor = pyo.Constraint(expr=sums[1] >= limits[1] - 2)
        return price * sums[2]

    def value(solution):
        copies = stored(solution)
        ones = [("store", at) for at in copies] + [("fetch", at) for at in fetched(instance, solution)]
        *start, charged = sum((entries[one] for one in ones), np.zeros(3, int)).tolist()
        best = {tuple(start): without_hits(instance, solution) - price * charged}
        for (t, u, f), (_, gains) in demands.items():
            for (first, second), n in product(before := dict(best), [n for n in gains if (t, n, f) in copies]):
                a, b, charged = entries["serve", (u, t, n, f)].tolist()
                reached = before[first, second] + gains[n] - price * charged
                best[first + a, second + b] = max(best.get((first + a, second + b), -np.inf), reached)
        return max((found for (a, b), found in best.items() if a <= limits[0] and b >= limits[1] - 2), default=None)

    problem = PLACEMENT.variant("random", rule).on(instance)
    if assert_solved(problem, instance, placements(instance), value):
        assert_stops_safely(problem, instance, value)


@pytest.mark.parametrize("core", [1, 500])
def test_a_serving_that_is_rounded_says_how_much_it_may_lack(monkeypatch, core):
    monkeypatch.setattr(assignment, "EXACT_OPTIONS", 0)
    monkeypatch.setattr(assignment, "CORE", core)
    lacking = 0
    for seed in range(5):
        instance = load("placement-small", seed=seed, settings={"items": 6, "users": 5, "slots": 2, "capacity": "50%"})
        solution = greedy(instance, Budget(3600), np.random.default_rng(0))
        best, scored = (
            within_bandwidth(instance, 30)(solution),
            score(instance, solution, LIMITED.with_options(percent=30)),
        )
        assert scored.objective - 1e-9 <= best <= scored.objective + scored.metrics["serving_gap"] + 1e-9
        lacking += scored.objective < best - 1e-7
    assert bool(lacking) == (core == 1)


def test_a_large_serving_keeps_its_limit_to_the_byte():
    def rule(instance, m):
        m.limit = pyo.Constraint(expr=sum(sizes[f] * m.serve[0, 0, 0, f] for f in m.ITEMS) <= 20 * 10**11 + 189)

    sizes = [10**11 + f for f in range(40)]  # The 20 smallest take one byte too many.
    instance = PlacementInstance(
        size=sizes,
        capacity=[sum(sizes)],
        backhaul=[1e7],
        links=[[0, 0, 1e7]],
        demand=[[0, 0, f, 1] for f in range(40)],
        weights=[[1, 0, 0]],
    )
    everything = PlacementSolution([[list(range(40))]])
    assert score(instance, everything, PLACEMENT.variant("mine", rule)).objective == 19 / 40


def lit(solution):
    """The stations that store something, in each slot."""
    return {(t, n) for t, n, _ in stored(solution)}


def in_all_slots(instance, m, *, price):
    """A row for each copy, and a variable that is 1 for off."""
    m.off = pyo.Var(m.STATIONS, domain=pyo.Binary)
    m.empty = pyo.Constraint(m.COPIES, rule=lambda m, t, n, f: m.store[t, n, f] + m.off[n] <= 1)
    return price * sum(1 - off for off in m.off.values())


def through_a_sum(instance, m, *, price):
    m.off, m.copies = pyo.Var(m.SLOTS, m.STATIONS, domain=pyo.Binary), pyo.Var(m.SLOTS, m.STATIONS)
    m.counted = pyo.Constraint(m.SLOTS, m.STATIONS, rule=lambda m, t, n: m.copies[t, n] == sum(m.store[t, n, :]))
    m.empty = pyo.Constraint(m.SLOTS, m.STATIONS, rule=lambda m, t, n: m.copies[t, n] <= 1e9 * (1 - m.off[t, n]))
    return price * sum(1 - off for off in m.off.values())


def one_or_the_others(instance, m, *, price):
    m.first = pyo.Var(m.SLOTS, domain=pyo.Binary)
    m.empty = pyo.Constraint(
        m.COPIES, rule=lambda m, t, n, f: m.store[t, n, f] <= (1 - m.first[t] if n else m.first[t])
    )
    return price * sum(m.first.values())


def one_copy_while_off(instance, m, *, price):
    """So `on` is no switch."""
    m.on = pyo.Var(m.SLOTS, m.STATIONS, domain=pyo.Binary)
    m.few = pyo.Constraint(m.SLOTS, m.STATIONS, rule=lambda m, t, n: sum(m.store[t, n, :]) <= 1 + 9 * m.on[t, n])
    return price * sum(m.on.values())


def one_at_a_time(instance, m):
    m.one = pyo.Constraint(m.SLOTS, rule=lambda m, t: sum(m.on[t, :]) <= 1)


def share_lit(instance, solution):
    return len(lit(solution)) / instance.slots / instance.caches


def is_one_lit(solution):
    return len(lit(solution)) == len({t for t, _ in lit(solution)})


def first_alone(_, solution):
    first, others = ({t for t, n in lit(solution) if (n > 0) == side} for side in (False, True))
    return None if first & others else len(first)


# Each rule, with how many times a solution pays its price, or None if it breaks the rule.
SWITCHED = {
    "sleeping": (SLEEPING, share_lit),
    "in all slots": (PLACEMENT.variant("mine", in_all_slots), lambda _, one: len({n for _, n in lit(one)})),
    "through a sum": (PLACEMENT.variant("mine", through_a_sum), lambda _, one: len(lit(one))),
    "one or the others": (PLACEMENT.variant("mine", one_or_the_others), first_alone),
    "one at a time": (
        SLEEPING.variant("mine", one_at_a_time),
        lambda instance, one: share_lit(instance, one) if is_one_lit(one) else None,
    ),
    "no switch": (
        PLACEMENT.variant("mine", one_copy_while_off),
        lambda _, one: sum(len(items) > 1 for slot in one.placement for items in slot),
    ),
}


@pytest.mark.parametrize("name", SWITCHED)
def test_stations_that_may_sleep(name):
    rule, paid = SWITCHED[name]
    for instance in TINY[::2]:
        price = 0.1 * float(np.mean(instance.weights.hit + instance.weights.delay))

        def value(solution, instance=instance, price=price):
            times = paid(instance, solution)
            return None if times is None else score(instance, solution).objective - price * times

        problem = rule.with_options(price=price).on(instance)
        assert assert_solved(problem, instance, placements(instance), value, (auto,))
        assert_stops_safely(problem, instance, value)


def test_sleeping_stations_under_bandwidth_limits():
    both = SLEEPING.variant("both", example("bandwidth")["bandwidth"])
    for instance in TINY[1::2]:
        price, served = 0.2 * float(instance.weights.hit.mean()), within_bandwidth(instance, 70)

        def value(solution, instance=instance, price=price, served=served):
            return served(solution) - price * share_lit(instance, solution)

        problem = both.with_options(price=price, percent=70).on(instance)
        assert assert_solved(problem, instance, placements(instance), value, (auto,))
        assert_stops_safely(problem, instance, value)


def test_a_station_is_not_paid_for_by_the_byte():
    """It is in the LP, where a station that is a tenth full is a tenth on."""
    relaxed = Budget(3600)
    lp(TEN_STATIONS, relaxed, np.random.default_rng(0), problem=SLEEPING.with_options(price=0.4))
    for name, price in (("sleeping", 0.4), ("in all slots", 0.04), ("through a sum", 0.04)):  # The same problem.
        problem, budget = SWITCHED[name][0].with_options(price=price).on(TEN_STATIONS), ticking(160)
        solution = lagrange(TEN_STATIONS, budget, np.random.default_rng(0), problem=problem)
        assert 0 < len(lit(solution)) < TEN_STATIONS.caches
        assert 0.98 * budget.bound < problem.scored(TEN_STATIONS, solution).objective < budget.bound
        assert budget.bound < 0.97 * relaxed.bound


def test_a_serving_that_is_searched_is_certified_and_repeats():
    problem, budget = LIMITED.with_options(percent=30), ticking(70)
    posed = problem.on(TEN_STATIONS)
    solution = lagrange(TEN_STATIONS, budget, np.random.default_rng(0), problem=posed)
    found, scored = posed.scored(TEN_STATIONS, solution), score(TEN_STATIONS, solution, problem)
    assert 0.98 * budget.bound < scored.objective < 0.99 * score(TEN_STATIONS, solution).objective
    assert scored == found and scored.metrics["serving_gap"] > 0
