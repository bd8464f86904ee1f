"""Every statement of "policy or disk" against replays at every capacity, and against exhaustive search."""

import numpy as np
import pytest
from cachegap.evaluation.advice.blocks import SiteAdvice
from cachegap.evaluation.advice.sizing import size_up
from cachegap.formulations import DeliveryInstance, score
from cachegap.heuristics.replacement import POLICIES, count_misses
from cachegap.solvers.exact import exact
from known import replay, run
from tiny import brute_force


def separate_caches(rng, sites, requests, items):
    size = np.ceil(rng.lognormal(1, 1, items)).astype(int)
    item = np.minimum(rng.zipf(1.3, requests), rng.integers(1, items + 1, requests)) - 1
    return DeliveryInstance(
        size=size,
        capacity=rng.integers(0, size.sum() // 2 + 1, sites),
        requests=np.column_stack((np.arange(requests), rng.integers(0, sites, requests), item)),
        sharing="none",
        cost=str(rng.choice(["packets", "bytes"])),
        warmup=int(rng.choice([0, requests // 4])),
    )


def costs(instance, policy, capacities):
    """By capacity and site."""
    counts = count_misses(instance, [policy], capacities, threads=1)
    return (counts.missed_bytes if instance.cost == "bytes" else counts.misses)[0]


def check_against_curve(answer, measure, capacity, curve):
    """`capacity` and `curve` run from today's capacity up, in the smallest steps."""
    best = answer.missed[answer.best].cost(measure)
    assert best == min(missed.cost(measure) for missed in answer.missed.values())
    assert answer.lru_equal == capacity[np.argmax(curve <= best)]
    assert answer.lru_limit == capacity[np.argmax(curve <= answer.bound)]
    assert answer.lru_steady == capacity[np.flatnonzero(curve > best).max(initial=-1) + 1]


def test_lru_capacities_are_exact_even_where_more_capacity_misses_more():
    rng, unsteady = np.random.default_rng(0), 0
    for _ in range(60):
        instance = separate_caches(rng, 1, 150, 15)
        sizing = size_up(instance, target_miss=0.4, seconds=0)
        answer, capacity = sizing.total, np.arange(instance.size.sum() + 1)
        curve = costs(instance, "lru", capacity)[:, 0]
        check_against_curve(answer, sizing.measure, capacity[answer.capacity :], curve[answer.capacity :])
        if answer.lru_steady > answer.lru_equal:
            unsteady += 1
            assert "not monotone" in SiteAdvice(sizing, answer).cautions()[0]
        meets = 10 * curve <= 4 * answer.asked.cost(sizing.measure)
        assert (answer.needs is not None) == meets.any()
        if answer.needs:
            assert answer.needs.by_policy["lru"] == meets.argmax()
            assert answer.needs.lru_steady == np.flatnonzero(~meets).max(initial=-1) + 1
            for policy, needed in answer.needs.by_policy.items():
                assert 10 * costs(instance, policy, [needed]).sum() <= 4 * answer.asked.cost(sizing.measure)
    assert unsteady


def test_the_total_grows_all_sites_in_proportion():
    rng = np.random.default_rng(1)
    for _ in range(25):
        instance = separate_caches(rng, 3, 200, 10)
        sizing, today = size_up(instance, seconds=0), instance.capacity
        rooms = np.arange(today.max(), today.max() * instance.size.sum() + 1)[:, None] * today // today.max()
        each = costs(instance, "lru", range(instance.size.sum() + 1))
        curve = each[np.minimum(rooms, instance.size.sum()), np.arange(3)].sum(axis=1)
        check_against_curve(sizing.total, sizing.measure, rooms.sum(axis=1), curve)


def test_no_solution_beats_what_is_called_proven():
    rng, tight = np.random.default_rng(2), 0
    for _ in range(20):
        instance = separate_caches(rng, 1, 12, 4)
        sizing = size_up(instance, target_miss="60%", seconds=600)
        answer = sizing.total
        assert answer.bound <= brute_force(instance) <= answer.feasible
        if answer.needs and answer.needs.least:
            allowed = answer.asked.cost(sizing.measure) * 6 // 10
            assert brute_force(instance.replace(capacity=[answer.needs.least - 1])) > allowed
            tight += brute_force(instance.replace(capacity=[answer.needs.least])) <= allowed
    assert tight >= 10


def one_cache(items, capacity):
    requests = [[slot, 0, item] for slot, item in enumerate(items)]
    return DeliveryInstance(size=[1] * (max(items) + 1), capacity=[capacity], requests=requests, sharing="none")


@pytest.mark.parametrize(
    ("items", "capacity", "expected"),
    [
        ([0, 1, 2] * 9, 2, "perfect-lfu at today's 2 items equals LRU with 1.50× the disk (3 items); no policy can"),
        ([0, 1, 2] * 9, 3, "LRU is optimal at today's 3 items"),
        ([0, 1, 2] * 9, 0, "LRU is optimal at today's 0 items"),
        ([0, 0, 1, 1, 2, 3, 2], 1, "No built-in policy beats LRU"),
    ],
)
def test_headlines(items, capacity, expected):
    sizing = size_up(one_cache(items, capacity))
    assert SiteAdvice(sizing, sizing.total).headline().startswith(expected)
    assert not SiteAdvice(sizing, sizing.total).cautions()


def test_a_target_below_the_first_requests_is_out_of_reach():
    sizing = size_up(one_cache([0, 1, 0, 1], 1), target_miss="49%")
    assert SiteAdvice(sizing, sizing.total).target_lines() == [
        "No capacity reaches a request miss ratio of 49%: first requests, which every cache misses, are 50.00%."
    ]
    assert size_up(one_cache([0, 1, 0, 1], 1), target_miss="50%", seconds=600).total.needs.least == 2


def test_a_site_without_requests_or_capacity():
    instance = one_cache([0, 1, 0, 1], 0).replace(capacity=[0, 5])
    sizing = size_up(instance, target_miss="50%")
    assert [site.needs.by_policy["lru"] for site in sizing.sites] == [2, 0]
    assert sizing.total.lru_limit == 5


def test_it_says_when_less_disk_would_do():
    """Once the large item fits, it pushes out the three small ones."""
    sizing = size_up(one_cache([0, 1, 2, 3] * 9, 8).replace(size=[1, 1, 1, 8]))
    rise, less = SiteAdvice(sizing, sizing.total).cautions()
    assert "request miss ratio rises from 33.33% at 7 bytes to 100% at 8 bytes" in rise
    assert less == "With only 3 bytes, LRU does as well as any built-in policy does today."


@pytest.mark.parametrize(("capacity", "beside_the_answer"), [(7, True), (11, False)])
def test_a_rise_is_a_caveat_only_where_more_disk_would_meet_it(capacity, beside_the_answer):
    sizing = size_up(one_cache([0, 1, 2, 3] * 9, capacity).replace(size=[1, 1, 1, 8]))
    advice = SiteAdvice(sizing, sizing.total)
    said = ["not monotone" in str(blocks) for blocks in (advice.sentences(), advice.details())]
    assert said == [beside_the_answer, not beside_the_answer]


@pytest.mark.parametrize("unit", [1, 0.1])
def test_the_advice_counts_miss_costs_and_no_updates(unit):
    rng = np.random.default_rng(0)
    for _ in range(15):
        instance = separate_caches(rng, 1, 150, 15)
        instance = instance.replace(miss_cost=rng.integers(0, 9, 150) * unit, updates=rng.random(150) < 0.2)
        sizing = size_up(instance, seconds=60)
        answer, capacity = sizing.total, np.arange(instance.capacity[0], instance.size.sum() + 1)

        def paid(policy, room, instance=instance):
            there = instance.replace(capacity=[room])
            return score(there, replay(there, POLICIES[policy], rng)).objective

        assert answer.asked.paid * sizing.cost_unit == pytest.approx(paid("lru", 0))
        assert answer.first_requests.paid * sizing.cost_unit == pytest.approx(paid("lru", capacity[-1]))
        best = min(paid(policy, capacity[0]) for policy in ("lru", "gdsf", answer.best))
        assert answer.missed[answer.best].paid * sizing.cost_unit == pytest.approx(best)
        assert answer.lru_equal == next(room for room in capacity if paid("lru", room) <= best + 1e-9) or unit != 1
        objective, bound = run(exact, instance)
        assert (
            answer.bound * sizing.cost_unit <= objective + 1e-6 and bound <= answer.feasible * sizing.cost_unit + 1e-6
        )
        assert SiteAdvice(sizing, answer).sentences()[0].text.startswith("By cost, ")
