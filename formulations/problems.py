"""The table of the built-in problems, and their operations on any of their instances."""

from collections.abc import Mapping
from typing import Any, Literal

from .delivery import DELIVERY
from .errors import InputError, Skipped
from .hierarchy import HIERARCHY
from .instance import Instance
from .placement import PLACEMENT
from .problem import Problem
from .routing import ROUTING
from .solution import Score, Solution

PROBLEMS = {problem.name: problem for problem in (PLACEMENT, ROUTING, DELIVERY, HIERARCHY)}
TRACE = DELIVERY  # What the `from_log` of a user's problem is given.
LACKING = {
    "search": "has no search for {}",
    "replay": "is a replacement policy, and {} has no requests to replay",
    "play": "decides slot by slot, and {} has no slots",
    "from_hits": "a file of hits and misses does not tell the decisions of {}",
}


def is_built_in(problem: Problem) -> bool:
    return problem.rules is None and problem.origin in PROBLEMS.values()


def owner_of(hook: Literal["search", "replay", "play", "from_hits"], problem: Problem) -> Problem:
    """The problem itself without any rules, or else the built-in one that it inherits the hook from."""
    origin, builtin = problem.origin, PROBLEMS.get(problem.base_name)
    inherited = getattr(builtin, hook, None)
    if getattr(origin, hook) not in (None, inherited):
        return origin
    if builtin and inherited:
        return builtin
    advice = "" if problem.base_name in PROBLEMS else f"; give its Problem a {hook}"
    raise Skipped(LACKING[hook].format(problem.base_name) + advice)


def problem_of_logs(settings: Mapping[str, Any]) -> Problem:
    """Unless --problem names another."""
    from .workloads.topology import read_sites

    if any(key.partition(".")[0] in ("parent", "parent_share") for key in settings):
        return HIERARCHY
    return HIERARCHY if "sites" in settings and read_sites(str(settings["sites"])).parent is not None else DELIVERY


def problem_for(instance: Instance, problem: Problem | None = None) -> Problem:
    """The given problem on this instance, or else the instance's own."""
    if problem is None and instance.problem not in PROBLEMS:
        raise InputError(f"{instance.problem} is no built-in problem, so its Problem must be given as problem=")
    return (problem or PROBLEMS[instance.problem]).on(instance)


def score(instance: Instance, solution: Solution, problem: Problem | None = None) -> Score:
    """Check a solution and compute its objective and metrics. Raises `Infeasible` if it breaks a rule."""
    return problem_for(instance, problem).scored(instance, solution)


def empty_solution(instance: Instance) -> Solution:
    """The solution that caches nothing. Its objective is the `empty` of `captured`."""
    empty = problem_for(instance).empty
    assert empty
    return empty(instance)


def build_model(instance: Instance, problem: Problem | None = None) -> Any:
    """The instance as a plain Pyomo `ConcreteModel`. Raises `Skipped` if it is too large to build."""
    return problem_for(instance, problem).build_model(instance)
