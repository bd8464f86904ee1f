import numpy as np
import pytest
from cachegap.formulations import Budget, load, score
from cachegap.formulations.data.arrays import grouped
from cachegap.formulations.placement.coverage import coverage as placement_coverage
from cachegap.formulations.routing.coverage import coverage as routing_coverage
from cachegap.heuristics import packets
from cachegap.heuristics.coverage.baselines import popular, similarity
from cachegap.heuristics.coverage.state import flip, reset, state_of
from cachegap.heuristics.incumbent import Incumbent
from cachegap.heuristics.knapsack import knapsack
from cachegap.heuristics.local_search import greedy, local_search
from cachegap.heuristics.packets import grouping_for, optimal, staged, with_packets
from cachegap.heuristics.traces import loads
from cachegap.heuristics.traces.admission import admit
from cachegap.heuristics.traces.intervals import Intervals
from cachegap.heuristics.traces.search import SeparateSearch
from cachegap.solvers.exact import exact
from known import known, run
from tiny import KINDS, brute_force, fitting, partition_cost, random_placement, random_routing, sizes_and_capacities


def test_the_knapsack_is_exact_and_its_bound_survives_giving_up():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        items = int(rng.integers(1, 10))
        size, (capacity,) = sizes_and_capacities(rng, items, 1)
        size = np.array(size)
        profit = rng.choice([rng.normal(1, 1, items), size / size.max(), rng.integers(0, 4, items)])
        best = max(profit[list(subset)].sum() for subset in fitting(size, capacity))
        chosen, bound = knapsack(profit, size, capacity, 10_000)
        assert size[chosen].sum() <= capacity
        assert (profit[chosen].sum(), bound) == pytest.approx((best, best), abs=1e-12)
        chosen, bound = knapsack(profit, size, capacity, int(rng.integers(1, 6)))
        assert size[chosen].sum() <= capacity
        assert bound >= best - 1e-12


def test_optimal_packets_are_the_cheapest_partition():
    rng = np.random.default_rng(0)
    for _ in range(300):
        item = rng.integers(0, 8, rng.integers(1, 9))
        cost, holds = rng.integers(1, 5, 8)[item], (rng.random((len(item), 8)) < 0.75)[:, item]
        together = (holds & holds.T) | (item[:, None] == item)
        least = partition_cost(cost, lambda a, b, together=together: together[a, b])
        for grouper in (optimal, staged):
            label = grouper(item, cost, together)
            assert together[label[:, None] == label].all()
            total = sum(cost[label == packet].max() for packet in set(label))
            assert total == least if grouper is optimal else total >= least


def test_greedy_packets_are_legal_and_beat_first_fit_in_a_busy_slot():
    rng = np.random.default_rng(0)
    for dearest in (1, 1000):
        item = rng.integers(0, 100, 120)
        cost, holds = rng.integers(1, dearest + 1, 100)[item], (rng.random((len(item), 100)) < 0.6)[:, item]
        together = (holds & holds.T) | (item[:, None] == item)
        first_fit = []
        for a in np.argsort(-cost, kind="stable"):
            if not (packet := next((one for one in first_fit if together[a, one].all()), [])):
                first_fit.append(packet)
            packet.append(a)
        label = packets.greedy(item, cost, together)
        assert together[label[:, None] == label].all()
        assert sum(cost[label == one].max() for one in set(label)) < 0.97 * sum(cost[one[0]] for one in first_fit)


def test_the_grouping_goes_by_the_requests_in_busy_slots():
    def chosen(users, slots, **settings):
        return grouping_for(load("delivery-medium", settings={"users": users, "slots": slots} | settings))

    assert [chosen(10, 6000), chosen(200, 100), chosen(200, 300)] == ["optimal", "optimal", "greedy"]
    assert chosen(200, 100, sharing="multicast") is None


def test_the_staged_rule_can_be_worse():
    instance = known("delivery-split-multicast")
    keep = np.ones(len(instance.requests), np.int64)
    assert [score(instance, with_packets(instance, keep, rule)).objective for rule in ("optimal", "staged")] == [2, 3]


@pytest.mark.parametrize("requests", [2, 6, 7, 30, 5000, 300_000])
def test_admission_is_first_fit_by_rank(requests):
    rng = np.random.default_rng(0)
    ends = np.sort([rng.choice(requests, 2, replace=False) for _ in range(400)]).astype(np.int32)
    begin, end = ends[np.argsort(ends[:, 0])].T.copy()
    size, rank = rng.integers(1, 50, 400), rng.permutation(400).astype(np.float32)
    load, expected = np.zeros(requests, int), np.zeros(400, bool)
    for at in np.argsort(rank):
        expected[at] = load[begin[at] : end[at]].max() + size[at] <= 1500
        load[begin[at] : end[at]] += size[at] * expected[at]
    assert 0 < expected.sum() < 400
    assert (admit(Intervals(np.arange(requests), 1500, begin, end, size, size, begin[:0]), rank) == expected).all()


@pytest.mark.parametrize(
    ("make", "coverage"), [(random_placement, placement_coverage), (random_routing, routing_coverage)]
)
def test_flips_keep_gains_and_value_up_to_date(make, coverage):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        cover = coverage(make(rng))
        state, fresh, value = state_of(cover), state_of(cover), cover.base
        for copy in rng.integers(cover.copies, size=20) if cover.copies else []:
            value += flip(cover, state, copy)
            assert value == pytest.approx(reset(cover, fresh, state.stored), abs=1e-9)
            assert state.gain == pytest.approx(fresh.gain, abs=1e-9)


def test_greedy_falls_into_its_trap_and_local_search_does_not():
    instance = known("placement-greedy-trap")
    assert run(greedy, instance)[0] == pytest.approx(2 / 101)
    assert run(greedy, instance, restarts=100)[0] == run(local_search, instance)[0] == pytest.approx(99 / 101)


@pytest.mark.parametrize("name", ["placement-small", "routing-small", "delivery-small"])
def test_local_search_comes_near_the_optimum(name):
    instance = load(name)
    assert run(local_search, instance)[0] == pytest.approx(run(exact, instance)[0], rel=0.04)


def test_the_similarity_rule_is_optimal_for_a_pinned_placement_without_limits():
    for seed in range(40):
        instance = random_routing(np.random.default_rng(seed))
        placement = popular(instance, Budget(1), np.random.default_rng(0)).placement
        pinned = instance.replace(pinned=placement, peer_limit=None)
        assert run(similarity, pinned)[0] == pytest.approx(brute_force(pinned))


def test_recommendation_adds_to_the_same_placement():
    instance = load("routing-small")
    plain = popular(instance, Budget(1), np.random.default_rng(0))
    assert score(instance, plain).metrics["substitute_share"] == 0
    assert run(similarity, instance)[0] > score(instance, plain).objective


@pytest.mark.parametrize(
    ("make", "coverage"), [(random_placement, placement_coverage), (random_routing, routing_coverage)]
)
def test_every_copy_numbers_copies_by_cache_and_item_and_keeps_their_values(make, coverage):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        instance = make(rng)
        pruned, full = coverage(instance), coverage(instance, every_copy=True)
        assert (full.cache * instance.items + full.item).tolist() == list(range(len(full.capacity) * instance.items))
        assert (full.before >= 0).sum() == full.copies - instance.caches * instance.items
        stored = rng.random(pruned.copies) < 0.5
        value = reset(full, state_of(full), full.stored_in(pruned.contents(stored)))
        assert value == pytest.approx(reset(pruned, state_of(pruned), stored), abs=1e-12)


@pytest.mark.parametrize("steps", [5, 16, 33, 700, 9000])
def test_the_tree_of_loads_answers_as_a_plain_array_does(steps):
    rng, load = np.random.default_rng(steps), np.zeros(steps, np.int64)
    begin, end = np.sort([rng.choice(steps, 2, replace=False) for _ in range(60)], axis=1).astype(np.int32).T.copy()
    size, kept = rng.integers(1, 100, 60), np.arange(60) < 20
    tree = loads.tree_of(Intervals(np.arange(steps), 0, begin, end, size, size, begin[:0]), kept)
    for at, (first, stop, more) in enumerate(zip(begin.tolist(), end.tolist(), size.tolist(), strict=True)):
        if not kept[at]:
            most = load[first:stop].max()
            assert [loads.stays_within(tree, first, stop, limit) for limit in (most - 1, most)] == [False, True]
            loads.add(tree, first, stop, more)
        load[first:stop] += more


@pytest.mark.parametrize("kind", ["delivery", "expiry"])
def test_the_objective_that_the_search_counts_is_the_scorers(kind):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        incumbent = Incumbent(instance := KINDS[kind](rng), Budget(60))
        search = SeparateSearch(incumbent, rng)
        search.greedy()
        search.improve(2)
        assert incumbent.objective == score(instance, incumbent.solution).objective


@pytest.mark.parametrize("groups", [1, 7, 2**16, 2**16 + 1, 300_000])
def test_grouping_is_a_stable_sort(groups):
    drawn = np.random.default_rng(0).integers(groups, size=20_000)
    for group in (np.append(groups - 1, drawn), np.sort(drawn), drawn[:0]):
        order, start = grouped(group, groups)
        assert order.tolist() == np.argsort(group, kind="stable").tolist()
        assert start.tolist() == np.searchsorted(group[order], np.arange(groups + 1)).tolist()
