"""Policy or disk, as an operator asks it: from logs, on the command line."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cachegap.evaluation import load_results, solve
from cachegap.evaluation.advice import sizing as analysis
from cachegap.evaluation.advice.blocks import SiteAdvice
from cachegap.evaluation.advice.sizing import size_up
from cachegap.evaluation.render.terminal import show
from cachegap.formulations import open_source

SITES = [f"site{number:02}" for number in range(12)]


@pytest.fixture
def log(cachegap):
    """Twelve sites, at which some items have sizes of their own, in all.csv and in a file each."""
    rng = np.random.default_rng(0)
    item = rng.zipf(1.3, 2400) % 30
    size = rng.integers(1, 40, 30)[item] + (rng.random(len(item)) < 0.02) * 7
    rows = pd.DataFrame({"cache": rng.choice(SITES, len(item)), "url": item, "size": size})
    rows.to_csv("all.csv", index=False)
    for site, own in rows.groupby("cache"):
        own.drop(columns="cache").to_csv(f"{site}.csv", index=False)
    return rows


@pytest.mark.parametrize("cost", ["packets", "bytes"])
def test_twelve_sites_are_the_sum_of_twelve_runs(log, cost):
    capacity = {site: 60 + 10 * at for at, site in enumerate(SITES)}

    def run(name, capacity):
        source = open_source(f"{name}.csv", capacity=capacity, cost=cost)
        sizing = size_up(source.instance(), seed=3, target_miss="40%", seconds=600, source=source)
        assert solve(source, "random", seed=3).objective == sizing.total.missed["random"].cost(sizing.measure)
        return sizing

    joint, alone = run("all", capacity), {site: run(site, capacity[site]).total for site in SITES}
    assert {site.name: replace(site, name="0") for site in joint.sites} == alone
    total, parts = joint.total, alone.values()
    assert (total.bound, total.feasible) == (sum(p.bound for p in parts), sum(p.feasible for p in parts))
    for policy, missed in total.missed.items():
        assert missed.requests == sum(part.missed[policy].requests for part in parts)
        assert missed.bytes == sum(part.missed[policy].bytes for part in parts)
        assert total.needs.by_policy[policy] == sum(part.needs.by_policy[policy] for part in parts)


@pytest.mark.parametrize(
    "source",
    [
        "apache/access.log --capacity 2%",
        "apache/access.log --capacity 10% --cost bytes",
        "cloudphysics/cloudPhysicsIO.oracleGeneral.bin --capacity 128MiB",
    ],
)
def test_replaying_lru_at_the_stated_size_confirms_the_answer(cachegap, data, source):
    said = cachegap(f"compare {data}/{source} --solvers lru --bound-time 1").out
    best, stated = re.search(r"(\S+) at today's .* equals LRU with \S+× the disk \(([\d,]+) bytes\)", said).groups()

    def objective(solver, line):
        return cachegap(f"solve {data}/{line} --solver {solver} --json").json["objective"]

    size = int(stated.replace(",", ""))
    at, just_below = (objective("lru", re.sub(r"capacity \S+", f"capacity {n}", source)) for n in (size, size - 1))
    assert at <= objective(best, source) < just_below


def test_it_says_that_lru_gets_worse_with_more_disk(cachegap, data):
    said = cachegap(f"compare {data}/apache/access.log --capacity 10% --solvers lru --bound-time 1").out
    assert re.search("not monotone.*request miss ratio rises", said)


def test_it_is_saved_and_not_worked_out_again(cachegap, log, monkeypatch):
    line = "compare site00.csv site01.csv --cache-per-file --capacity 90 --solvers lru --target-miss 40% --out out"
    line += " --target-gap 5%"
    first = cachegap(line)
    saved = load_results("out").sizing
    assert [site.name for site in saved.sites] == SITES[:2]
    assert "no policy can do it with less than" in first.out
    with monkeypatch.context() as patched:
        patched.setattr(analysis, "size_up", None)
        assert cachegap(line).out == first.out
    cachegap(line.replace("40%", "50%"))
    assert load_results("out").sizing.total.needs != saved.total.needs
    cachegap("compare site00.csv --capacity 90 --solvers lru --no-sizing --out out")
    assert load_results("out").sizing is None


def test_the_report_leads_with_the_answer_and_needs_no_log(cachegap, log):
    line = "compare site00.csv site01.csv --cache-per-file --capacity 90 --solvers lru --target-gap 5% --out out"
    said = cachegap(line).out
    (answer,) = re.findall(r"equals LRU with .*", said)
    for path in [*Path().glob("*.csv"), Path("out/report.html")]:
        path.unlink()
    assert cachegap("report out").status == 0
    page = Path("out/report.html").read_text()
    assert page.index(answer) < page.index("<table") < page.index("Site site01")


def test_json_stays_json(cachegap, log):
    outcome = cachegap("compare site00.csv --capacity 90 --solvers lru --target-miss 40% --json")
    assert list(outcome.rows) == ["lru"]
    assert "LRU needs" in outcome.err


def test_names_of_sites_stay_text(cachegap):
    Path("odd.csv").write_text("cache,url\n" + "[red]a,1\n<b>\x1b[2J,2\n" * 3)
    said = cachegap("compare odd.csv --capacity 1 --solvers lru --sizing").out
    assert "[red]a" in said
    assert r"<b>\x1b[2J" in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("site00.csv --capacity 9 --target-miss 10", "write 10% for percent"),
        ("site00.csv --capacity 9 --target-miss 100%", "below 100%"),
        ("site00.csv site01.csv --capacity 9 --target-miss 10%", "--cache-per-file"),
        ("delivery-small --target-miss 10%", "separate caches"),
        ("placement-small --sizing", "separate caches"),
    ],
)
def test_a_question_without_an_answer_is_refused(cachegap, log, line, message):
    outcome = cachegap(f"compare {line}")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("files", ["site00.csv", "site00.csv site01.csv --cache-per-file"])
def test_the_best_possible_is_what_the_ranking_proved(cachegap, log, files):
    line = f"compare {files} --capacity 60 --cost bytes --time-limit 600 --out out"
    cachegap(f"{line} --solvers lru --target-gap 50%")  # Its looser answer is saved, and must not be reused.
    said = cachegap(f"{line} --solvers exact --sizing").out
    found = load_results("out")
    assert (found.sizing.total.bound, found.sizing.total.feasible) == (found["exact"].objective,) * 2
    assert re.search(r"any, at best \(proven\) +[\d.]+% ", said)


@pytest.mark.parametrize(
    ("name", "path", "options"),
    [
        ("apache", "data/apache/access.log", "--capacity 2% --target-miss 20%"),
        ("cdn-day", "logs/cdn-day.csv.xz", "--where 'server!=shield' --capacity 200MiB --solvers lru"),
    ],
)
def test_the_whole_answer_on_a_known_log(cachegap, capsys, data, name, path, options):
    if not (log := data.parent / path).exists():
        pytest.skip(f"{log} is missing")
    cachegap(f"compare {shlex.quote(str(log))} {options} --target-gap 1% --time-limit 600 --out out")
    sizing = load_results("out").sizing
    advice = SiteAdvice(sizing, sizing.total)
    show([*advice.sentences(), *advice.details()])
    expected = (Path(__file__).parent / "answers" / f"{name}.txt").read_text(encoding="utf-8")
    assert expected.split() == capsys.readouterr().out.split()
