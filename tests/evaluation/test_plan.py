import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from cachegap.evaluation.plan import make_plan, write_plan
from cachegap.evaluation.plan.backtest import mean
from cachegap.evaluation.plan.document import headline
from cachegap.evaluation.plan.forecasts import DecayedCounts, expected
from cachegap.formulations import InputError, PlacementSolution, score

DAY, START, DAYS = 86400, 1_700_006_400, 13


def requests(seed=0):
    """Rows of time, cache, item and size. Popularity drifts by an item a day."""
    rng, rows = np.random.default_rng(seed), []
    for day in range(DAYS):
        for second in np.sort(rng.integers(DAY, size=90)):
            item = int(rng.zipf(1.4) + day) % 25
            rows.append([START + day * DAY + int(second), "ab"[rng.integers(2)], f"f{item}", 100 + 7 * item])
    return rows


def write(path, rows, header="time,cache,item,size"):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def named(plan, contents):
    copies = zip(contents.cache, contents.item, strict=True)
    return {(plan.past.label("caches", cache), plan.past.label("items", item)) for cache, item in copies}


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.csv", requests())


@pytest.mark.parametrize("options", [{}, {"max_fetch": 300, "settings": {"fetch_cost": 0.1, "weights": "0.5,0,0.5"}}])
def test_a_days_requests_cannot_change_the_plan_made_for_that_day(log, tmp_path, options):
    def plans(path):
        plan = make_plan(path, "1d", capacity=700, **options)
        return plan.backtest, {step.outcome.period: named(plan, step.contents) for step in plan.backtest.steps}

    tested, before = plans(log)
    assert max(tested.chosen_on) < min(tested.reported)
    for day in tested.reported:
        # New items, and old ones under other sizes, take the place of all that day's requests.
        rows = [row for row in requests() if (row[0] - START) // DAY != day]
        rows += [[START + day * DAY + at, "ab"[at % 2], f"{'fg'[at % 3 > 0]}{at % 5 + day}", 290] for at in range(999)]
        changed, after = plans(write(tmp_path / "changed.csv", rows))
        assert (changed.method, changed.tried) == (tested.method, tested.tried)
        assert all(after[earlier] == before[earlier] for earlier in range(tested.reported.start, day + 1))
        assert day == DAYS - 1 or after[day + 1] != before[day + 1]


def test_the_backtests_figures_are_those_of_a_replay_by_hand(log):
    plan = make_plan(log, "1d", capacity=700, max_fetch="a=250,b=30%")
    size, limit = {row[2]: row[3] for row in requests()}, {"a": 250, "b": 210}
    for step, hindsight in zip(plan.backtest.steps, plan.backtest.hindsight, strict=True):
        stored, outcome = named(plan, step.contents), step.outcome
        day = [(cache, item) for time, cache, item, _ in requests() if (time - START) // DAY == outcome.period]
        assert outcome.hit_ratio == pytest.approx(np.mean([copy in stored for copy in day]))
        delays = [8 * size[item] * (1 / 20e6 + ((cache, item) not in stored) / 100e6) for cache, item in day]
        assert outcome.delay == pytest.approx(np.mean(delays))
        fetched = {site: sum(size[f] for n, f in stored - named(plan, step.before) if n == site) for site in "ab"}
        assert outcome.fetched == sum(fetched.values())
        assert all(fetched[site] <= limit[site] for site in "ab")
        assert hindsight.bound >= outcome.objective - 1e-12
    for site, ratio in zip("ab", plan.site_hit_ratios, strict=True):
        stored = {step.outcome.period: named(plan, step.contents) for step in plan.backtest.steps}
        asked = [((time - START) // DAY, item) for time, cache, item, _ in requests() if cache == site]
        assert ratio == pytest.approx(np.mean([(site, item) in stored[day] for day, item in asked if day in stored]))
    everyone = [*plan.backtest.rivals.values(), plan.backtest.hindsight]
    assert 0 < max(outcome.most_fetched for outcomes in everyone for outcome in outcomes) <= 250


def test_a_fetch_cost_holds_back_downloads_and_is_charged_to_all(log):
    free, costly = (make_plan(log, "1d", capacity=700, settings={"fetch_cost": cost}) for cost in (0, 0.5))
    assert mean(costly.backtest.plan, "fetched") < mean(free.backtest.plan, "fetched")
    for outcomes in (costly.backtest.plan, *costly.backtest.rivals.values(), costly.backtest.hindsight):
        assert all(one.objective == pytest.approx(one.hit_ratio - 0.5 * one.fetched / 1400) for one in outcomes)


def test_cutting_the_forecast_short_leaves_the_objective_of_a_plan_as_it_was(log):
    plan = make_plan(log, "1d", capacity=250, settings={"fetch_cost": 0.1, "weights": "0.3,0,0.7"})
    (counts,) = DecayedCounts(plan.past).counts_before(range(DAYS, DAYS + 1), 2.0)
    cut, whole = (expected(plan.past.network, counts, 0.5, plan.contents, rows) for rows in (0, 10**6))
    assert len(cut.demand) < len(whole.demand) / 2
    assert whole.weights.rows() == [pytest.approx([0.3, 0, 0.7])]
    solution = PlacementSolution([plan.contents])
    assert score(cut, solution).objective == pytest.approx(score(whole, solution).objective)


def test_the_changes_turn_the_current_contents_into_the_plan(log, tmp_path):
    now = [["a", "f0", ""], ["a", "f13", ""], ["a", "f13", ""], ["b", "f2", ""], ["b", "gone", ""], ["b", "idle", 5]]
    plan = make_plan(log, "1d", capacity=700, max_fetch=400, current=write(tmp_path / "now.csv", now, "Site,Item,Size"))
    write_plan(plan, tmp_path / "out")
    stored, added = {(cache, item) for cache, item, _ in now}, Counter()
    for row in read(tmp_path / "out" / "changes.csv"):
        assert ((row["cache"], row["item"]) in stored) == (row["action"] == "evict")
        stored ^= {(row["cache"], row["item"])}
        added[row["cache"]] += int(row["bytes"]) if row["action"] == "add" else 0
    assert stored == {(row["cache"], row["item"]) for row in read(tmp_path / "out" / "plan.csv")}
    assert {("a", "f13"), ("b", "idle")} <= stored
    assert ("b", "gone") not in stored
    assert 0 < min(added.values()) <= max(added.values()) <= 400
    assert plan.gap == 0
    assert "keeping the current contents (no prediction)" in (tmp_path / "out" / "summary.md").read_text()
    assert "current" not in headline(plan)


def test_a_plan_read_back_as_current_changes_nothing_whatever_its_names(tmp_path):
    names = ["=1+1", "007", "a,b", 'say "x"', "'=2", "-x", "<script>", "Zürich", "NULL"]
    rows = [[START + day * DAY, "@edge", name, 1 + at] for day in range(3) for at, name in enumerate(names)]
    log = write(tmp_path / "counts.csv", rows, "time,cache,item,count")
    first = make_plan(log, "1d", capacity=9)
    assert {item for _, item in first.stored()} == set(names)
    page = write_plan(first, tmp_path / "out")
    assert "<script>" not in page.read_text()
    assert not any(cell[0] in "=+-@" for row in read(tmp_path / "out" / "plan.csv") for cell in row.values())
    assert make_plan(log, "1d", capacity=9, current=tmp_path / "out" / "plan.csv").changes() == []
    with pytest.raises(InputError, match="drops leading zeros"):
        make_plan(
            log, "1d", capacity=9, current=write(tmp_path / "resaved.csv", [["@edge", 7], ["", ""]], "cache,item")
        )
    shrunk = make_plan(log, "1d", capacity=7, max_fetch=0, current=tmp_path / "out" / "plan.csv")
    assert [(change.item, change.action) for change in shrunk.changes()] == [("=1+1", "evict"), ("007", "evict")]


def test_a_table_of_counts_gives_the_plan_of_its_log(log, tmp_path):
    counts = Counter((time - time % DAY, cache, item, size) for time, cache, item, size in requests())
    table = write(tmp_path / "counts.csv", [[*key, n] for key, n in counts.items()], "time,cache,item,size,count")
    from_log, from_table = (make_plan(path, "1d", capacity=700) for path in (log, table))
    assert set(from_log.stored()) == set(from_table.stored())
    assert from_log.past.names == from_table.past.names
    assert from_log.past.names[-1] == "2023-11-28"
    with pytest.raises(InputError, match="counts are 1 d apart"):
        make_plan(table, "1h", capacity=700)


@pytest.mark.parametrize("period", ["1d", "3d"])
@pytest.mark.parametrize(
    "strays",
    [[DAYS * DAY + 1, DAYS * DAY + 2], [-2, -1], [-40 * DAY, -9, DAYS * DAY + 70_000, (DAYS + 5) * DAY]],
    ids=["after midnight", "before midnight", "far off"],
)
def test_stray_requests_at_either_end_change_nothing(log, tmp_path, period, strays):
    ragged = write(tmp_path / "ragged.csv", requests() + [[START + time, "a", "stray", 9] for time in strays])
    plain, plan = (make_plan(path, period, capacity=700, backtest_periods=2) for path in (log, ragged))
    assert plan.past.names == plain.past.names and plan.past.names[-1] == "2023-11-28"
    assert plan.past.demand.p.sum() == len(requests())
    assert [one.requests for one in plan.backtest.plan] == [one.requests for one in plain.backtest.plan]
    assert any(note.startswith("Left out 2 requests") for note in plan.past.notes)


@pytest.mark.parametrize(
    ("seconds", "counts"),
    [(range(0, DAY, DAY // 6), True), (range(0, 8000, 100), True), (range(0, 8000, 1000), False)],
    ids=["a quiet day", "a busy morning", "a day just begun"],
)
def test_which_last_day_counts(tmp_path, seconds, counts):
    rows = requests() + [[START + DAYS * DAY + second, "a", "f1", 107] for second in seconds]
    plan = make_plan(write(tmp_path / "log.csv", rows), "1d", capacity=700, backtest_periods=1)
    assert plan.past.periods == DAYS + counts


@pytest.mark.parametrize(("last", "periods"), [(2, 3), (100, 4)])
def test_a_ragged_end_in_a_table_of_counts(tmp_path, last, periods):
    rows = [[START + day * DAY, "a", count] for day, count in enumerate([900, 1000, 800, last])]
    assert make_plan(write(tmp_path / "counts.csv", rows, "time,item,count"), "1d", capacity=1).past.periods == periods


@pytest.mark.parametrize("options", [{}, {"max_fetch": 1}])
def test_a_plan_never_stores_what_may_not_be_stored(logged, tmp_path, options):
    def lifetime(item, day):
        return 0 if {"me": True, "closed": day == 5, "opened": day < 2}.get(item) else 60

    items = ["me"] * 4 + ["closed"] * 3 + ["opened"] * 2 + ["logo"]
    rows = [
        (item, START + day * DAY + 8000 * at, lifetime(item, day)) for day in range(6) for at, item in enumerate(items)
    ]
    item, time, seconds = zip(*rows, strict=True)
    now = write(tmp_path / "now.csv", [["me"], ["closed"], ["opened"]], "item")
    plan = make_plan(logged(item, time=time, lifetime=seconds), "1d", capacity=4, current=now, **options)
    assert {item for _, item in plan.stored()} == {"opened", "logo"}
    assert {change.item for change in plan.changes() if change.action == "evict"} == {"me", "closed"}
    for outcomes in (plan.backtest.plan, plan.backtest.hindsight):
        assert [one.hit_ratio for one in outcomes] == pytest.approx([0.6, 0.3])
    assert [one.hit_ratio for one in plan.backtest.current] == pytest.approx([0.5, 0.2])
    assert all(one.hit_ratio <= 0.6 for outcomes in plan.backtest.rivals.values() for one in outcomes)


def test_one_period_gives_a_plan_but_no_prediction(log, tmp_path):
    plan = make_plan(log, "4w", capacity=700)
    assert list(plan.stored())
    assert "no backtest and no predicted hit ratio" in write_plan(plan, tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": None}, "--next 1d"),
        ({"period": "1 day"}, "--next"),
        ({"max_fetch": "c=5"}, "unknown cache 'c'"),
        ({"max_fetch": "-1"}, "--max-fetch: must be 0 or more"),
        ({"current": "cache,item\nc,f1\n"}, "unknown cache 'c'"),
        ({"current": "item\nf1\n"}, "columns cache and item"),
        ({"current": "cache,item\na,\n"}, "line 2"),
        ({"current": "cache,item,action\na,f1,evict\n"}, "no list of what is stored"),
        ({"sample": "10%"}, "does not apply"),
    ],
)
def test_bad_input_is_named(log, tmp_path, options, message):
    if "current" in options:
        (tmp_path / "now.csv").write_text(options["current"])
        options = {"current": tmp_path / "now.csv"}
    with pytest.raises(InputError, match=message):
        make_plan(log, **{"period": "1d", "capacity": 700} | options)


def test_the_command_overwrites_neither_an_input_nor_a_strangers_file(cachegap, log):
    line = "plan log.csv --next 1d --capacity 700 --backtest 2"
    outcome = cachegap(f"{line} --out out --json")
    assert outcome.json["plan"] == [list(row.values()) for row in read(Path("out/plan.csv"))]
    assert outcome.json["chosen_on"][-1] < outcome.json["reported"][0]
    assert "nothing to decide" not in outcome.err
    assert "is an input" in cachegap(f"{line} --out out --current out/plan.csv").err
    Path("plan.csv").write_text("mine")
    assert (cachegap(f"{line} --out .").status, Path("plan.csv").read_text()) == (2, "mine")


def test_on_movietweetings_it_does_as_well_as_the_most_popular(data):
    plan = make_plan(data / "movietweetings" / "ratings.dat", "1d", caches=4, capacity=20)
    tested = plan.backtest
    assert max(tested.chosen_on) < min(tested.reported)
    assert sum("most popular" in name for name in tested.rivals) == 2
    assert mean(tested.plan, "hit_ratio") >= max(mean(outcomes, "hit_ratio") for outcomes in tested.rivals.values())
    assert Counter(cache for cache, _ in plan.stored()) == dict.fromkeys("0123", 20)


def test_the_melbourne_sites_get_a_plan_a_bound_and_a_map(cachegap, data):
    folder = (data / "melbourne").resolve()
    places = f"--sites {folder}/site-optus-melbCBD.csv --positions {folder}/users-melbcbd-generated.csv"
    demand = "--set items=40 --set requests=5 --set slots=1 --capacity 10%"
    outcome = cachegap(f"plan placement-medium {places} {demand} --max-fetch 60% --time-limit 2 --out out --json")
    assert 0 < outcome.json["objective"] <= outcome.json["bound"] * (1 + 1e-6)
    assert {cache for cache, _ in outcome.json["plan"]} <= {
        row["SITE_ID"] for row in read(folder / "site-optus-melbCBD.csv")
    }
    assert Path("out/figures/map.pdf").is_file()
    assert "usable stations on average" in Path("out/report.html").read_text()


@pytest.mark.parametrize("days", [2, DAYS])
@pytest.mark.parametrize(("large", "ranking", "hit_ratio"), [(3, " for their size", 8 / 11), (30, "", 30 / 38)])
def test_the_most_popular_are_ranked_in_the_way_that_does_better(tmp_path, days, large, ranking, hit_ratio):
    """Either the large item fills the cache, or the four small ones are stored."""
    daily = [("large", 1000)] * large + [(f"small{at}", 10) for at in range(4)] * 2
    seconds = np.linspace(0, DAY - 1, len(daily)).astype(int).tolist()
    rows = [[START + day * DAY + at, "a", *row] for day in range(days) for at, row in zip(seconds, daily, strict=True)]
    rivals = make_plan(write(tmp_path / "log.csv", rows), "1d", capacity=1000).backtest.rivals
    for name in ("last day's", "all-time"):
        assert mean(rivals[f"{name} most popular{ranking}"], "hit_ratio") == pytest.approx(hit_ratio)
