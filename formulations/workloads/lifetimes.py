"""The lifetime of each logged request, from `--ttl` and from what the log says. docs/logs.md has the rules.

Where an item has requests of lifetime 0 and others too, the former count as an item of their own, named as in `/page
(not cacheable)`, and leave the others' copy alone. In a log without times, only a lifetime of 0 and writes count. All
requests of a row of counts have that row's time.
"""

from dataclasses import replace

import numpy as np

from ..data.arrays import Floats, Ints
from ..errors import InputError
from .log import Log
from .remarks import counted
from .ttl import Ttl
from .units import show_duration


def with_lifetimes(log: Log, ttl: Ttl) -> Log:
    """The log with `ttl` applied. Its `lifetime` is NaN where neither says, and None where neither ever does."""
    if ttl.ignore:
        log = replace(log, lifetime=None, outdated=None)
    if log.time is None and any(0 < seconds < np.inf for seconds in ttl.values):
        raise InputError("--ttl needs times; name their column with --columns time=NAME")
    if not ttl.values:
        return log
    logged = np.full(len(log), np.nan) if log.lifetime is None else log.lifetime
    lifetime = logged if ttl.others is None else np.where(logged == 0, 0.0, ttl.others)
    if ttl.patterns:
        given = ttl.by_pattern(log.labels["items"])[log.item]
        lifetime = np.where(np.isnan(given), lifetime, given)
    outdated = log.outdated
    if outdated is not None and log.hit is not None:
        # A logged EXPIRED only stood in for the lifetime that is now given. A write still counts.
        outdated = outdated & ~((log.hit == 0) & np.isnan(logged) & ~np.isnan(lifetime))
    return replace(log, lifetime=lifetime, outdated=outdated)


def seconds_fresh(log: Log) -> Floats:
    """What has no lifetime never expires."""
    if log.lifetime is None:
        return np.full(len(log), np.inf)
    return np.where(np.isnan(log.lifetime), np.inf, log.lifetime)


def uncacheable_apart(log: Log, size: Ints) -> tuple[Log, Ints]:
    """A request with lifetime 0 misses even beside a fresh copy, as when a cache is bypassed for some clients.

    So where an item has other requests too, these become an item of their own. Returns the rows and the items' sizes.
    """
    if log.lifetime is None:
        return log, size
    uncacheable, cacheable = log.lifetime == 0, np.zeros(log.items, bool)
    cacheable[log.item[~uncacheable]] = True
    moved = uncacheable & cacheable[log.item]
    if not moved.any():
        return log, size
    originals, twin = np.unique(log.item[moved], return_inverse=True)
    item, names = log.item.copy(), log.labels["items"]
    item[moved] = log.items + twin
    labels = {**log.labels, "items": names + tuple(f"{names[one]} (not cacheable)" for one in originals.tolist())}
    return replace(log, item=item, labels=labels), np.concatenate((size, size[originals]))


def lifetime_notes(rows: Log, ttl: Ttl) -> list[str]:
    """What was taken for these single requests, to which `ttl` has been applied."""
    lifetime = np.full(1, np.nan) if rows.lifetime is None else rows.lifetime
    outdated = 0 if rows.outdated is None else int(rows.outdated.sum())
    notes = []
    if not np.isnan(lifetime).all():
        notes.append(f"Lifetimes {_origin(ttl)}: {_shares(lifetime)}")
    elif not outdated:
        reason = "Lifetimes are ignored" if ttl.ignore else "The log gives no lifetimes"
        notes.append(f"{reason}, so nothing is assumed to expire (see --ttl)")
    if outdated:
        notes.append(f"At {counted(outdated, 'row')} the log shows that the earlier copies had expired or changed")
    if rows.time is None and ((lifetime > 0) & (lifetime < np.inf)).any():
        notes.append("The log has no times, so no copy is assumed to reach the end of its lifetime")
    return notes


def _origin(ttl: Ttl) -> str:
    rules = [f"{pattern}={_shown(seconds)}" for pattern, seconds in ttl.patterns.items()]
    if ttl.others is not None:
        return f"from --ttl ({', '.join([*rules, _shown(ttl.others)])})"
    return f"from --ttl ({', '.join(rules)}){'' if ttl.ignore else ', else as logged'}" if rules else "as logged"


def _shares(lifetime: Floats) -> str:
    finite = (lifetime > 0) & (lifetime < np.inf)
    ends = {lifetime.min(where=finite, initial=np.inf), lifetime.max(where=finite, initial=0)}
    kinds = {
        " to ".join(map(_shown, sorted(ends))): finite,
        "unlimited": lifetime == np.inf,
        "none, so taken as unlimited,": np.isnan(lifetime),
        "0, so never stored and always a miss,": lifetime == 0,
    }
    return "; ".join(f"{kind} for {counted(int(rows.sum()), 'request')}" for kind, rows in kinds.items() if rows.any())


def _shown(seconds: float) -> str:
    return "unlimited" if seconds == np.inf else show_duration(seconds)
