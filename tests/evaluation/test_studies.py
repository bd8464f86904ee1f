"""Sweeps, study files, and what the results folder reuses."""

import errno
import json
import os
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from cachegap.evaluation import compare, load_results
from cachegap.evaluation.study import dispatch
from cachegap.formulations import InputError, empty_solution, score, write
from cachegap.formulations.workloads import log_source

# It notes each of its runs, and fails while the file "fail" is there.
COUNTED = """
from pathlib import Path
from cachegap.formulations import empty_solution
import helper

def policy(instance, budget, rng, *, weights=None):
    with open("calls", "a") as calls:
        calls.write("x")
    assert not Path("fail").exists()
    budget.metrics["level"] = helper.LEVEL
    return empty_solution(instance)
"""
RUNS_ONLY = {"report": False, "sizing": False}


def calls():
    return len(Path("calls").read_text())


@pytest.fixture
def counted(cachegap, trace):
    write(trace, "trace.json")
    Path("mine.py").write_text(COUNTED)
    Path("helper.py").write_text("LEVEL = 1")


def test_a_sweep_covers_every_source_value_and_seed(cachegap, counted):
    line = "compare trace.json delivery-small --solvers lru,exact --set warmup=0 --sweep capacity=0,1 --seeds 2"
    rows = cachegap(f"{line} --sweep sharing=none,multicast --jobs 2 --json").json
    lru = [row for row in rows if row["solver"] == "lru"]
    assert len({(row["source"], *row["sweep"].values(), row["seed"]) for row in lru}) == len(lru) == 16
    assert {row["objective"] for row in lru if row["source"] == "trace" and row["sweep"]["capacity"] == "0"} == {8}
    # The file is one instance whatever the seed, so its bound is proven once. The scenario gives one for each seed.
    assert [row["source"] for row in rows if row["solver"] == "exact"] == ["trace"] * 4 + ["delivery-small"] * 8
    assert "Means over 2 seeds, where there are several." in cachegap(line).out


def test_seeds_may_be_listed(cachegap, counted):
    assert [row["seed"] for row in cachegap("compare trace.json --solvers lru --sweep seed=7,3 --json").json] == [7, 3]


def test_values_in_brackets_are_swept_whole(cachegap):
    line = "compare placement-small --solvers popular --set items=6 --sweep weights=[1,0,0],[0,0,1] --json"
    assert [row["sweep"]["weights"] for row in cachegap(line).json] == ["[1,0,0]", "[0,0,1]"]


def test_windows_of_a_log_are_paired_and_the_log_is_read_once(cachegap, monkeypatch):
    items = np.random.default_rng(0).integers(12, size=400)
    Path("log.csv").write_text("time,item\n" + "".join(f"{time},{item}\n" for time, item in enumerate(items)))
    monkeypatch.setattr(log_source, "read_files", reader := Mock(wraps=log_source.read_files))
    rows = cachegap("compare log.csv --sweep capacity=2,4 --windows 3 --solvers lru,fifo --json").json
    assert (len(rows), reader.call_count) == (12, 1)
    assert {(row["case"], row["window"]) for row in rows} == {(case, case % 3) for case in range(6)}
    assert len({row["fingerprint"] for row in rows}) == 6


def test_a_study_file_is_the_command_and_its_files_lie_beside_it(cachegap, counted):
    Path("study.toml").write_text(
        'sources = ["trace.json"]\nsolvers = ["lru", "mine.py:policy"]\nseeds = 2\n'
        '[set]\ncost = "bytes"\n[sweep]\ncapacity = [1, 2]'
    )
    typed = cachegap(
        "compare trace.json --solvers lru,mine.py:policy --seeds 2 --cost bytes --sweep capacity=1,2 --json"
    )
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    filed = cachegap("compare ../study.toml --json")
    assert [row["key"] for row in filed.json] == [row["key"] for row in typed.json]
    assert len(cachegap("compare ../study.toml --seeds 1 --capacity 2 --json").json) == 2
    Path("typo.toml").write_text('sources = ["delivery-small"]\nsolver = ["lru"]')
    assert "typo.toml: unknown key 'solver'; did you mean 'solvers'?" in cachegap("compare typo.toml").err


def test_nothing_finished_runs_again_and_nothing_stale_is_reused(counted):
    Path("weights.txt").write_text("1")

    def runs(**changes):
        before = calls() if Path("calls").exists() else 0
        found = compare("trace.json", "mine.py:policy:weights=weights.txt", out="out", **RUNS_ONLY, **changes)
        return calls() - before, found.results[0].metrics["level"]

    assert [runs(), runs()] == [(1, 1), (0, 1)]
    for changes in ({"seed": 1}, {"time_limit": 5}, {"capacity": 1}, {"target_gap": 0.1}):
        assert [runs(**changes), runs(**changes)] == [(1, 1), (0, 1)]
    for name, text in (("helper.py", "LEVEL = 2"), ("mine.py", COUNTED + "\n"), ("weights.txt", "2")):
        Path(name).write_text(text)
        assert [runs(), runs()] == [(1, 2), (0, 2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dispatch, "code_version", lambda: "the next release")
        assert runs() == (1, 2)


def test_an_object_is_keyed_by_its_code_and_state(trace, tmp_path):
    def reused(level):
        class Policy:
            def decide(self, view):
                return {user: [item] for user, item in view.requests.items() if item >= level}

        return compare(trace.replace(known={"optimum": 4}), [Policy()], out=tmp_path, **RUNS_ONLY).reused

    assert [reused(1), reused(1), reused(2)] == [0, 1, 0]


def test_failures_and_damaged_runs_are_retried(counted):
    def status():
        return compare("trace.json", "mine.py:policy", out="out", **RUNS_ONLY).results[0].status

    Path("fail").touch()
    assert status() == "failed"
    Path("fail").unlink()
    assert (status(), status(), calls()) == ("feasible", "feasible", 2)
    for count, pattern in enumerate(("*.npz", "*.json"), 3):
        for path in Path("out/runs").glob(pattern):
            path.write_bytes(path.read_bytes()[:20])
        assert (status(), calls()) == ("feasible", count)


def test_a_folder_alone_gives_results_instances_and_solutions(counted):
    made = compare("trace.json", ["exact", "lru"], sweep={"capacity": np.arange(1, 3)}, out="out", **RUNS_ONLY)
    Path("trace.json").unlink()
    loaded = load_results(Path("out").rename("moved"))
    assert loaded.results == made.results
    assert "cachegap" in loaded.versions
    assert all(score(r.load_instance(), r.solution).objective == r.objective for r in loaded.results)
    index = Path("moved/results.json")
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="format is 2"):
        load_results("moved")


def test_a_full_disk_loses_no_finished_run(cachegap, counted):
    line = "compare trace.json --solvers mine.py:policy --seeds 6 --out out --json"
    real_fsync = os.fsync

    def fsync(descriptor):
        if Path("calls").exists() and calls() >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        full = cachegap(line)
    assert (full.status, len(full.json)) == (2, 3)
    assert "No space left" in full.err
    assert not list(Path("out").rglob("*draft*"))
    assert (len(cachegap(line).json), calls()) == (6, 7)


def test_files_of_others_are_never_overwritten(counted):
    Path("theirs").mkdir()
    Path("theirs/results.csv").write_text("precious")
    with pytest.raises(InputError, match="not from cachegap"):
        compare("trace.json", "lru", out="theirs", **RUNS_ONLY)
    compare("trace.json", "lru", out="ours", **RUNS_ONLY)
    Path("trace.json").rename("ours/results.json")
    with pytest.raises(InputError, match="is an input"):
        compare("ours/results.json", "lru", out="ours", **RUNS_ONLY)


def test_solvers_of_one_name_keep_their_own_rows(trace):
    found = compare(trace, [lambda i, *_: empty_solution(i), lambda *_: None, "lru", "lru"])
    assert sorted(found.table["solver"]) == ["<lambda>", "<lambda> (2)", "lru"]
