"""What every registered solver promises, checked on known optima and on generated instances."""

import numpy as np
import pytest
from cachegap.evaluation import compare, registry
from cachegap.evaluation.checks import OPTIMA
from cachegap.evaluation.runner.binding import bind
from cachegap.evaluation.runner.solver import solver_from
from cachegap.formulations import Budget, load, open_source, read_instance
from cachegap.formulations.files import fingerprint
from cachegap.formulations.problems import problem_for
from cachegap.rl.policy import write_policy
from cachegap.rl.problems import METHODS
from cachegap.rl.training import train
from cachegap.rl.training_set import training_set_from
from cachegap.solvers.mip.milp import milp_of

OFFLINE = {"auto", "exact", "lp", "lagrange", "greedy", "local-search", "belady", "best-fixed", "best-expected"}
FORECASTING = {"rolling", "popular", "meta-rl", "ddpg", "maml-ddpg"}
TINY = {
    "placement": {"items": 8, "users": 6, "drift": 0},
    "routing": {"items": 12, "users": 8},
    "delivery": {"slots": 8},
    "hierarchy": {"requests": 30},
}


@pytest.mark.parametrize("name", registry.NAMES)
def test_a_solver_is_feasible_honest_and_repeatable(name, tmp_path):
    problems = registry.problems_of(name)
    instances = [read_instance(path) for problem in problems for path in sorted(OPTIMA.glob(f"{problem}-0[01].json"))]
    instances += [load(f"{problem}-small", settings=TINY[problem]) for problem in problems]
    solver = name
    if name in METHODS and not METHODS[name].mix:
        source = open_source(f"{problems[0]}-small", settings=TINY[problems[0]])
        write_policy(train(name, training_set_from(source), {"iterations": 1}), tmp_path / "policy.npz")
        solver = f"{name}:policy={tmp_path / 'policy.npz'}"
    ran = [result for result in compare(instances, [solver], time_limit=60).results if result.status != "skipped"]
    assert {result.problem for result in ran} == set(problems)
    for result in ran:
        assert result.status in ("optimal", "feasible"), result.message
        instance, budget = result.load_instance(), Budget(60)
        milp = milp_of(problem := problem_for(instance), instance)
        point = milp.point(result.solution)
        assert not len(milp.form.broken_rows(point))
        assert milp.form.value(point) == pytest.approx(result.objective)
        # Again in this process, since a worker passes on only the bounds of the solvers that prove.
        repeated = bind(solver_from(solver), problem).run(instance, budget, np.random.default_rng(0))
        assert fingerprint(repeated) == fingerprint(result.solution)
        assert budget.bound == result.own_bound
        assert (budget.bound is not None) == (name in registry.PROVERS)
        shown_the_demand = name in FORECASTING and getattr(instance, "forecast", ()) is None
        assert result.online == (name not in OFFLINE and not shown_the_demand)


def test_a_solver_for_another_problem_is_skipped():
    result = compare(OPTIMA / "placement-00.json", ["belady"])["belady"]
    assert (result.status, result.message) == ("skipped", "is for delivery, not placement")


def test_similarity_over_greedy_knew_the_future():
    assert compare(OPTIMA / "routing-00.json", "similarity:placement=greedy").results[0].online is False


def test_without_its_extra_a_learned_solver_is_skipped_with_the_command_to_install_it():
    from cachegap.evaluation.runner.loading import load_builtin
    from cachegap.formulations import Skipped

    with pytest.raises(Skipped, match=r'pip install "\.\[rl\]"'):
        load_builtin(registry.find("meta-rl", "placement")._replace(needs=("no_such_library",)))
