"""What a problem plugs in beside its model, and how a solver is marked. Built-in ones and users' go the same way."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from numpy.random import Generator

from .data.arrays import Floats
from .solution import Solution

if TYPE_CHECKING:
    from ..solvers.bracket import Bracket
    from ..solvers.mip.milp import Milp
    from ..solvers.rounds import Relaxation
    from ..solvers.yardsticks import Expectation


class Search(Protocol):
    """What `Problem.search` makes. Each method gives the solutions that it finds to `incumbent.offer`."""

    def greedy(self, *, perturbed: bool = False) -> None:
        """Build a solution from nothing. With `perturbed`, make a random change to the order of its choices."""

    def improve(self, effort: int, /) -> None:
        """Search near `incumbent.solution`, for a time in proportion to `effort`, or until `incumbent.done()`."""


class OnlineBound(NamedTuple):
    """How online solvers are measured. `expectation(instance)` is asked where the instance has `probabilities`.

    Where that has no bound of its own, the run of `solver` gives one, or else its expected objective stands in.
    `averaged` says that the objective is a mean over the rounds, where regret is a sum.
    """

    expectation: Callable[[Any], "Expectation"]
    solver: str
    averaged: bool = False


class Bounds(NamedTuple):
    """Ways to prove a bound without the whole Pyomo model. Each is optional, and that it holds is your claim.

    - `loose(instance)` returns a bound that needs no search, so that there is one however little time is left.
    - `relaxation(bracket, rng)` returns an object with the methods `tighten(effort)`, `polish(effort)` and `finish()`.
      They call `bracket.prove(bound)` and `bracket.offer(solution)`. `auto` and `lagrange` run it in rounds of doubling
      effort.
    """

    loose: Callable[[Any], float] | None = None
    relaxation: Callable[["Bracket", Generator], "Relaxation"] | None = None
    # A solution that needs no search.
    quick_solution: Callable[[Any], Solution] | None = None
    # `milp(instance, most_terms)` is a reduced MILP. It takes the place of the Pyomo model in every solver.
    milp: Callable[[Any, int], "Milp"] | None = None
    # Offers a solution from a point of the LP relaxation of that MILP.
    round: Callable[["Bracket", Generator, "Milp", Floats], None] | None = None
    # The relaxation with the rows of the bracket's variant in it, or None where its rule does not allow that.
    variant_relaxation: Callable[["Bracket", Generator], "Relaxation | None"] | None = None
    # `variant_model(instance, extension)` is the model that a variant's rule joins, or None for the plain one.
    variant_model: Callable[[Any, Any], Any] | None = None
    # Besides greedy: the quick heuristics that can beat `auto`, each with the instances on which it can.
    rivals: tuple[tuple[Callable[..., Solution], Callable[[Any], bool]], ...] = ()
    online: OnlineBound | None = None


def online(solver: Callable[..., Any], unless: Callable[..., bool] | None = None) -> Callable[..., Any]:
    """Mark a solver function as one that decides from the past alone. Use it as a decorator, or call it.

    The function is still given the whole instance, so this is your claim. It is then ranked with the online solvers,
    and is scored on a whole run or not at all. `unless` takes some of its options by name, and says whether
    they let it see the future.
    """

    @wraps(solver)
    def marked(*arguments: Any, **options: Any) -> Any:
        return solver(*arguments, **options)

    def is_online(**options: Any) -> bool:
        if unless is None:
            return True
        given = signature(solver).bind_partial(**options)
        given.apply_defaults()
        return not unless(**{name: given.arguments[name] for name in signature(unless).parameters})

    vars(marked)["online"] = is_online
    if isinstance(solver, partial):
        marked.__name__ = getattr(solver.func, "__name__", marked.__name__)
    return marked
