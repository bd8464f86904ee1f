import math

import numpy as np
import pytest
from cachegap.formulations.routing import scenario
from cachegap.formulations.routing.instance import Demand


def by_the_formula(demand, user, item, liked, items, offers, support):
    had = {m: set(item[user == m]) for m in range(user.max() + 1)}
    fans = [set(user[(item == i) & liked]) for i in range(items)]

    def sim(i, g):
        return sum(1 / math.log(1 + len(had[m])) for m in fans[i] & fans[g]) / math.sqrt(len(fans[i]) * len(fans[g]))

    found = {}
    for u, i, _ in demand.rows():
        others = [g for g in range(items) if g != i and g not in had.get(u, ()) and len(fans[i] & fans[g]) >= support]
        for g in sorted(others, key=lambda g: (-round(sim(i, g), 11), g))[:offers]:
            found[u, i, g] = min(1, sim(i, g) / sim(i, i))
    return found


@pytest.mark.parametrize("seed", range(12))
def test_offers_are_those_of_the_formula(seed, monkeypatch):
    monkeypatch.setattr(scenario, "PAIRS_IN_A_BLOCK", 40 if seed % 2 else 10**6)
    rng = np.random.default_rng(seed)
    user, item, liked = rng.integers(12, size=90), rng.integers(14, size=90), rng.random(90) < 0.8
    demand = Demand.checked("demand", [[u, i, 1] for u in range(13) for i in range(15) if rng.random() < 0.5])
    offers, support = 1 + seed % 4, 1 + seed % 3
    found = scenario.similar_offers(demand, user, item, liked, (13, 15), offers, support)
    expected = by_the_formula(demand, user, item, liked, 15, offers, support)
    assert expected and {tuple(row[:3]): row[3] for row in found.rows()} == pytest.approx(expected)
