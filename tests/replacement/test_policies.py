"""Each policy against a plain statement of its rule, on random traces."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from cachegap.formulations.data.arrays import frozen
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces.belady import Belady, DecliningBelady
from cachegap.heuristics.traces.replay import loop_of, serve
from cachegap.heuristics.traces.trace import traces

ALL = POLICIES | {"belady": Belady, "declining-belady": DecliningBelady}


def trace_of(item, size):
    item = frozen(np.array(item, np.int64))
    return next(traces(item, item, np.array(size), 1))


def random_cases(count, equal_sizes=False):
    rng = np.random.default_rng(1)
    for _ in range(count):
        items = rng.integers(2, 80)
        size = np.ones(items, int) if equal_sizes else rng.integers(1, rng.choice([2, 5, 60]), items)
        popularity = np.arange(1, items + 1) ** -rng.uniform(0, 1.2)
        item = rng.choice(items, 400, p=popularity / popularity.sum())
        yield trace_of(item, size), int(size.sum() * rng.random() ** 2)


def stays(trace, policy, capacity, seed=7):
    until = np.full(len(trace.item), len(trace.item), np.int32)
    serve(trace, policy, capacity, seed, until)
    return until


def missed_rows(trace, policy, capacity):
    until = stays(trace, policy, capacity)
    hits = {end for at, end in enumerate(until) if at < end < len(until) and trace.item[end] == trace.item[at]}
    return [at for at in range(len(until)) if at not in hits]


def plain_missed_rows(name, requests, size, capacity):
    """Sorts the whole cache by the policy's key on every miss."""
    admitted, used_at, since_admission, ever, missed = {}, {}, Counter(), Counter(), []
    keys = {
        "lru": lambda item: (used_at[item],),
        "fifo": lambda item: (admitted[item],),
        "lfu": lambda item: (since_admission[item], used_at[item]),
        "perfect-lfu": lambda item: (ever[item], used_at[item]),
        "belady": lambda item: (-[*requests, item].index(item, used_at[item] + 1), used_at[item]),
    }
    key = keys[name.removeprefix("declining-")]
    for at, item in enumerate(requests):
        used_at[item] = at
        ever[item] += 1
        since_admission[item] += 1
        if item in admitted:
            continue
        missed.append(at)
        if size[item] > capacity:
            continue
        kept, victims = sorted(admitted, key=key), []
        while sum(size[kept]) + size[item] > capacity:
            victims.append(kept.pop(0))
        if name in ("perfect-lfu", "declining-belady") and any(key(old)[0] >= key(item)[0] for old in victims):
            continue
        admitted = {old: admitted[old] for old in kept} | {item: at}
        since_admission[item] = 1
    return missed


@pytest.mark.parametrize("name", ["lru", "fifo", "lfu", "perfect-lfu", "belady", "declining-belady"])
def test_misses_what_the_plain_rule_misses(name):
    for trace, capacity in random_cases(40):
        expected = plain_missed_rows(name, trace.item.tolist(), trace.size, capacity)
        assert missed_rows(trace, ALL[name], capacity) == expected
        assert serve(trace, ALL[name], capacity, 0) == (len(expected), trace.size[trace.item[expected]].sum())


@pytest.mark.parametrize("name", ALL)
def test_compiled_equals_interpreted(name):
    """Interpreted code also checks every index, which compiled code does not."""
    for trace, capacity in random_cases(15):
        until, latest = np.full(len(trace.item), len(trace.item)), [-1] * trace.items
        policy = ALL[name].empty(trace, capacity, 7)
        loop_of(ALL[name])(policy, trace.item, trace.size, capacity, 0, latest, until, [], [], [])
        assert until.tolist() == stays(trace, ALL[name], capacity).tolist()


def foresees(policy):
    for trace, capacity in random_cases(40):
        other = trace_of([*trace.item[:200], *trace.item[::-2]], trace.size)
        if (np.minimum(stays(trace, policy, capacity), 200) != np.minimum(stays(other, policy, capacity), 200)).any():
            return True
    return False


@pytest.mark.parametrize("name", ALL)
def test_only_belady_depends_on_later_requests(name):
    assert foresees(ALL[name]) == (name not in POLICIES)


def test_declining_belady_is_optimal_for_equal_sizes():
    rng = np.random.default_rng(2)
    for _ in range(30):
        requests, capacity = rng.integers(0, 6, 25).tolist(), int(rng.integers(1, 5))

        @cache
        def fewest(at, held, requests=tuple(requests), capacity=capacity):
            if at == len(requests):
                return 0
            grown = held | {requests[at]}
            choices = [grown] if len(grown) <= capacity else [grown - {item} for item in grown]
            return (requests[at] not in held) + min(fewest(at + 1, choice) for choice in choices)

        assert serve(trace_of(requests, [1] * 6), DecliningBelady, capacity, 0)[0] == fewest(0, frozenset())


def test_random_evicts_each_item_equally_often():
    trace, seeds = trace_of(range(5), [1] * 5), np.random.default_rng(0).integers(2**62, size=2000).tolist()
    victims = np.bincount([stays(trace, POLICIES["random"], 4, seed).argmin() for seed in seeds])
    assert len(victims) == 4
    assert victims.min() > 430


@pytest.mark.parametrize("name", POLICIES)
def test_a_cache_of_a_few_items_is_used(name):
    assert serve(trace_of([0, 1, 2] * 10, [1] * 3), POLICIES[name], 3, 0) == (3, 3)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("equal_sizes", [True, False])
def test_no_decision_depends_on_the_unit(name, equal_sizes):
    for trace, capacity in random_cases(60, equal_sizes):
        expected, (misses, missed_bytes) = stays(trace, ALL[name], capacity), serve(trace, ALL[name], capacity, 7)
        for factor in (3, 1000, 4096, 10**9 + 7):
            scaled = trace_of(trace.item, trace.size * factor)
            assert stays(scaled, ALL[name], capacity * factor).tolist() == expected.tolist()
            assert serve(scaled, ALL[name], capacity * factor, 7) == (misses, missed_bytes * factor)


def papers_arc(requests, c):
    """The rows that ARC(c) misses, in the terms of Megiddo and Modha. Each list has its oldest item first."""
    t1, t2, b1, b2, p, missed = [], [], [], [], 0, []

    def replace(x):
        if t1 and (len(t1) > p or (x in b2 and len(t1) == p)):
            b1.append(t1.pop(0))
        else:
            b2.append(t2.pop(0))

    for at, x in enumerate(requests):
        if x not in t1 + t2:
            missed.append(at)
        if x in b1:
            p = min(p + max(len(b2) / len(b1), 1), c)
            replace(x)
        elif x in b2:
            p = max(p - max(len(b1) / len(b2), 1), 0)
            replace(x)
        elif x not in t1 + t2:
            if len(t1) == c:
                t1.pop(0)
            elif len(t1 + b1) == c:
                b1.pop(0)
                replace(x)
            elif len(t1 + t2 + b1 + b2) >= c:
                if len(t1 + t2 + b1 + b2) == 2 * c:
                    b2.pop(0)
                replace(x)
            t1.append(x)
            continue
        next(known for known in (t1, t2, b1, b2) if x in known).remove(x)
        t2.append(x)
    return missed


@pytest.mark.parametrize(("size", "spare"), [(1, 0), (4096, 0), (1000, 999)])
def test_arc_on_equal_items_is_the_papers(size, spare):
    for trace, room in random_cases(60, equal_sizes=True):
        scaled, room = trace_of(trace.item, trace.size * size), max(room, 1)
        assert missed_rows(scaled, ALL["arc"], room * size + spare) == papers_arc(trace.item.tolist(), room)


def test_arc_adapts_as_fast_to_large_items_without_a_common_divisor():
    rng = np.random.default_rng(0)
    drifting = rng.zipf(1.2, 20_000) % 1000 + np.arange(20_000) // 2000 * 300
    papers = len(papers_arc(drifting.tolist(), 200))
    nearly_equal = trace_of(drifting, rng.integers(4090, 4100, drifting.max() + 1))
    assert serve(nearly_equal, ALL["arc"], 200 * 4100, 0)[0] == pytest.approx(papers, rel=0.01)
