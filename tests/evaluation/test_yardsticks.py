"""Regret, the online gap and `--against`, as users meet them."""

import csv
from pathlib import Path

import pytest
from cachegap.evaluation import compare, load_results, write_report
from cachegap.evaluation.views.online import regret_curves
from cachegap.evaluation.views.problems import views_of
from cachegap.evaluation.views.standings import Group
from cachegap.formulations import PLACEMENT, InputError, load, read_instance, write
from cachegap.formulations.gaps import BoundBeaten
from cachegap.solvers.coded import expectation

SEPARATE = {"sharing": "none", "slots": 12}
STEADY = {"drift": 0, "items": 8, "users": 6, "capacity": "30%"}


def test_regret_is_against_best_fixed_which_bounds_nothing(trace):
    requests = [[slot, 0, item] for slot, item in enumerate([0, 0, 0, 1, 1, 1, 1])]
    found = compare(trace.replace(capacity=[1], requests=requests), ["best-fixed", "lru", "belady"])
    fixed, lru = found["best-fixed"], found["lru"]
    assert (fixed.objective, fixed.own_bound, fixed.online, fixed.bound) == (4, None, False, 2)
    assert (lru.regret, lru.regret_at_most, lru.average_regret, lru.preloaded_regret) == (-2, -2, -2 / 7, -1)
    assert (fixed.regret, found["belady"].regret, lru.online_gap) == (None, None, None)
    assert fixed.metrics.keys() == lru.metrics.keys()


def test_a_row_is_no_yardstick_by_its_name_alone(trace):
    assert compare(trace, {"best-fixed": "belady", "lru": "lru"})["lru"].regret is None
    assert compare(trace, {"fixed": "best-fixed", "lru": "lru"})["lru"].regret == 3


def test_what_is_not_proven_says_so(cachegap):
    line = "compare delivery-small --set slots=4 --solvers lru,best-fixed"
    assert "For the online gap, add static" in cachegap(line).err
    rows = cachegap(f"{line},static --json").rows
    assert (rows["lru"]["online_bound"], rows["lru"]["online_found"]) == (None, rows["static"]["expected"])
    assert "online gap (not proven)" in cachegap(f"{line},static").out


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("delivery-small", SEPARATE | {"drift": 0.1}),
        ("delivery-small", SEPARATE | {"locality": 0.1}),
        ("delivery-small", SEPARATE | {"ttl": 3}),
        ("placement-small", STEADY | {"drift": 0.1}),
    ],
)
def test_without_a_law_there_is_no_online_gap(source, settings):
    lru = compare(source, ["lru", "best-fixed"], settings=settings)["lru"]
    assert (lru.expected, lru.online_bound, lru.online_found, lru.online_gap) == (None,) * 4
    assert lru.regret == lru.regret_at_most is not None


def test_a_variant_has_neither_yardstick():
    problem = PLACEMENT.variant("same", lambda instance, model: None)
    found = compare("placement-small", ["lru", "best-fixed"], settings=STEADY, problem=problem)
    assert (found["lru"].regret, found["lru"].expected) == (None, None)
    assert "best_fixed_bound" not in found["best-fixed"].metrics


def test_placement_has_its_law_in_files_and_not_in_an_online_solvers_view(tmp_path):
    class Peeks:
        def decide(self, view):
            assert view.expected.probabilities is None
            return view.expected.initial_contents

    write(load("placement-small", settings=STEADY), tmp_path / "steady.json")
    found = compare(read_instance(tmp_path / "steady.json"), ["rolling", "best-fixed", Peeks])
    assert 0 <= found["rolling"].online_gap < found["Peeks"].online_gap < 1
    assert found["Peeks"].regret == pytest.approx(3 * (found["best-fixed"].objective - found["Peeks"].objective))
    with pytest.raises(InputError, match=r"station 0 add up to 0\.5"):
        read_instance(tmp_path / "steady.json").replace(probabilities=[[0, 0, 0.5]])


def test_a_beaten_online_bound_stops_the_comparison(monkeypatch):
    monkeypatch.setattr(expectation, "knapsack_bound", lambda law, seen, params: 0.0)
    with pytest.raises(BoundBeaten, match="online bound"):
        compare("delivery-small", ["lru"], settings=SEPARATE)


def test_equal_instances_of_a_sweep_share_their_online_gap():
    first, second = compare("delivery-small", ["lru"], settings=SEPARATE, sweep={"locality_depth": [1, 2]}).results
    assert first.online_gap == second.online_gap > 0


def test_a_study_with_against_is_shown_saved_resumed_and_reported(cachegap, monkeypatch):
    monkeypatch.setattr("cachegap.evaluation.render.figures.render", lambda chart, path, style: path.touch() or b"")
    Path("study.toml").write_text(
        'sources = ["delivery-small"]\nsolvers = ["lru", "lfu", "best-fixed"]\nagainst = "lfu"\nseeds = 2\n'
        'out = "out"\n[set]\nsharing = "none"\n'
    )
    shown, saved = cachegap("compare study.toml").out, load_results("out")
    lru, lfu = ([r for r in saved.results if r.solver == name] for name in ("lru", "lfu"))
    lead = sum(a.objective - b.objective for a, b in zip(lru, lfu, strict=True)) / 2
    assert shown.partition("Against lfu")[2].partition("\nlru")[2].split()[0] == f"{lead:+g}"
    assert [row["expected"] for row in cachegap("compare study.toml --json").json] == [
        r.expected for r in saved.results
    ]
    rows = [row for row in csv.DictReader(Path("out/results.csv").read_text().splitlines()) if row["solver"] == "lru"]
    assert [(float(row["online_gap"]), int(row["regret"])) for row in rows] == [(r.online_gap, r.regret) for r in lru]
    page = Path("out/report.html").read_text()
    assert all(text in page for text in ("Against lfu", "losses are against lfu", "proven for every online policy"))
    assert "Against lru" in write_report("out", against="lru").read_text()
    assert "did you mean 'lfu'" in cachegap("report out --against lfuu").err
    assert "add it to --solvers" in cachegap("compare study.toml --against arc").err


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        ("delivery", {"size": 9, "size_spread": 1, "capacity": "40%", "cost": "bytes", "warmup": 5}),
        ("placement", STEADY),
    ],
)
def test_the_curve_of_regret_ends_at_the_tables_figure(problem, settings):
    found = compare(f"{problem}-small", ["lru", "best-fixed"], settings=settings, target_gap="90%")
    curves = regret_curves(Group(found.results), views_of(problem)(None))
    assert curves["lru"][1, -1] == pytest.approx(found["lru"].average_regret)


def test_a_simulator_that_tells_only_its_hits_has_a_regret_and_no_expected_cost():
    pytest.importorskip("libcachesim")
    found = compare("delivery-small", ["libcachesim:LRU", "lru", "best-fixed"], settings=SEPARATE)
    assert (found["libcachesim:LRU"].regret, found["libcachesim:LRU"].expected) == (found["lru"].regret, None)
