"""The misses by cause, and "policy, disk or TTL?", in sentences and rows of plain text."""

from typing import NamedTuple

from ...formulations.data.units import show_bytes, show_duration
from ...formulations.solution import share
from ..shares import are_close, between, percent
from ..sizing_results import Answer, Change, Sizing, Traffic, off_the_log
from .wording import Rows, amount, measure, name_of

TITLE = "Policy, disk or TTL?"


class Step(NamedTuple):
    """One change to today's cache. A `limit` is the most that its lever can give, and nothing to act on."""

    lever: str
    what: str
    missed: Traffic
    limit: bool = False


def sentences(sizing: Sizing, answer: Answer) -> list[str]:
    """None where the log contradicts the replays, or the answer is from a release that had no such part."""
    if answer.today is None or answer.causes is None:
        return []
    measures = [sizing.in_bytes, not sizing.in_bytes] if sizing.sized else [False]
    lines = []
    if answer.today != "lru":
        lines.append(
            f"{answer.today} stands for today's policy, since it agrees with the log and LRU does not. If the real "
            "cache runs LRU, these figures do not hold."
        )
    lines += [_contradiction(answer, in_bytes) or _savings(sizing, answer, in_bytes) for in_bytes in measures]
    kept = percent(share(answer.causes.first + answer.causes.uncacheable, answer.asked.cost(sizing.in_bytes)))
    what = "first requests and replies that may not be stored" if answer.causes.uncacheable else "first requests"
    lines.append(f"None of the three saves the {what}, which are {kept} of the {_unit(sizing.in_bytes)}.")
    if not answer.expiring:
        lines.append("Nothing expires in these replays, so a longer TTL saves nothing in them.")
    return lines


def cause_rows(sizing: Sizing, answer: Answer) -> Rows:
    assert answer.causes and answer.today
    causes, asked = answer.causes, answer.asked.cost(sizing.in_bytes)

    def row(name: str, least: int, more: int = 0) -> list[str]:
        ends = least, least + more
        return [name, between(*(f"{end:,}" for end in ends)), between(*(percent(share(end, asked)) for end in ends))]

    rows = [
        row("first request", causes.first),
        row("not cacheable", causes.uncacheable),
        row("expired", causes.expired),
        row("too little room, even for the optimum", causes.room, causes.unsettled),
        row("the policy's own", causes.policy, causes.unsettled),
        row("all misses", answer.missed[answer.today].cost(sizing.in_bytes)),
    ]
    unit = _unit(sizing.in_bytes)
    return Rows([f"why {name_of(answer.today)} misses", unit, f"of all {unit}"], rows)


def change_rows(sizing: Sizing, answer: Answer) -> Rows:
    assert answer.today
    today, measures = answer.missed[answer.today], [False, True] if sizing.sized else [False]

    def figures(missed: int, in_bytes: bool) -> list[str]:
        saved = today.cost(in_bytes) - missed
        shown = f"{'-' if saved < 0 else ''}{show_bytes(abs(saved))}" if in_bytes else f"{saved:,}"
        return [percent(share(missed, answer.asked.cost(in_bytes))), shown]

    def row(name: str, missed: Traffic) -> list[str]:
        return [name, *(cell for in_bytes in measures for cell in figures(missed.cost(in_bytes), in_bytes))]

    first = row(
        f"today: {name_of(answer.today)} with {amount(sizing, answer.capacity)}{_in_all(sizing, answer)}", today
    )
    first[2::2] = [""] * len(measures)
    steps = _steps(sizing, answer)
    rows = [row(f"{step.lever}: {step.what}", step.missed) for step in steps]
    optimised = sizing.in_bytes and sizing.sized
    proven = [cell for one in measures for cell in (figures(answer.bound, one) if one == optimised else ["", ""])]
    rows.insert(sum(step.lever == "policy" for step in steps), ["policy: any, at best (proven)", *proven])
    headings = [heading for in_bytes in measures for heading in (measure(in_bytes), f"{_unit(in_bytes)} saved")]
    return Rows(["one change at a time", *headings], [first, *rows])


def _steps(sizing: Sizing, answer: Answer) -> list[Step]:
    def best(in_bytes: bool) -> str:
        missed = answer.missed
        return min(missed, key=lambda name: (missed[name].cost(in_bytes), name != answer.today, name != answer.best))

    policies = dict.fromkeys(
        name for name in (best(sizing.in_bytes), best(not sizing.in_bytes)) if name != answer.today
    )
    steps = [Step("policy", name_of(name), answer.missed[name]) for name in policies]
    return steps + [_step(sizing, answer, change) for change in answer.changes]


def _step(sizing: Sizing, answer: Answer, change: Change) -> Step:
    factor = change.factor
    if change.lever == "disk" and factor:
        size = f"{amount(sizing, factor * answer.capacity)}{_in_all(sizing, answer)}"
        return Step("disk", f"{factor}× the disk ({size})", change.missed)
    if change.lever == "disk":
        return Step("disk", "unlimited", change.missed, limit=True)
    if factor:
        examples = ", ".join(f"{show_duration(one)} to {show_duration(factor * one)}" for one in sizing.lifetimes)
        return Step("TTL", f"{factor}× every lifetime ({examples})", change.missed)
    return Step("TTL", "unlimited lifetimes", change.missed, limit=bool(sizing.lifetimes))


def _contradiction(answer: Answer, in_bytes: bool) -> str | None:
    """A replay can agree with the log by requests and not by bytes."""
    assert answer.today
    missed, asked = answer.missed[answer.today], answer.asked.cost(in_bytes)
    if not answer.recorded or are_close(share(off_the_log(missed, answer.asked, answer.recorded, in_bytes), asked)):
        return None
    known, logged = (part.cost(in_bytes) for part in answer.recorded)
    return (
        f"By {_unit(in_bytes)}, nothing is advised: the real cache missed {percent(share(logged, known))} of them, "
        f"and the replay {percent(share(missed.cost(in_bytes), asked))}."
    )


def _savings(sizing: Sizing, answer: Answer, in_bytes: bool) -> str:
    assert answer.today
    today, unit = answer.missed[answer.today].cost(in_bytes), _unit(in_bytes)
    best: dict[str, Step] = {}
    for step in sorted(_steps(sizing, answer), key=lambda step: step.missed.cost(in_bytes)):
        if not step.limit and step.missed.cost(in_bytes) < today:
            best.setdefault(step.lever, step)
    if not best:
        return f"By {unit}, none of the steps below saves anything{_but_limits(sizing, answer, in_bytes)}."
    (lever, first), *others = (
        (lever, (step.what.partition(" (")[0], percent(share(today - step.missed.cost(in_bytes), today))))
        for lever, step in best.items()
    )
    rest = "".join(f"; {what} saves {saved}" for _, (what, saved) in others)
    return f"By {unit}, {lever} comes first: {first[0]} saves {first[1]} of the {unit} missed today{rest}."


def _but_limits(sizing: Sizing, answer: Answer, in_bytes: bool) -> str:
    assert answer.today
    today = answer.missed[answer.today].cost(in_bytes)
    levers = [step.lever for step in _steps(sizing, answer) if step.missed.cost(in_bytes) < today]
    return f", short of unlimited {' or '.join(levers)}" if levers else ""


def _in_all(sizing: Sizing, answer: Answer) -> str:
    return " in all" if len(sizing.sites) > 1 and answer == sizing.total else ""


def _unit(in_bytes: bool) -> str:
    return "bytes" if in_bytes else "requests"
