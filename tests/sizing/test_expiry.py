"""Sizing and the causes of misses where copies expire, against replays and exhaustive search."""

import numpy as np
from cachegap.evaluation.advice.blocks import SiteAdvice
from cachegap.evaluation.advice.sizing import size_up
from cachegap.formulations import DeliveryInstance
from cachegap.heuristics.replacement import count_misses
from tiny import brute_force, random_expiry


def cost(instance, policy, capacity):
    counts = count_misses(instance, [policy], [capacity], threads=1)
    return (counts.missed_bytes if instance.cost == "bytes" else counts.misses).sum()


def one_cache(items, expires, capacity):
    requests = [[slot, 0, item] for slot, item in enumerate(items)]
    size = [1] * (max(items) + 1)
    return DeliveryInstance(size=size, capacity=[capacity], requests=requests, sharing="none", expires=expires)


def test_the_causes_add_up_and_hold_the_optimum():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(60):
        instance = random_expiry(rng).replace(sharing="none")
        sizing = size_up(instance, seconds=rng.choice([0, 600]))
        answer, causes = sizing.total, vars(sizing.total.causes)
        assert min(causes.values()) >= 0
        assert sum(causes.values()) == answer.missed["lru"].cost(sizing.measure)
        floor = causes["first"] + causes["uncacheable"] + causes["expired"]
        assert floor == brute_force(instance.replace(capacity=[instance.size.sum()] * instance.caches))
        assert 0 <= brute_force(instance) - floor - causes["room"] <= causes["unsettled"]
        if "optimal" in SiteAdvice(sizing, answer).headline():
            assert answer.missed["lru"].cost(sizing.measure) == brute_force(instance)
        assert SiteAdvice(sizing, answer).sentences() and SiteAdvice(sizing, answer).details()[0].rows
        seen |= {name for name, misses in causes.items() if misses}
    assert seen == causes.keys()


def test_replays_confirm_every_size_and_no_solution_needs_less():
    rng, met, unmet = np.random.default_rng(1), 0, 0
    while met < 12 or unmet < 12:
        instance = random_expiry(rng).replace(sharing="none")
        if instance.caches > 1:
            continue
        sizing = size_up(instance, target_miss="60%", seconds=600)
        answer, allowed = sizing.total, sizing.total.asked.cost(sizing.measure) * 6 // 10
        best = answer.missed[answer.best].cost(sizing.measure)
        for capacity, most in ((answer.lru_equal, best), (answer.lru_limit, answer.bound)):
            assert capacity is None or cost(instance, "lru", capacity) <= most
        assert (answer.needs is None) == (cost(instance, "lru", instance.size.sum()) > allowed)
        met, unmet = met + bool(answer.needs), unmet + (not answer.needs)
        if answer.needs:
            assert all(cost(instance, *needed) <= allowed for needed in answer.needs.by_policy.items())
        if answer.needs and answer.needs.least:
            assert brute_force(instance.replace(capacity=[answer.needs.least - 1])) > allowed


def test_unlimited_lru_is_not_called_the_best_where_fetching_early_pays():
    """The second request would bring a copy that lasts, but LRU serves it from the first."""
    sizing = size_up(one_cache([0] * 5, [1, 9, 2, 3, 4], 1), target_miss="50%")
    answer = sizing.total
    assert (answer.unlimited.requests, answer.least, answer.lru_limit, answer.needs) == (4, 2, None, None)
    assert "optimal" not in " ".join(line.text for line in SiteAdvice(sizing, answer).sentences())
    assert "built-in policies miss 80.00%" in SiteAdvice(sizing, answer).target_lines()[0]
    assert ["disk: unlimited, any policy at best", "40.00%", "2"] in SiteAdvice(sizing, answer).changes().rows


def test_a_target_that_expiry_rules_out_gets_no_size():
    sizing = size_up(one_cache([0, 1] * 4, np.arange(8) + 2, 1), target_miss="40%")
    assert SiteAdvice(sizing, sizing.total).target_lines() == [
        "No capacity reaches a request miss ratio of 40%: even with unlimited disk, no policy misses less than 50.00%."
    ]


def test_a_longer_ttl_leaves_what_may_not_be_stored():
    items = np.array([0, 1] * 4)
    answer = size_up(one_cache(items, np.arange(8) + 2 * items, 2)).total
    assert (answer.causes.first, answer.causes.uncacheable, answer.causes.expired) == (2, 3, 1)
    assert [change.missed.requests for change in answer.changes if change.lever == "ttl"] == [5]
