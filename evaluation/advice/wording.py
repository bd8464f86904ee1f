"""The answer in sentences and rows, the same in the terminal and in the report. All of it is plain text."""

from typing import NamedTuple

from ...formulations.data.units import counted, show_bytes
from ...formulations.solution import share
from ..shares import POINTS, between, percent
from ..sizing_results import Answer, Sizing, Traffic, allowed_cost

NO_SIZE = "no size"


class Rows(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def measure(in_bytes: bool) -> str:
    return "byte miss ratio" if in_bytes else "request miss ratio"


def title(sizing: Sizing) -> str:
    sites = f", {len(sizing.sites):,} sites" if len(sizing.sites) > 1 else ""
    return f"Policy or disk, by {measure(sizing.in_bytes)}{sites}"


def sentences(sizing: Sizing, answer: Answer) -> list[str]:
    if answer.today is None:
        where = "site by site, so the total gets no size" if _is_total(sizing, answer) else "here, so no size is given"
        return [f"No built-in policy comes within {POINTS} of the log {where}.", *_contradicted_sites(sizing, answer)]
    return [
        headline(sizing, answer),
        both_ratios(sizing, answer),
        *target_lines(sizing, answer),
        *cautions(sizing, answer),
        *_contradicted_sites(sizing, answer),
    ]


def headline(sizing: Sizing, answer: Answer) -> str:
    today = f"today's {amount(sizing, answer.capacity)}"
    limit = times(answer.lru_limit, answer)
    if answer.lru_limit == answer.capacity:
        return f"LRU is optimal at {today}: no policy can do better."
    if answer.best == "lru":
        most = "" if answer.lru_limit is None else f"; no policy can do better than LRU with {limit} the disk"
        return f"No built-in policy beats LRU at {today}{most}."
    if answer.lru_equal is None:
        return f"{answer.best} at {today} does better than LRU at any size that was tried, unlimited disk included."
    size = exact_amount(sizing, answer.lru_equal)
    where = f"at every site ({size} in all)" if _is_total(sizing, answer) else f"({size})"
    disk = f"{times(answer.lru_equal, answer)} the disk {where}"
    found = ", the least found by replays" if answer.expiring else ""
    most = "" if answer.lru_limit is None else f"; no policy can do better than {limit}"
    return f"{answer.best} at {today} equals LRU with {disk}{found}{most}."


def both_ratios(sizing: Sizing, answer: Answer) -> str:
    """A policy that saves requests may cost bytes, and the reverse."""

    def misses(policy: str) -> str:
        requests, in_bytes = _ratios(answer.missed[policy], answer.asked)
        return f"misses {requests} of the requests" + (f" and {in_bytes} of the bytes" if sizing.sized else "")

    rival = "" if answer.best == "lru" else f"; {answer.best} {misses(answer.best)}"
    return f"At today's size LRU {misses('lru')}{rival}."


def cautions(sizing: Sizing, answer: Answer) -> list[str]:
    """Where LRU's curve is not monotone."""
    lines = []
    for in_bytes in (sizing.in_bytes, not sizing.in_bytes):
        if rise := largest_rise(answer, in_bytes):
            smaller, larger = (
                f"{_ratio(missed, answer.asked, in_bytes)} at {exact_amount(sizing, capacity)}"
                for capacity, missed in rise
            )
            lines.append(f"its {measure(in_bytes)} rises from {smaller} to {larger}")
    if not lines:
        return []
    stale = ", or an evicted copy is fetched afresh" if answer.expiring else ""
    why = f"larger items come to fit and push others out{stale}"
    lines = [f"LRU's curve is not monotone, since {why}: {'; '.join(lines)}."]
    best = answer.missed[answer.best].cost(sizing.in_bytes)
    cost, room = min(
        (missed.cost(sizing.in_bytes), room) for room, missed in answer.lru_curve if room <= answer.capacity
    )
    if cost <= best and cost < answer.missed["lru"].cost(sizing.in_bytes):
        lines.append(f"With only {exact_amount(sizing, room)}, LRU does as well as any built-in policy does today.")
    if (answer.lru_steady or 0) > (answer.lru_equal or 0):
        rival = "it does today" if answer.best == "lru" else answer.best
        lines.append(f"Only from {times(answer.lru_steady, answer)} up does LRU always do as well as {rival}.")
    return lines


def largest_rise(answer: Answer, in_bytes: bool) -> tuple[tuple[int, Traffic], tuple[int, Traffic]] | None:
    """The two points of the curve between which more capacity costs most."""
    if not answer.lru_curve:
        return None
    pairs = [(low, high) for at, low in enumerate(answer.lru_curve) for high in answer.lru_curve[at:]]
    low, high = max(pairs, key=lambda p: (p[1][1].cost(in_bytes) - p[0][1].cost(in_bytes), p[0][0] - p[1][0]))
    return None if low == high else (low, high)


def target_lines(sizing: Sizing, answer: Answer) -> list[str]:
    if sizing.target_miss is None:
        return []
    target, needs = f"a {measure(sizing.in_bytes)} of {100 * sizing.target_miss:.10g}%", answer.needs
    is_total = _is_total(sizing, answer)
    if needs is None and is_total:
        short = sum(_is_out_of_reach(sizing, site) for site in sizing.sites)
        if not short:
            return [f"No size is given for {target} at every site, since some have none."]
        why = "they miss more even with unlimited disk" if answer.expiring else "their first requests alone are more"
        where = "any" if short == len(sizing.sites) else f"{short:,}"
        return [f"No capacity reaches {target} at {where} of the sites: {why}."]
    if needs is None:
        return [_out_of_reach(sizing, answer, target)]
    best = min(needs.by_policy, key=lambda policy: (needs.by_policy[policy], policy != "lru"))
    where = " at every site" if is_total else ""
    other = "" if best == "lru" else f" and {best} {amount(sizing, needs.by_policy[best])}"
    lines = [
        f"For {target}{where}, LRU needs {amount(sizing, needs.by_policy['lru'])}{other}; "
        f"no policy can do it with less than {exact_amount(sizing, needs.least)}."
    ]
    if needs.lru_steady and needs.lru_steady > needs.by_policy["lru"]:
        steady = exact_amount(sizing, needs.lru_steady)
        lines.append(f"LRU misses that target again at some larger sizes, and always meets it from {steady} up.")
    return lines


def _out_of_reach(sizing: Sizing, answer: Answer, target: str) -> str:
    asked, unlimited = answer.asked.cost(sizing.in_bytes), _ratio(answer.unlimited, answer.asked, sizing.in_bytes)
    if not answer.expiring:
        return f"No capacity reaches {target}: first requests, which every cache misses, are {unlimited}."
    least = percent(share(answer.least, asked))
    if _is_out_of_reach(sizing, answer):
        return f"No capacity reaches {target}: even with unlimited disk, no policy misses less than {least}."
    return (
        f"No size is given for {target}: with unlimited disk the built-in policies miss {unlimited}. "
        f"A cache that fetched some copies again before they expire could get to {least}."
    )


def _contradicted_sites(sizing: Sizing, answer: Answer) -> list[str]:
    names = [site.name for site in sizing.sites if site.today is None]
    if not names or not _is_total(sizing, answer):
        return []
    in_total = ", though their replays count in the total" if answer.today else ""
    return [
        f"At {len(names):,} of the sites, first {names[0]}, no policy comes within {POINTS} of the log. They get no "
        f"size{in_total}: run each alone for the likely cause."
    ]


def policy_rows(sizing: Sizing, answer: Answer) -> Rows:
    """The policies at today's capacity, best first, and then what they are measured against."""
    needs = answer.needs

    def row(name: str, ratios: list[str], capacity: int | None = None) -> list[str]:
        needed = ["", ""] if capacity is None else [exact_amount(sizing, capacity), _share_of_today(capacity, answer)]
        return [name, *ratios, *(needed if needs else [])]

    ranked = sorted(answer.missed, key=lambda p: (answer.missed[p].cost(sizing.in_bytes), p != answer.best))
    rows = [row(p, _ratios(answer.missed[p], answer.asked), needs.by_policy[p] if needs else None) for p in ranked]
    optimum = ["", _bracket(sizing, answer)] if sizing.in_bytes else [_bracket(sizing, answer), ""]
    rows.append(row("best possible (proven)", optimum, needs.least if needs else None))
    if answer.today:
        rows.append(row("unlimited disk", _ratios(answer.unlimited, answer.asked)))
    if answer.today and answer.expiring and answer.least < answer.unlimited.cost(sizing.in_bytes):
        least = percent(share(answer.least, answer.asked.cost(sizing.in_bytes)))
        rows.append(row("unlimited disk, best possible", ["", least] if sizing.in_bytes else [least, ""]))
    if answer.recorded:
        asked, missed = answer.recorded
        hits = percent(share(asked.requests - missed.requests, asked.requests))
        rows.append(row(f"as logged ({hits} hits)", _ratios(missed, asked)))
    return Rows(["policy", measure(False), measure(True), *(["for the target", "of today"] if needs else [])], rows)


def site_rows(sizing: Sizing, answers: list[Answer]) -> Rows:
    columns = {
        "site": lambda a: a.name,
        "capacity": lambda a: amount(sizing, a.capacity),
        "best": lambda a: a.best,
        "request misses": lambda a: _ratio(a.missed[a.best], a.asked, False),
        "byte misses": lambda a: _ratio(a.missed[a.best], a.asked, True),
        "best possible": lambda a: _bracket(sizing, a),
        "equals LRU at": lambda a: times(a.lru_equal, a) + ("*" if largest_rise(a, sizing.in_bytes) else ""),
        "at most": lambda a: times(a.lru_limit, a),
    }
    if sizing.total.recorded:
        columns["logged misses"] = lambda a: _ratio(a.recorded[1], a.recorded[0], sizing.in_bytes) if a.recorded else ""
    return Rows(list(columns), [[cell(answer) for cell in columns.values()] for answer in answers])


def star(sizing: Sizing, answers: list[Answer]) -> str:
    """The footnote of `site_rows`, where it has one."""
    rises = any(largest_rise(answer, sizing.in_bytes) for answer in answers)
    return "* LRU's curve is not monotone there: a larger cache can miss more." if rises else ""


def any_meets_target(sizing: Sizing) -> bool:
    return any(site.needs for site in sizing.sites)


def target_rows(sizing: Sizing, answers: list[Answer]) -> Rows:
    """The capacity that each policy needs at each site."""
    policies = list(sizing.total.missed)
    rows = [
        [a.name, *(amount(sizing, room) for room in (a.needs.least, *(a.needs.by_policy[p] for p in policies)))]
        if a.needs
        else [a.name, "out of reach" if _is_out_of_reach(sizing, a) else NO_SIZE, *[""] * len(policies)]
        for a in answers
    ]
    return Rows(["site", "any, at least", *policies], rows)


def amount(sizing: Sizing, capacity: int) -> str:
    return show_bytes(capacity) if sizing.sized else counted(capacity, "item")


def exact_amount(sizing: Sizing, capacity: int) -> str:
    """To the byte, since a replay at a rounded capacity may fall on the other side of a step."""
    return counted(capacity, "byte" if sizing.sized else "item")


def name_of(policy: str) -> str:
    return "LRU" if policy == "lru" else policy


def times(capacity: int | None, answer: Answer) -> str:
    """As a multiple of today's capacity, rounded up so that "no better than" stays true."""
    if capacity is None:
        return NO_SIZE
    return f"{-(-100 * capacity // answer.capacity) / 100 if answer.capacity else 1:,.2f}×"


def _is_total(sizing: Sizing, answer: Answer) -> bool:
    return len(sizing.sites) > 1 and answer == sizing.total


def _is_out_of_reach(sizing: Sizing, answer: Answer) -> bool:
    """Whether it is proven that no policy meets the target with any disk."""
    if _is_total(sizing, answer):
        return any(_is_out_of_reach(sizing, site) for site in sizing.sites)
    least = max(answer.least, answer.first_requests.cost(sizing.in_bytes))
    return bool(answer.today) and least > allowed_cost(sizing.target_miss or 0, answer.asked.cost(sizing.in_bytes))


def _share_of_today(capacity: int, answer: Answer) -> str:
    return f"{capacity / answer.capacity:,.2f}×" if answer.capacity else ""


def _ratio(missed: Traffic, asked: Traffic, in_bytes: bool) -> str:
    return percent(share(missed.cost(in_bytes), asked.cost(in_bytes)))


def _ratios(missed: Traffic, asked: Traffic) -> list[str]:
    return [_ratio(missed, asked, False), _ratio(missed, asked, True)]


def _bracket(sizing: Sizing, answer: Answer) -> str:
    low, high = (percent(share(end, answer.asked.cost(sizing.in_bytes))) for end in (answer.bound, answer.feasible))
    return between(low, high) if answer.today else f"{low} or more"
