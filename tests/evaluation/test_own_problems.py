"""Users' variants and new problems, through every command."""

import csv
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pyomo.environ as pyo
import pytest
from cachegap.evaluation import check, compare, load_results, solve, write_report
from cachegap.evaluation.checks import OPTIMA
from cachegap.formulations import PLACEMENT, InputError, PlacementSolution, load, read_instance, write

TINY = "placement-small --set items=6 --set users=8 --set slots=2 --capacity 40%"
SETTINGS = {"items": 6, "users": 8, "slots": 2, "capacity": "40%"}
VARIANTS = """
import pyomo.environ as pyo
from cachegap.formulations import DELIVERY, PLACEMENT, PlacementSolution

print("imported")


def stored(model):
    return sum(model.store[t, n, f] for t in model.SLOTS for n in model.STATIONS for f in model.ITEMS)


def licence(instance, model, *, copies: int = 1):
    import helper

    model.licence = pyo.Constraint(expr=stored(model) <= copies * helper.ONE)


def quota(instance, model, *, least: int = 1):
    model.quota = pyo.Constraint(expr=stored(model) >= least)


def fewest(instance, model):
    quota(instance, model, least=2)
    model.del_component(model.objective)
    model.objective = pyo.Objective(expr=stored(model), sense=pyo.minimize)


def reward(instance, model):
    model.bonus = pyo.Var(domain=pyo.NonNegativeReals)
    return -model.bonus


def first(instance, budget, rng, *, copies=0, problem=None):
    budget.metrics.update(copies=copies, posed=problem.extension.instance is instance)
    lists = [[[] for _ in range(instance.caches)] for _ in range(instance.slots)]
    lists[0][0] = [0]
    return PlacementSolution(lists)


class Online:
    def __init__(self, problem, copies):
        assert problem.extension is None and problem.settings == {"copies": copies}

    def decide(self, view):
        return [[] for _ in range(view.expected.caches)]


licensed = PLACEMENT.variant("licensed", licence)
required = PLACEMENT.variant("required", quota)
turned = PLACEMENT.variant("turned", fewest)
unbounded = PLACEMENT.variant("unbounded", reward)
nonlinear = PLACEMENT.variant("nonlinear", lambda instance, model: stored(model) ** 2)
raising = PLACEMENT.variant("raising", lambda instance, model: 1 / 0)
clashing = PLACEMENT.variant("clashing", lambda instance, model, *, zipf=1: None)
misnamed = PLACEMENT.variant("routing", licence)
taxed = DELIVERY.variant("taxed", lambda instance, model: 100)
"""
NEW = """
from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
from cachegap.formulations import Infeasible, Instance, Problem, Score, Solution


@dataclass(frozen=True, kw_only=True)
class Videos(Instance):
    views: np.ndarray


@dataclass(frozen=True)
class Kept(Solution):
    stored: np.ndarray


def generate(rng, items: int = 6, room: int = 9):
    return Videos(size=rng.integers(1, 6, items), capacity=[room], views=rng.integers(1, 99, items))


def score(instance, solution):
    if instance.size @ solution.stored > instance.capacity[0]:
        raise Infeasible("it does not fit")
    return Score(instance.views @ (1 - solution.stored), {"kept": solution.stored.sum()})


def build_model(instance):
    model, items = pyo.ConcreteModel(), range(instance.items)
    model.x = pyo.Var(items, domain=pyo.Binary)
    model.room = pyo.Constraint(expr=sum(int(instance.size[f]) * model.x[f] for f in items) <= instance.capacity[0])
    model.objective = pyo.Objective(expr=sum(int(instance.views[f]) * (1 - model.x[f]) for f in items))
    return model


def extract(instance, model):
    return Kept(np.array([round(x.value) for x in model.x.values()]))


def smallest(instance, budget, rng):
    return Kept(np.eye(instance.items, dtype=int)[instance.size.argmin()])


videos = Problem(
    name="videos", maximise=False, integral=True, instance=Videos, solution=Kept,
    score=score, build_model=build_model, extract=extract, generate=generate,
)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(VARIANTS)
    Path("helper.py").write_text("ONE = 1")
    Path("new.py").write_text(NEW)


def fewest_misses(instance):
    choices = (x for x in product((0, 1), repeat=instance.items) if instance.size @ x <= instance.capacity[0])
    return min(instance.views.sum() - instance.views @ x for x in choices)


def test_a_swept_option_reaches_the_rule_and_the_solvers(cachegap):
    solvers = "auto,greedy,mine.py:first,mine.py:Online"
    ran = cachegap(f"compare {TINY} --problem mine.py:licensed --sweep copies=1,2 --solvers {solvers} --json")
    assert ran.status == 0
    rows = {(row["solver"], row["sweep"]["copies"]): row for row in ran.json}
    assert rows["auto", "1"]["objective"] < rows["auto", "2"]["objective"]
    for copies in "12":
        auto, greedy, first, online = (rows[solver, copies] for solver in solvers.split(","))
        assert (auto["status"], auto["problem"], auto["base"]) == ("optimal", "licensed", "placement")
        assert greedy["status"] == "infeasible" and "licence" in greedy["message"]
        assert (first["metrics"]["copies"], first["metrics"]["posed"]) == (int(copies), 1)
        assert (online["captured"], online["options"]) == (0, {"copies": copies})
    assert "mine" not in sys.modules


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("compare @ --set copies=0 --solvers auto,greedy", 0),
        ("compare @ --set copies=0 --solvers auto,mine.py:first", 1),
        ("solve @ --solver greedy", 1),
    ],
)
def test_only_a_built_in_heuristic_may_break_the_rule(cachegap, line, status):
    assert cachegap(line.replace("@", f"{TINY} --problem mine.py:licensed")).status == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine.py:nonlinear", "is not linear"),
        ("mine.py:unbounded", "the objective is unbounded"),
        ("mine.py:raising", "ZeroDivisionError: division by zero (mine.py, line"),
        ("mine.py:clashing --set zipf=2", "zipf is both an option of the problem and a setting"),
        ("mine.py:licensed --sweep copies=1,x", "copies=x: should be a valid integer"),
        ("mine.py:licensed --set copys=1", "own options are copies"),
        ("mine.py:requierd", "did you mean 'required'"),
        ("mine.py:licence", "a function, not a Problem"),
        ("mine.py:misnamed", "a name of its own"),
        ("mine.py:taxed", "is a placement problem, not delivery"),
        ("mine.py", "name the problem too"),
        ("broken.py:x", "NameError: name 'oops' is not defined (broken.py, line 1)"),
        ("absent.module:x", "there is no module"),
    ],
)
def test_a_bad_problem_is_refused_once(cachegap, arguments, message):
    Path("broken.py").write_text("oops")
    ran = cachegap(f"compare {TINY} --solvers auto,greedy --seeds 2 --jobs 2 --problem {arguments}")
    assert (ran.status, ran.err.count(message), ran.out) == (2, 1, ""), ran.err


def test_a_point_without_a_solution_does_not_end_the_sweep(cachegap):
    ran = cachegap(f"compare {TINY} --problem mine.py:required --sweep least=1,999 --solvers greedy --out out")
    assert ran.status == 0
    assert "It is proven that there is no solution on 1 instance." in ran.out
    assert ["999", "no", "solution", "infeasible"] in map(str.split, ran.out.splitlines())
    assert "required has no solution on this instance, as auto proved." in Path("out/report.md").read_text()
    assert "nothing cached" not in ran.out
    some, none = load_results("out").results
    assert (some.empty, some.captured, some.proven, some.unsolvable) == (None, None, True, False)
    assert (none.status, none.best_known, none.unsolvable) == ("infeasible", None, True)
    page = Path("out/report.html").read_text()
    assert "no solution on 1 instance" in page and "hit ratio" in page
    assert "by weighted term" not in page
    assert "| 0 of 1 |" in Path("out/summary.md").read_text()
    assert list(Path("out/plans").iterdir())
    alone = cachegap(f"solve {TINY} --problem mine.py:required --set least=999")
    assert alone.status == 1 and "has no solution" in alone.out
    checked = cachegap("check --solver greedy --baseline out --problem mine.py:required")
    assert (checked.status, "1 skipped" in checked.out) == (0, True)
    assert "nothing was checked" in cachegap(f"check {TINY} --problem mine.py:required --set least=999").out


def test_a_bound_without_a_solution_counts_and_is_saved(cachegap):
    line = "compare videos --problem new.py:videos --solvers lp --out out"
    assert cachegap(line).status == 0
    lp = load_results("out")["lp"]
    assert lp.own_bound is not None and lp.status == "unsolved"
    cachegap(line)
    assert load_results("out").reused == 2


def test_a_turned_direction_ranks_the_other_way(cachegap):
    ran = cachegap(f"compare {TINY} --problem mine.py:turned --solvers greedy,auto --out out")
    assert "(turned, lower is better)" in ran.out
    best, other = load_results("out").results
    assert (best.solver, best.objective, best.maximise) == ("auto", 2, False)
    assert other.gap == pytest.approx(other.objective / 2 - 1) and other.gap > 0
    assert "above the proven optimum" in Path("out/summary.md").read_text()


def test_known_and_sizing_are_of_the_unchanged_problem(cachegap):
    path = OPTIMA / "delivery-paging.json"
    taxed = compare(path, "lru", problem="mine.py:taxed", out="out")
    assert (taxed["lru"].bound, taxed["lru"].reference) == (read_instance(path).known["optimum"] + 100, "auto")
    assert taxed.sizing is None
    plain = compare(path, "lru", out="out", report=False)
    assert (plain.reused, plain["lru"].objective) == (0, taxed["lru"].objective - 100)
    assert "cannot store that of taxed" in cachegap(f"build {path} --problem mine.py:taxed --solve --out a.json").err
    assert "know nothing of taxed" in cachegap(f"compare {path} --problem mine.py:taxed --sizing").err
    assert not Path("a.json").exists()


def test_a_variant_is_solved_scored_and_exported(cachegap):
    source = f"{TINY} --problem mine.py:licensed"
    best = cachegap(f"solve {source} --set copies=2 --out best.json --json").json
    assert cachegap(f"score {source} best.json --set copies=2 --json").json["objective"] == best["objective"]
    assert "constraint licence by 1" in cachegap(f"score {source} best.json").out
    assert cachegap(f"build {source} --set copies=2 --out model.lp").status == 0
    import highspy

    highs = highspy.Highs()
    highs.readModel("model.lp")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(best["objective"])


def test_a_study_resumes_until_the_problem_changes(cachegap):
    Path("sub").mkdir()
    for name in ("mine.py", "helper.py"):
        Path(name).rename(f"sub/{name}")
    write(load("placement-small", settings=SETTINGS), "sub/tiny.json")
    Path("sub/study.toml").write_text('sources=["tiny.json"]\nproblem="mine.py:licensed"\nsolvers=["auto"]\nout="out"')

    def run(more=""):
        objective = cachegap(f"compare sub/study.toml --json {more}").json[0]["objective"]
        return load_results("sub/out").reused, objective

    first, again, other = run(), run(), run("--set copies=2")
    Path("sub/helper.py").write_text("ONE = 2")
    assert (first[0], again, other[0], run()) == (0, (1, first[1]), 0, other)
    assert other[1] > first[1]


def test_a_baseline_keeps_the_options_of_its_variant(cachegap):
    cachegap(f"compare {TINY} --problem mine.py:licensed --sweep copies=1,2 --solvers auto --out before")
    line = "check --solver auto --baseline before"
    again = cachegap(f"{line} --problem mine.py:licensed --json")
    assert (again.status, [row["options"]["copies"] for row in again.json]) == (0, ["1", "2"])
    assert "name it with --problem" in cachegap(line).err
    assert "which is not required" in cachegap(f"{line} --problem mine.py:required").err
    assert "has no run on this instance" in cachegap(f"{line} {TINY}").out


def test_a_new_problem_passes_through_every_command(cachegap):
    source = "videos --problem new.py:videos"
    assert cachegap(f"build {source} --solve --out a.json").status == 0
    assert cachegap(f"build {source} --out a.mps").status == 0
    solved = cachegap("solve a.json --problem new:videos --out best.npz --json").json
    assert solved["objective"] == json.loads(Path("a.json").read_text())["known"]["optimum"]
    assert cachegap(f"score {source} best.npz --json").json["objective"] == solved["objective"]
    rows = cachegap("compare a.json --problem new.py:videos --solvers lru --solution best.npz --json").rows
    assert (rows["best.npz"]["status"], rows["best.npz"]["reference"]) == ("optimal", "known")
    assert rows["lru"]["status"] == "skipped"
    assert set(cachegap(f"compare {source} --json").rows) == {"auto"}
    assert cachegap("check --problem new.py:videos --seeds 2 --out before").status == 0
    assert cachegap("check --problem new.py:videos --baseline before").status == 0
    with pytest.raises(AssertionError, match="and was"):
        check("new.py:smallest", problem="new.py:videos", baseline="before")
    check("new.py:smallest", problem="new.py:videos", baseline="before", tolerance="9999%")


def test_a_folder_opens_and_reports_without_the_code(cachegap):
    Path("sub").mkdir()
    Path("sub/study.toml").write_text('sources=["videos"]\nproblem="../new.py:videos"\nsweep={room=[5, 9]}\nseeds=2')
    assert cachegap("compare sub/study.toml --solvers new.py:smallest --out out").status == 0
    Path("new.py").write_text("open('ran', 'w')")
    results = load_results("out").results
    assert [result.bound for result in results] == [fewest_misses(result.load_instance()) for result in results]
    assert results[0].solution.stored.sum() == 1
    assert "The metrics of each solver" in write_report("out").read_text()
    with Path("out/results.csv").open() as file:
        assert [row["objective"] for row in csv.DictReader(file)] == [str(result.objective) for result in results]
    assert not Path("ran").exists()
    assert not [path for path in Path("out").rglob("*.npz") if b"new" in path.read_bytes().partition(b"}")[0]]


def test_a_scorer_that_raises_is_named(cachegap):
    Path("new.py").write_text(NEW.replace('raise Infeasible("it does not fit")', "pass\n    {}['key']"))
    ran = cachegap("solve videos --problem new.py:videos --solver new.py:smallest")
    assert ran.status == 2 and "KeyError: 'key' (new.py, line" in ran.err


def test_a_script_defines_the_problem_and_resumes():
    ending = """
from cachegap.evaluation import compare
found = compare(generate(np.random.default_rng(0)), ["auto", smallest], problem=videos, out="out", report=False)
assert all(type(result.solution) is Kept for result in found.results)
print(found.reused, *(result.status for result in found.results))
"""
    Path("script.py").write_text(NEW + ending)
    printed = [subprocess.check_output([sys.executable, "script.py"], text=True) for _ in range(2)]
    assert printed == ["0 optimal feasible\n", "2 optimal feasible\n"]


def test_the_caller_may_have_imported_the_file_too(monkeypatch):
    monkeypatch.syspath_prepend(os.fspath(Path.cwd()))
    new = __import__("new")
    try:
        instance = load("videos", problem=new.videos)
        for problem, solver in ((new.videos, "new.py:smallest"), ("new.py:videos", new.smallest)):
            (result,) = compare(instance, [solver], problem=problem, out="out", report=False).results
            assert (result.bound, result.solution.stored.sum()) == (fewest_misses(instance), 1)
        assert sys.modules["new"] is new
        with pytest.raises(InputError, match="name your own"):
            solve(instance)
    finally:
        del sys.modules["new"]


def test_a_variant_as_an_object_keeps_its_built_in_base():
    def nothing(instance, model, *, most=0):
        model.nothing = pyo.Constraint(expr=sum(model.store.values()) <= most)

    def same_base(instance, budget, rng, *, problem):
        from cachegap.formulations.problems import PROBLEMS

        assert problem.base is PROBLEMS["placement"]
        return problem.empty(instance)

    instance = load("placement-small", settings=SETTINGS)
    posed = PLACEMENT.variant("nothing", nothing).on(instance)
    assert compare(instance, [same_base], problem=posed)["same_base"].status == "optimal"


def test_a_better_solution_starts_the_reference_again(monkeypatch):
    """The stand-in for auto proves the true bound only from a start."""
    instance = load("placement-small", settings=SETTINGS)
    best = solve(instance, "exact")
    write(best.solution, "best.json")
    nothing = PlacementSolution([[[]] * instance.caches] * instance.slots)

    def weak(job, shared, *_):
        from cachegap.evaluation.results import Run

        started.append(job.start is not None)
        solution = job.start.opened(PlacementSolution) if job.start else nothing
        return Run("feasible", shared.score(solution).objective, best.bound if job.start else 9.0), solution

    started = []
    monkeypatch.setattr("cachegap.evaluation.study.harness.run", weak)
    for expected in ([False, True], []):
        started.clear()
        found = compare(instance, ["auto"], solutions=["best.json"], out="out", report=False)
        assert (started, found["best.json"].status) == (expected, "optimal")
    assert compare(instance, ["auto"])["auto"].bound == 9
    assert started == [False]


def test_a_worker_hands_the_start_to_the_prover():
    from threading import Event

    from cachegap.evaluation.runner import channel, messages, problem, run, solver

    instance = load("placement-small", settings=SETTINGS)
    start = solve(instance, "greedy")
    resume = solver.solver_from(lambda instance, budget, rng: budget.start)
    job = messages.Job(resume, problem.NamedProblem("placement"), 0, 9, start=channel.Packed(start.solution))
    assert run.run(job, run.SharedInstance(instance, PLACEMENT), Event())[0].objective == start.objective


def test_a_cluster_needs_no_file_of_the_problem(monkeypatch):
    from cachegap.evaluation.runner import cluster
    from distributed import LocalCluster

    def sent(self, *arguments, real=cluster.Cluster.run):
        Path("new.py").unlink(missing_ok=True)
        return real(self, *arguments)

    monkeypatch.setattr(cluster.Cluster, "run", sent)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options) as local:
        found = compare("videos", "auto,new.py:smallest", problem="new.py:videos", cluster=local.scheduler_address)
    assert [result.status for result in found.results] == ["optimal", "feasible"]
    assert found["auto"].objective == fewest_misses(found["auto"].load_instance())
