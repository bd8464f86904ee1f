"""Every offline solver against optima that were found without any of them."""

import csv
from unittest.mock import create_autospec

import numpy as np
import pytest
from cachegap.formulations import Budget, PlacementInstance, gaps, load, score
from cachegap.formulations.problems import PROBLEMS, problem_for
from cachegap.heuristics.local_search import greedy, local_search
from cachegap.solvers.auto import auto
from cachegap.solvers.coded.params import CodedParams, ColumnParams
from cachegap.solvers.coverage.params import RelaxationParams
from cachegap.solvers.exact import exact
from cachegap.solvers.lagrange import lagrange
from cachegap.solvers.lp import lp
from cachegap.solvers.traces.multipliers import Blocks
from cachegap.solvers.traces.params import MultiplierParams, TraceParams
from known import NAMES, known, run, ticking, tuned
from tiny import KINDS, brute_force


def assert_brackets(instance, optimum, objective, bound):
    assert not gaps.beats(problem_for(instance), optimum, objective)
    assert not gaps.beats(problem_for(instance), bound, optimum)


def assert_all_agree(instance, optimum):
    for solver in (exact, auto):
        objective, bound = run(solver, instance)
        assert gaps.equal(problem_for(instance), optimum, objective), solver
        assert gaps.equal(problem_for(instance), bound, objective), solver
    for solver in (lp, lagrange):
        assert_brackets(instance, optimum, *run(solver, instance))
    for objective, bound in (run(greedy, instance, restarts=2), run(local_search, instance)):
        assert bound is None
        assert not gaps.beats(problem_for(instance), optimum, objective)


@pytest.mark.parametrize("name", NAMES)
def test_known_optima(name):
    assert_all_agree(known(name), known(name).known["optimum"])


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.parametrize("problem", KINDS)
def test_brute_force(problem, seed):
    instance = KINDS[problem](np.random.default_rng(seed))
    assert_all_agree(instance, brute_force(instance))


@pytest.mark.parametrize("problem", KINDS)
def test_every_bound_is_valid_whenever_its_solver_is_stopped(problem, monkeypatch):
    # Tiny instances then take the paths of large ones: multipliers on blocks, and searches that give up.
    traces = TraceParams(MultiplierParams(first_blocks=3))
    posed = PROBLEMS[KINDS[problem](np.random.default_rng(0)).problem]
    if posed.name == "delivery":
        posed = tuned(posed, traces=traces, coded=CodedParams(columns=ColumnParams(most_work=1)))
    elif posed.name == "hierarchy":
        posed = tuned(posed, traces=traces)
    else:
        posed = tuned(posed, RelaxationParams(exact_states=20))
    monkeypatch.setattr(Blocks, "__init__", blocks := create_autospec(Blocks.__init__, side_effect=Blocks.__init__))
    for seed in range(100, 140):
        instance = KINDS[problem](np.random.default_rng(seed))
        optimum, reports = brute_force(instance), []
        for solver in (auto, lagrange, lp, exact):
            for ticks in (0, 4, 15, 200):
                budget = ticking(ticks, listener=lambda *report, into=reports: into.append(report))
                objective, bound = run(solver, instance, budget, problem=posed)
                assert_brackets(instance, optimum, objective, bound)
        for solution, bound in reports:
            assert bound is None or not gaps.beats(problem_for(instance), bound, optimum)
            assert solution is None or not gaps.beats(
                problem_for(instance), optimum, score(instance, solution).objective
            )
    if problem == "hierarchy":
        assert any(
            len(steps) > 1 and sum(steps) >= params.first_blocks
            for _, steps, _, _, params in (one.args for one in blocks.call_args_list)
        )


def test_kplib(data):
    with (data / "kplib" / "optima.csv").open() as table:
        optima = list(csv.DictReader(table))
    assert len(optima) == 26
    for row in optima:
        _, capacity, *numbers = map(int, (data / "kplib" / row["file"]).read_text().split())
        instance = PlacementInstance(
            size=numbers[1::2],
            capacity=[capacity],
            backhaul=[1e7],
            links=[[0, 0, 1e7]],
            demand=[[0, 0, item, profit] for item, profit in enumerate(numbers[::2])],
            weights=[[1, 0, 0]],
        )
        optimum = int(row["optimum"]) / sum(numbers[::2])
        assert run(auto, instance) == pytest.approx((optimum, optimum), rel=1e-9), row["file"]
        assert_brackets(instance, optimum, *run(exact, instance, Budget(1)))


@pytest.mark.parametrize(("capacity", "lower", "upper"), [("16MiB", 86_683, 86_705), ("128MiB", 72_016, 72_029)])
def test_cloudphysics_agrees_with_the_published_bracket(data, capacity, lower, upper):
    objective, bound = run(auto, load(data / "cloudphysics" / "cloudPhysicsIO.oracleGeneral.bin", capacity=capacity))
    assert bound <= upper
    assert lower <= objective <= 1.001 * bound


@pytest.mark.parametrize("name", ["placement-medium", "routing-medium"])
def test_medium_networks_are_certified(name):
    instance = load(name)
    objective, bound = run(auto, instance, Budget(3600, target_gap=0.001))
    assert run(greedy, instance)[0] < objective <= bound <= 1.0011 * objective
