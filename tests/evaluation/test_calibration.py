"""A log's own cache status against the replays. The logs come from a plain LRU that shares no code with ours."""

import re
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cachegap.evaluation import check, compare, load_results

ROOM = 60
LINE = f"compare log.csv --capacity {ROOM} --solvers lru --target-gap 5%"


def served(capacity=ROOM, lifetimes=(0, 20, 9000), requests=2000, parts=1, items=300):
    """Each item has one of the lifetimes, and so many byte ranges. All sizes are 1."""
    rng, held, rows = np.random.default_rng(0), OrderedDict(), []
    weight = 1 / np.arange(1, items + 1)
    asked = zip(rng.choice(items, requests, p=weight / weight.sum()), rng.integers(parts, size=requests), strict=True)
    for time, key in enumerate(asked):
        lifetime = lifetimes[key[0] % len(lifetimes)]
        hit = held.get(key, 0) > time
        if lifetime:
            held[key] = held[key] if hit else time + lifetime
            held.move_to_end(key)
        if len(held) > capacity:
            held.popitem(last=False)
        control = f"max-age={lifetime}" if lifetime else "no-store"
        rows.append((1_700_000_000 + time, f"/{key[0]}", f"u{time % 7}", control, "HIT" if hit else "MISS"))
    return pd.DataFrame(rows, columns=["time", "url", "user", "cache_control", "cache_status"])


def save(rows, *without):
    rows.drop(columns=list(without)).to_csv("log.csv", index=False)
    return int((rows.cache_status == "MISS").sum())


def test_as_logged_is_a_row_with_a_gap_and_no_solution(cachegap):
    misses = save(served())
    outcome = cachegap(f"{LINE} --out out")
    found = load_results("out")
    logged, lru = found["as logged"], found["lru"]
    assert (outcome.status, logged.status, logged.calibrated, logged.solution) == (0, "logged", True, None)
    assert (logged.objective, logged.gap, logged.gap_to_best) == (misses, lru.gap, lru.gap_to_best)
    assert lru.gap > 0
    assert re.search(rf"as logged +logged +{misses:,} ", outcome.out)
    assert "the real cache is" in Path("out/report.html").read_text()
    assert [path.name for path in Path("out/plans").iterdir() if "logged" in path.name] == []
    assert len(check("lru", baseline="out").results) == 1
    assert cachegap(f"solve log.csv --capacity {ROOM} --solver fifo --json").json["solver"] == "fifo"


def test_the_solvers_that_are_named_do_not_decide_the_calibration(cachegap):
    save(served())
    found = compare("log.csv", "belady", capacity=ROOM, target_gap="5%")
    assert [(row.solver, row.calibrated) for row in found.results] == [("belady", True), ("as logged", True)]


@pytest.mark.parametrize(
    ("rows", "without", "cause"),
    [
        (lambda: served(), ["cache_control"], "lifetimes that are not logged"),
        (lambda: served(lifetimes=[25]), ["cache_control"], "lifetimes that are not logged"),
        (lambda: served(lifetimes=[9000], parts=6), [], "byte ranges"),
        (lambda: served(capacity=10, lifetimes=[9000]), ["cache_control"], "capacity: the further misses"),
        (lambda: served(capacity=10), [], "capacity: the further misses"),
        (lambda: served(capacity=300, lifetimes=[9000]), [], "capacity: the real cache kept"),
        (lambda: served(lifetimes=[9000], items=60)[-300:], [], "a warm start"),
    ],
)
def test_a_log_that_contradicts_the_replays_is_said_first_with_its_cause(cachegap, rows, without, cause):
    save(rows(), *without)
    outcome = cachegap(f"{LINE} --target-miss 50%")
    first = outcome.out.splitlines()[0]
    assert outcome.status == 0
    assert "contradicts the replays" in first
    assert f"The likely cause is {cause}" in first
    assert not re.search("optimal|Policy or disk|comes first|needs", outcome.out)


def test_only_the_bound_is_left_where_the_log_contradicts_the_replays(cachegap):
    misses = save(served(capacity=300), "cache_control")
    found = compare("log.csv", "lru,auto", capacity=300, out="out", target_miss="50%")
    logged = found["as logged"]
    assert (found.sizing, {row.status for row in found.results}) == (None, {"feasible", "logged"})
    assert (logged.gap_to_best, logged.gap) == (0, pytest.approx(misses / logged.bound - 1))
    page = Path("out/report.html").read_text()
    assert "contradicts the replays" in re.search('</h1>\n<div class="caveat">(.*)', page)[1]
    assert "if it had the size given, started empty" in page
    assert not re.search("optimal|proven optimum", page)


def test_a_log_below_the_bound_has_no_gap_and_changes_no_reference(cachegap):
    rows = served(capacity=300, lifetimes=[9000])
    rows.loc[:2, "cache_status"] = "HIT"
    misses = save(rows)
    found = compare("log.csv", "lru", capacity=300)
    lru, logged = found.results
    assert (lru.bound, lru.best_known) == (rows.url.nunique(),) * 2
    assert (logged.objective, logged.gap, logged.captured, logged.calibrated) == (misses, None, None, True)
    assert re.search("below the bound.*a warm start", logged.message)


def test_requests_of_unknown_status_widen_the_gap_and_contradict_nothing(cachegap):
    rows = served(lifetimes=[20, 9000])
    rows.loc[::4, "cache_status"] = "-"
    misses = save(rows)
    lru, logged = compare("log.csv", "lru", capacity=ROOM, target_gap="5%").results
    assert (logged.objective, logged.calibrated) == (misses + 500, True)
    assert logged.gap_to_best <= lru.gap_to_best <= lru.gap <= logged.gap
    assert "500 requests is unknown" in logged.message


@pytest.mark.parametrize("change", ["--ttl 1h", "--sweep cost=packets,bytes", "--caches 2"])
def test_there_is_no_row_for_a_cache_that_did_not_write_the_log(cachegap, change):
    save(served())
    outcome = cachegap(f"{LINE} {change} --json")
    assert list(outcome.rows) == ["lru"]
    assert "not compared with these replays" in outcome.err


def test_ttl_supplies_the_lifetimes_that_a_log_lacks(cachegap):
    misses = save(served(lifetimes=[25]), "cache_control")
    rows = cachegap(f"{LINE} --ttl 25s --json").rows
    assert (rows["lru"]["objective"], rows["as logged"]["calibrated"]) == (misses, True)


def test_with_neither_status_nor_lifetimes_the_answer_says_what_it_assumes(cachegap):
    save(served(), "cache_control", "cache_status")
    assert "assumes that nothing expires" in cachegap(f"{LINE} --no-sizing --out out").out
    assert "assumes that nothing expires" in Path("out/summary.md").read_text()
    save(served(), "cache_status")
    assert "assumes" not in cachegap(f"{LINE} --no-sizing").out


def test_each_change_is_what_a_run_with_that_change_gives(cachegap):
    rows = served()
    misses = save(rows)
    sizing = compare("log.csv", "lru", capacity=ROOM, target_gap="5%", sizing=True).sizing
    changed = {
        ("disk", 2): served(capacity=2 * ROOM),
        ("disk", None): served(capacity=300),
        ("ttl", 10): served(lifetimes=(0, 200, 90_000)),
        ("ttl", None): served(lifetimes=(0, 10**6, 10**6)),
    }
    answer = sizing.total
    assert {(one.lever, one.factor): one.missed.requests for one in answer.changes} == {
        change: (log.cache_status == "MISS").sum() for change, log in changed.items()
    }
    assert answer.causes.uncacheable == rows[rows.cache_control == "no-store"].url.duplicated().sum()
    assert sum(vars(answer.causes).values()) == misses


def test_a_site_that_contradicts_its_replays_gets_no_size(cachegap):
    sites = served().assign(cache="right"), served(capacity=1, requests=100).assign(cache="wrong")
    save(pd.concat(sites).sort_values("time", kind="stable"))
    said = cachegap(f"{LINE} --target-miss 90% --out out").out
    right, wrong = load_results("out").sizing.sites
    assert right.needs and right.lru_equal
    assert (wrong.needs, wrong.lru_equal, wrong.causes) == (None, None, None)
    assert "At 1 of the sites, first wrong" in said


def test_sites_whose_errors_cancel_give_the_total_no_size(cachegap):
    sites = [served(capacity, [9000]).assign(cache=name) for name, capacity in (("small", 33), ("large", 100))]
    save(pd.concat(sites).sort_values("time", kind="stable"))
    found = compare("log.csv", "lru", capacity=ROOM, target_gap="5%", target_miss="90%")
    total = found.sizing.total
    assert found["as logged"].calibrated
    assert (total.today, total.lru_equal, total.needs, total.changes) == (None, None, None, [])


def test_lru_is_named_where_it_agrees_and_doubted_where_only_another_policy_does(cachegap):
    save(served(capacity=300, lifetimes=[9000]))
    assert ", and lru " in compare("log.csv", "random,lru", capacity=300)["as logged"].message
    save(served(capacity=80, lifetimes=[9000]))
    said = cachegap(f"compare log.csv --capacity {ROOM} --solvers perfect-lfu --target-gap 5%").out
    assert re.search("perfect-lfu .* within 3 points. lru, with .* The likely cause is capacity", said)
    assert "If the real cache runs LRU, these figures do not hold" in said


def test_ignored_lifetimes_are_not_called_unlogged(cachegap):
    save(served())
    assert "The likely cause is lifetimes that --ttl ignores" in cachegap(f"{LINE} --ttl ignore").out


def with_a_large_item_missed(rows):
    rows["size"] = np.where(rows.url == "/0", 10**6, 1)
    rows.loc[rows.index[rows.url == "/0"][:15], "cache_status"] = "MISS"
    return rows


def test_a_log_that_agrees_by_requests_alone_gets_no_advice_by_bytes(cachegap):
    save(with_a_large_item_missed(served(lifetimes=[9000])))
    said = cachegap(f"compare log.csv --capacity {10**6 + ROOM - 1} --solvers lru --target-gap 5%").out
    assert re.search("By requests, .* comes first.*\nBy bytes, nothing is advised", said)


def test_a_policy_other_than_lru_must_agree_by_bytes_too(cachegap):
    save(with_a_large_item_missed(served(capacity=80, lifetimes=[9000])))
    said = cachegap(f"compare log.csv --capacity {10**6 + ROOM - 1} --solvers lru --target-gap 5%").out
    assert re.match("log: The log contradicts the replays.*but with a byte miss ratio.*cause is capacity", said)
    assert not re.search("comes first|equals LRU", said)


def test_that_the_replay_agrees_stands_beside_the_answer_once_in_every_format(cachegap):
    save(served())
    said = cachegap(f"{LINE} --out out").out
    files = [Path("out", name).read_text() for name in ("report.html", "report.md", "report.tex", "summary.md")]
    for text, table in zip([said, *files], ("───", "<table", "| --- |", "toprule", "| --- |"), strict=True):
        assert text.index("comes first") < text.index("The replay agrees with the log") < text.index(table)
        assert text.count("which is within 3 points") == 1
    assert "The replay agrees with the log" in cachegap(f"{LINE} --json").err


def test_each_window_of_a_log_is_accounted_for(cachegap):
    save(served(lifetimes=[0]).assign(cache_control="max-age=1"))
    said = cachegap(f"{LINE} --windows 2 --out out").out
    assert said.count("The replay agrees with the log in all 2 windows") == said.count("within 3 points") == 1
    assert all(row.message in Path("out/report.html").read_text() for row in load_results("out").results if row.logged)


HTTP_WORDS = "TTL|Cache-Control|private|origin|nginx|HTTP|no-store|replies|Range|host|query"


@pytest.mark.parametrize(
    ("rows", "without", "remedy"),
    [
        (lambda: served(), ["ttl", "cache_status"], "comes first"),
        (lambda: served(lifetimes=[20, 9000]), [], "every lifetime saves"),
        (lambda: served(lifetimes=[25]), ["ttl"], "Give them with --ttl"),
        (lambda: served(lifetimes=[9000], parts=6), [], "with --key"),
        (lambda: served(lifetimes=[9000], items=60)[-300:], [], "with --warmup"),
    ],
)
def test_a_log_of_keys_gets_no_advice_about_http(cachegap, rows, without, remedy):
    keys = rows().rename(columns={"url": "key", "cache_control": "ttl"})
    save(keys.assign(key=keys.key.str.replace("/", "user:"), ttl=keys.ttl.str.removeprefix("max-age=")), *without)
    said = cachegap(f"{LINE} --sizing").out
    assert remedy in said
    assert not re.search(HTTP_WORDS, said)


def test_a_scenario_gets_no_advice_about_http(cachegap):
    said = cachegap("compare delivery-small --set sharing=none --solvers lru --out out").out
    assert "comes first" in said
    assert not re.search(f"{HTTP_WORDS}|lifetime|expire|cacheable", said + Path("out/report.md").read_text())
