import itertools

import numpy as np
import pytest
from cachegap.formulations import Budget, DeliveryInstance, Skipped, load, score
from cachegap.formulations.delivery.episode import play
from cachegap.heuristics.coded.params import StaticParams
from cachegap.heuristics.coded.savings import MULTICAST, NONE, XOR, holding_savings, slot_cost
from cachegap.heuristics.coded.static import Static, best_caches
from cachegap.heuristics.packets import optimal


def zipf(users, items, capacity, **settings):
    return load("delivery-medium", settings={"users": users, "items": items, "capacity": capacity, **settings})


def search(instance):
    return best_caches(instance, Budget(600), np.random.default_rng(0), StaticParams())


def cheapest_cover(caches, asked, cost, sharing):
    """Try every labelling of the missing requests."""
    missing = [user for user, item in enumerate(asked) if item is not None and item not in caches[user]]

    def together(a, b):
        swap = asked[a] in caches[b] and asked[b] in caches[a]
        return sharing != "none" and (asked[a] == asked[b] or (sharing == "xor" and swap))

    def cover(users, packets):
        if not users:
            return sum(max(cost[asked[user]] for user in packet) for packet in packets)
        first, rest = users[0], users[1:]
        joined = [
            [*packets[:at], [*packet, first], *packets[at + 1 :]]
            for at, packet in enumerate(packets)
            if all(together(first, other) for other in packet)
        ]
        return min(cover(rest, choice) for choice in [[*packets, [first]], *joined])

    return cover(missing, [])


@pytest.mark.parametrize(("sharing", "code"), [("xor", XOR), ("multicast", MULTICAST), ("none", NONE)])
def test_slot_cost_and_savings_match_brute_force(sharing, code):
    rng = np.random.default_rng(0)
    for _ in range(60):
        asked, cost = rng.integers(4, size=5), rng.integers(1, 9, 4)
        caches = [set(np.flatnonzero(rng.random(4) < 0.5)) for _ in asked]
        holds = np.array([[item in cache for item in asked] for cache in caches])
        assert slot_cost(asked, cost[asked], holds, code) == cheapest_cover(caches, asked, cost, sharing)
        saving = holding_savings(asked, cost[asked], holds, code, len(asked))
        for user, item in itertools.product(range(len(asked)), set(asked)):
            without, with_it = (
                cheapest_cover([*caches[:user], own, *caches[user + 1 :]], asked, cost, sharing)
                for own in (caches[user] - {item}, caches[user] | {item})
            )
            assert saving[user, asked == item].sum() == without - with_it


def test_no_online_policy_beats_the_best_fixed_caches():
    """Relative value iteration over all 3,375 states brackets the best long-run cost of any online policy."""
    p = np.arange(1, 7) ** -0.8 / (np.arange(1, 7) ** -0.8).sum()
    caches = [frozenset(pair) for pair in itertools.combinations(range(6), 2)]
    holds = np.array([[item in cache for item in range(6)] for cache in caches])
    choices = [
        [(cache, *(cache - {old} | {new} for old in cache if new not in cache)) for new in range(6)] for cache in caches
    ]
    following = np.array([[[caches.index(c) for c in (*row, *row, *row)[:3]] for row in rows] for rows in choices])

    c, r = np.ix_(*[range(15)] * 3, *[range(6)] * 3)[:3], np.ix_(*[range(15)] * 3, *[range(6)] * 3)[3:]
    miss = [~holds[c[user], r[user]] for user in range(3)]
    pairs = sum(
        1 * (miss[a] & miss[b] & ((r[a] == r[b]) | (holds[c[a], r[b]] & holds[c[b], r[a]])))
        for a, b in itertools.combinations(range(3), 2)
    )
    packets = sum(1 * one for one in miss) - (pairs > 0) - (pairs == 3)
    cost = packets @ p @ p @ p

    value = np.zeros((15, 15, 15))
    for _ in range(400):
        best = value
        for _user in range(3):
            best = np.moveaxis(np.minimum.reduce([best[following[..., k]] for k in range(3)]), (0, 1), (-2, -1))
        change = cost + np.einsum("aibjck,i,j,k->abc", best, p, p, p, optimize=True) - value
        value += change - change.min()
        if np.ptp(change) < 1e-7:
            break
    fixed = search(zipf(3, 6, 2))
    assert fixed.exhaustive and fixed.error == 0
    assert change.min() - 1e-9 <= fixed.expected_cost <= change.max() + 1e-9
    assert change.min() == pytest.approx(1.18487, abs=1e-5) == change.max()


@pytest.mark.parametrize("sharing", ["xor", "multicast", "none"])
def test_tiny_search_matches_brute_force_with_sizes_and_idle_users(sharing):
    size, law = [2, 1, 3, 2], np.random.default_rng(3).dirichlet(np.ones(5), 2)
    rows = [[user, item, law[user, item]] for user in range(2) for item in range(4)]
    instance = DeliveryInstance(
        size=size, capacity=[4, 3], requests=[], probabilities=rows, sharing=sharing, cost="bytes"
    )

    def expected(caches):
        outcomes = itertools.product(enumerate([0, 1, 2, 3, None]), repeat=2)
        return sum(law[0, i] * law[1, j] * cheapest_cover(caches, (a, b), size, sharing) for (i, a), (j, b) in outcomes)

    subsets = [set(items) for count in range(5) for items in itertools.combinations(range(4), count)]
    fitting = [[items for items in subsets if sum(size[f] for f in items) <= room] for room in (4, 3)]
    found = search(instance)
    assert found.expected_cost == pytest.approx(min(map(expected, itertools.product(*fitting))))
    assert found.expected_cost == pytest.approx(expected(found.contents.lists()))


def test_static_finds_caches_that_differ_for_xor_and_costs_what_it_expects():
    instance, budget = zipf(6, 20, 10, slots=6000, warmup=500), Budget(600)
    solution = play(instance, Static(), optimal, budget, np.random.default_rng(0))
    # With the ten most popular items everywhere it would be 1.371.
    assert budget.metrics["expected_cost_a_slot"] == pytest.approx(1.328, abs=0.005)
    assert score(instance, solution).objective / 5500 == pytest.approx(1.328, abs=0.04)
    assert budget.bound is None


def test_static_answers_when_no_time_is_left():
    instance = zipf(5, 30, "20%", size=100, size_spread=1)
    solution = play(instance, Static(), optimal, Budget(0), np.random.default_rng(0))
    assert score(instance, solution).metrics["local_requests"] > 0


def test_static_is_skipped_without_probabilities():
    with pytest.raises(Skipped, match="probabilities"):
        search(zipf(3, 6, 2, drift=0.1))


def test_the_best_caches_do_not_depend_on_the_unit():
    tied = load("delivery-small", cost="bytes", settings={"sharing": "xor", "zipf": 0, "items": 14})
    plain, scaled = (
        best_caches(
            tied.replace(size=tied.size * n, capacity=tied.capacity * n),
            Budget(600),
            np.random.default_rng(0),
            StaticParams(),
        )
        for n in (1, 3)
    )
    assert scaled.contents.lists() == plain.contents.lists()
    assert scaled.expected_cost == pytest.approx(3 * plain.expected_cost)
