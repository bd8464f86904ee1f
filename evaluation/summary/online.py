"""Regret and the online gap in figures and words."""

from ..problems import BEST_FIXED, ONLINE
from ..results import Result
from .figures import Figure, field
from .standings import Group, Standing
from .statistics import Range
from .wording import amount, share


def measured(group: Group) -> list[Standing]:
    """The solvers that have a regret or an expected objective, the best first."""
    found = [one for one in group.solved if any((run.regret, run.expected) != (None, None) for run in one.solved)]
    if all(run.expected is not None for one in found for run in one.solved):
        found.sort(key=lambda one: one.mean_of(lambda run: run.expected) * (-1 if group.maximise else 1))
    return found


def figures(group: Group) -> list[Figure]:
    return list(named_figures(group).values())


def named_figures(group: Group) -> dict[str, Figure]:
    """Those that some result has."""
    if (terms := ONLINE.get(group.problem)) is None:
        return {}
    unproven = " (not proven)" if any(run.online_found is not None for run in group.results) else ""
    each = {
        "expected": Figure("expected", field("expected"), amount),
        "online_gap": Figure(f"online gap{unproven}", field("online_gap"), share),
        "regret": Figure("regret", field("regret", "regret_at_most"), amount),
        "average_regret": Figure(f"regret a {terms.round}", _average_regret, amount),
        "preloaded_regret": Figure("preloaded regret", field("preloaded_regret", "preloaded_regret_at_most"), amount),
    }
    return {name: one for name, one in each.items() if any(getattr(run, name) is not None for run in group.results)}


def notes(group: Group) -> list[str]:
    """What the figures are measured against, and what of that is proven."""
    return [line for line in (_online_note(group), _regret_note(group)) if line]


def online_sentence(standing: Standing) -> str:
    if any(run.online_gap is None for run in standing.solved):
        return ""
    gap = standing.mean_of(lambda run: run.online_gap)
    if any(run.online_bound is None for run in standing.solved):
        solver = standing.group.style.shown(ONLINE[standing.group.problem].solver)
        return "" if gap == 0 else f"Its online gap, against {solver} and not proven, is {share(gap)}."
    if gap == 0:
        return "It is proven that no online policy can expect to do better."
    return f"Its online gap is {share(gap)}, so it is provably no further than that from the best online policy."


def _average_regret(run: Result) -> Range:
    return Range.between(run.average_regret, run.average_regret if run.regret == run.regret_at_most else None)


def _online_note(group: Group) -> str:
    firsts = list({run.case: run for run in group.results if run.expected is not None}.values())
    if not firsts:
        return ""
    lead = "Online gap: by the objective that a solver's contents can expect under the request law, against"
    proven = sum(run.online_bound is not None for run in firsts)
    value = f" ({amount(firsts[0].online_bound or firsts[0].online_found or 0)})" if len(firsts) == 1 else ""
    solver = group.style.shown(ONLINE[group.problem].solver)
    unproven = f"that of {solver}{value}. This is not proven: an online policy may do better."
    if proven == len(firsts):
        return f"{lead} a bound that is proven for every online policy, even one that knows the law{value}."
    return (
        f"{lead} a proven bound on {proven:,} of the instances, and else {unproven}" if proven else f"{lead} {unproven}"
    )


def _regret_note(group: Group) -> str:
    runs = [run for run in group.results if run.regret is not None]
    if not runs:
        return ""
    closed = all(run.regret == run.regret_at_most for run in runs)
    which = "which is proven to have the best" if closed else "which may not have found the best"
    line = (
        f"Regret: what a solver loses over all {ONLINE[group.problem].round}s against {group.style.shown(BEST_FIXED)}, "
        f"{which} unchanging contents in hindsight. It can be negative."
    )
    if any(run.preloaded_regret is not None for run in runs):
        line += " Preloaded: against the best contents that are in place for free from the start."
    return line
