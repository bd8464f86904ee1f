"""Commands as real processes: killed, run side by side, and on a cluster that loses a worker."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from cachegap.evaluation import compare, load_results

COMMAND = [sys.executable, "-P", "-m", "cachegap.evaluation.cli"]
STUDY = {"seeds": 10, "sweep": {"capacity": ["1", "2", "3", "4"]}, "settings": {"sharing": "none"}}
SOLVERS = "lru,lfu,random,belady,mine.py:Policy"
STUDY_LINE = f"compare delivery-small --solvers {SOLVERS} --seeds 10 --sweep capacity=1,2,3,4 --set sharing=none"
PATIENCE = 600
POLICY = """
import os, time
from pathlib import Path
import helper

class Policy:
    def __init__(self, weights=None):
        self.cut = helper.CUT if weights is None else int(Path(weights).read_text())

    def start(self, budget, rng):
        print("a line that is no JSON")
        os.write(1, b"and another\\n")
        with open(helper.CALLS, "a") as calls:
            calls.write("x")
        while os.path.exists(helper.HOLD) and os.path.getsize(helper.CALLS) >= int(Path(helper.HOLD).read_text()):
            Path(helper.HOLD + ".pid").write_text(str(os.getppid()))
            time.sleep(0.02)

    def decide(self, view):
        return {user: [item] for user, item in view.requests.items() if item != self.cut}
"""
RUNS_ONLY = {"report": False, "sizing": False}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start(line):
    return subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def table(comparison):
    return comparison.table.drop(columns="seconds").to_csv()


@pytest.fixture
def unbroken(tmp_path, monkeypatch):
    """The table of a study of 200 runs."""
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(POLICY)
    Path("helper.py").write_text(f"CUT, CALLS, HOLD = 1, {str(tmp_path / 'calls')!r}, {str(tmp_path / 'hold')!r}")
    found = compare("delivery-small", SOLVERS, **STUDY)
    assert len(found.results) == 200
    assert {result.status for result in found.results} <= {"optimal", "feasible"}
    Path("calls").write_text("")
    return table(found)


def test_a_study_killed_three_times_ends_with_the_same_table(unbroken):
    Path("hold").write_text("40")  # Its last run waits, so that no kill comes too late.
    for finished in sorted(random.Random(0).sample(range(1, 220), 3)):
        process = start(f"{STUDY_LINE} --out out")
        wait_until(lambda: len(list(Path("out/runs").glob("[!.]*.json"))) >= finished)  # noqa: B023
        process.kill()
        process.communicate()
    Path("hold").unlink()
    saved = {path: path.stat().st_ino for path in Path("out/runs").glob("[!.]*.json")}
    assert compare("delivery-small", SOLVERS, out="out", **RUNS_ONLY, **STUDY).reused == len(saved)
    assert saved == {path: path.stat().st_ino for path in saved}
    assert table(load_results("out")) == unbroken
    assert not list(Path("out").rglob("*draft*"))


def test_two_commands_on_one_folder_share_the_work_and_print_clean_json(unbroken):
    for shadow in ("solvers", "random", "numpy", "socket"):
        Path(f"{shadow}.py").write_text("raise SystemExit('a file of the user was imported')")
    processes = [start(f"{STUDY_LINE} --out out --json") for _ in range(2)]
    first, second = (json.loads(process.communicate(timeout=PATIENCE)[0]) for process in processes)
    assert first == second
    assert len(Path("calls").read_text()) == 40
    assert table(load_results("out")) == unbroken


def test_workers_and_their_children_die_with_a_script_that_has_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, pathlib, subprocess\n"
        "from cachegap.evaluation import solve\n"
        "def hangs(instance, budget, rng):\n"
        "    child = subprocess.Popen(['sleep', '1000'])\n"
        "    pathlib.Path('draft').write_text(f'{os.getpid()} {child.pid}')\n"
        "    os.rename('draft', 'pids')\n"
        "    sum(range(10**15))\n"
        "solve('delivery-small', hangs, time_limit=1000)\n"
    )
    script = subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path)
    wait_until((tmp_path / "pids").exists)
    started = [psutil.Process(int(pid)) for pid in (tmp_path / "pids").read_text().split()]
    script.kill()
    script.wait()

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, started)))


def test_a_cluster_that_shares_no_files_and_loses_a_worker_gives_the_same_table(unbroken, tmp_path_factory):
    from distributed import LocalCluster

    Path("weights").write_text("1")
    Path("hold").write_text("10")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **options) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        worker += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]
        empty = tmp_path_factory.mktemp("far-away")
        workers = [subprocess.Popen(worker, cwd=empty, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            solvers = SOLVERS.split(",")
            named = dict(zip(solvers, [*solvers[:-1], "mine.py:Policy:weights=weights"], strict=True))
            study = thread.submit(compare, "delivery-small", named, cluster=cluster.scheduler_address, jobs=2, **STUDY)
            wait_until(lambda: study.done() or Path("hold.pid").exists())
            assert not study.done(), study.result()
            Path("mine.py").unlink()
            Path("helper.py").unlink()
            busy = set()
            wait_until(lambda: busy.update(Path("hold.pid").read_text().split()) or busy)
            (lost, *_) = [process for process in workers if str(process.pid) in busy]
            lost.kill()
            Path("hold").write_text("1000")
            assert table(study.result(PATIENCE)) == unbroken
        finally:
            for process in workers:
                process.kill()
                process.wait()
