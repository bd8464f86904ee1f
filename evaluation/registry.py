"""The built-in solvers. Those that prove bounds apply to every problem; the others are in the table of problems."""

from .problems import ALL, HEURISTICS, REPLACEMENT, Builtin

BUILTINS = (
    Builtin("auto", ALL, "solvers.auto:auto", proves=True),
    Builtin("exact", ALL, "solvers.exact:exact", "none", proves=True),
    Builtin("lp", ALL, "solvers.lp:lp", "none", proves=True),
    Builtin("lagrange", ALL, "solvers.lagrange:lagrange", "none", proves=True),
    *HEURISTICS,
)
NAMES = tuple(dict.fromkeys(builtin.name for builtin in BUILTINS))
PROVERS = tuple(builtin.name for builtin in BUILTINS if builtin.proves)


def problems_of(name: str) -> tuple[str, ...]:
    return tuple(problem for builtin in BUILTINS if builtin.name == name for problem in builtin.problems)


def find(name: str, problem: str) -> Builtin | None:
    return next((builtin for builtin in _solvers_of(problem) if builtin.name == name), None)


def default_solvers(problem: str, *, small: bool) -> list[str]:
    wanted = ("all", "small") if small else ("all",)
    return [builtin.name for builtin in _solvers_of(problem) if builtin.default in wanted]


def replacement_policies(problem: str) -> list[str]:
    return [builtin.name for builtin in _solvers_of(problem) if builtin.target == REPLACEMENT]


def builtin_in(row: str) -> str | None:
    """The built-in solver that the name of a row stands for, if any."""
    name = row.partition(":")[0].removesuffix(" (reference)")
    return name if name in NAMES else None


def _solvers_of(problem: str) -> list[Builtin]:
    return [builtin for builtin in BUILTINS if builtin.proves or problem in builtin.problems]
