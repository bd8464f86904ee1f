"""The bound and the search of delivery with shared transmissions."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from cachegap.formulations import DELIVERY, Budget, DeliveryInstance, load
from cachegap.formulations.delivery.sharing import NEVER, sharing
from cachegap.heuristics.coded.params import AnnealingParams, CodedSearchParams
from cachegap.heuristics.coded.search import CodedSearch
from cachegap.heuristics.incumbent import Incumbent
from cachegap.heuristics.traces.belady import belady
from cachegap.solvers.auto import auto
from cachegap.solvers.coded.packet_profits import lower_rewards
from cachegap.solvers.coded.params import DEFAULT, CodedParams, ColumnParams
from cachegap.solvers.coded.relaxation import LinkingMultipliers
from cachegap.solvers.lp import lp
from known import run, tuned
from tiny import brute_force


def multipliers_after(instance, iterations):
    search = CodedSearch(Incumbent(instance, Budget(3600)), np.random.default_rng(0), AnnealingParams())
    multipliers = LinkingMultipliers(search.shared, search.typical_price, DEFAULT)
    for _ in range(iterations):
        multipliers.improve(Budget(3600))
    return multipliers


def best_profits(shared, service, linking):
    """Of the packets that each member leads, by trying every set of members."""
    best = np.full(len(service), -np.inf)
    for first, stop in pairwise(shared.round_start):
        for count in range(1, stop - first + 1):
            for riders in combinations(range(first, stop), count):
                kinds = {shared.member_kind[a] for a in riders}
                needs = [shared.need[shared.need_start[a] + g] for a in riders for g in kinds - {shared.member_kind[a]}]
                if NEVER not in needs:
                    profit = service[list(riders)].sum() - linking[needs].sum() - shared.member_cost[riders[0]]
                    best[riders[0]] = max(best[riders[0]], profit)
    return best


@pytest.mark.parametrize("work", [1, 12, 10**6])
def test_no_packet_pays_once_the_rewards_are_lowered(work):
    settings = {"users": 7, "items": 6, "slots": 25, "cost": "bytes", "size": "1kB", "size_spread": 0.3}
    shared, rng = sharing(load("delivery-medium", settings=settings | {"capacity": "50%"})), np.random.default_rng(0)
    before, linking = shared.member_cost * rng.random(len(shared.member_cost)), rng.exponential(60, len(shared.origin))
    linking[shared.need[shared.need_start[:-1] + shared.member_kind]] = 1e9  # No hit lowers a reward.
    service = before.copy()
    lower_rewards(shared, np.arange(len(shared.round_start) - 1), service, linking, work, DEFAULT.columns.entries)
    profits, lowered = best_profits(shared, service, linking), service < before
    assert profits.max() < 1e-6
    # Only a search that is cut short takes more than it must.
    assert lowered.sum() > 20
    assert (profits[lowered].min() > -1e-6) == (work == 10**6)


def test_the_multipliers_reach_the_bound_of_the_lp():
    instance = load("delivery-small")
    assert multipliers_after(instance, 60).bounds[-1] == run(lp, instance)[1]


def test_cuts_raise_the_bound_above_the_lp_and_never_above_the_optimum():
    raised = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        requests = [[slot, user, rng.integers(4)] for slot in range(7) for user in range(2)]
        instance = DeliveryInstance(size=rng.integers(20, 70, 4), capacity=[75, 90], requests=requests, cost="bytes")
        bound = multipliers_after(instance, 25).bounds[-1]
        assert bound <= brute_force(instance)
        raised += bound > run(lp, instance)[1]
    assert raised >= 5


def test_busy_slots_are_bracketed():
    instance = load("delivery-medium", settings={"users": 40, "items": 15, "capacity": 6, "slots": 30})
    objective, bound = run(auto, instance, Budget(3600, target_gap=0.15))
    assert objective <= 1.15 * bound
    assert objective < run(belady, instance)[0]


def test_the_number_of_cores_changes_nothing(monkeypatch):
    search = CodedSearchParams(AnnealingParams(longest_run=0, window_run=50))
    problem = tuned(DELIVERY, coded=CodedParams(search, columns=ColumnParams(part_members=50)))
    instance, results = load("delivery-medium", settings={"slots": 60}), []
    for count in (1, 3):
        for module in ("heuristics.coded.search", "solvers.coded.relaxation"):
            monkeypatch.setattr(f"cachegap.{module}.cores", lambda count=count: count)
        budget = Budget(3600, target_gap=0.08)
        solution = auto(instance, budget, np.random.default_rng(0), problem=problem)
        results.append((solution.packet.tolist(), solution.keep.tolist(), budget.bound))
    assert results[0] == results[1]
