"""Reading one or several files as a request log.

Several files as one log.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..data import limits
from ..data.arrays import Bools, Floats, exact_sum, numbered
from ..data.units import counted, show_bytes, show_duration, show_time
from ..errors import InputError, error_context, folded
from .files.dialect import plain
from .files.streams import as_file, head_of
from .log import KINDS, Log
from .options import LogOptions
from .requests import rules as sampling
from .requests.cache_keys import overlap_notes
from .requests.freshness import UNSAID, Operation, RawLog, with_freshness
from .requests.oracle import is_oracle, read_oracle
from .requests.rows import read_table
from .requests.rules import Tally

AnyLog = TypeVar("AnyLog", bound=Log)

DIGEST_BYTES = 4096
DIGEST_ROWS = 500


def read_log(files: str | PathLike[str] | Sequence[str | PathLike[str]], **options: Any) -> Log:
    """`options` are the keys of a scenario's `[log]` table; None stands for one that is not given."""
    given = {key: value for key, value in options.items() if value is not None}
    return read_files(LogOptions.checked({"files": files, **given}))


def read_files(options: LogOptions) -> Log:
    paths = options.files
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("name at least one file, and each file only once")
    tally, parts, digests = Tally(), [], []
    for named in paths:
        with error_context(named):
            path = as_file(named)
            head = head_of(path)
            if not head.strip() and len(paths) > 1:  # Rotation leaves such files.
                tally.read(path.name, 0, "empty")
                part = RawLog.empty()
            elif options.format == "oracleGeneral" or (options.format is None and is_oracle(path, head)):
                part = read_oracle(path, options, tally)
            else:
                part = _sample(read_table(path, options, tally), options, tally)
                _refuse_mixed_units(part.time)
            parts.append(part)
            limits.check_limit("requests", sum(map(len, parts)), limits.REQUESTS, "use --sample")
        digests += _digests(head, part)
    del part
    with error_context(paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"):
        assumed: list[str] = []
        log = _reads(_in_time_order(_joined(parts, options, assumed), assumed), tally, assumed)
        log = _with_sizes(_in_range(log, options, tally), tally, assumed)
        if not len(log):
            raise InputError(". ".join(["no requests are left" if tally.rows else "no rows", *tally.loss_lines()]))
    assumed += overlap_notes(log) + tally.doubt_lines()
    notes = [*tally.reading_lines(), _summary(log, tally), *tally.loss_lines(), *assumed]
    return replace(log, sampled=options.sample, paths=tuple(paths), digests=tuple(digests), notes=notes)


def _digests(head: bytes, log: Log) -> list[str]:
    """Of the first bytes, whatever is kept of them, and of the first items, whatever the format."""
    items = "\n".join(log.labels["items"][item] for item in log.item[:DIGEST_ROWS])
    return [hashlib.sha256(data).hexdigest()[:16] for data in (head[:DIGEST_BYTES], items.encode()) if len(log)]


def _joined(parts: list[RawLog], options: LogOptions, assumed: list[str]) -> RawLog:
    """`parts` is emptied, to free their memory."""
    if options.cache_per_file:
        parts[:] = map(at_one_cache, parts, short_names(options.files))
    log = one_after_another(parts, options.files)
    parts.clear()
    return log if options.cache_per_file else with_one_spelling(log, assumed)


def _reads(raw: RawLog, tally: Tally, assumed: list[str]) -> Log:
    log = with_freshness(raw, assumed)
    if raw.operation is None:
        return log
    return _keep(log, raw.operation == Operation.READ, "of writes and deletes, which end earlier copies", tally)


def _keep(log: AnyLog, kept: Bools, reason: str, tally: Tally) -> AnyLog:
    if kept.all():
        return log
    first = int(kept.argmin())
    when = "" if log.time is None else f" at {show_time(log.time[first])}"
    tally.leave_out(reason, int((~kept).sum()), f"{log.labels['items'][log.item[first]]!r}{when}")
    return log.take(kept).renumbered()


def _sample(log: RawLog, options: LogOptions, tally: Tally) -> RawLog:
    if options.sample == 1:
        return log
    chosen = sampling.sampled_names(log.labels["items"], options.sample)
    return _keep(log, chosen[log.item], sampling.reason(options.sample), tally)


def _refuse_mixed_units(time: Floats | None) -> None:
    """Seconds among milliseconds, or the reverse, lie a factor of 1,000 from all other times."""
    if time is None or not len(time):
        return
    first, last = time.min(), time.max()
    if first > 5e5 and last > max(5e8, 300 * first) and not ((time > 5 * first) & (time < last / 5)).any():
        raise InputError("the times seem to mix two units, such as seconds and milliseconds; convert them to one")


def _in_time_order(log: RawLog, assumed: list[str]) -> RawLog:
    if log.time is None:
        assumed.append("No times: the requests are taken in the order of the file")
    elif (log.time[1:] < log.time[:-1]).any():
        assumed.append("The rows were not in time order and were sorted; equal times keep their order")
        return log.take(np.argsort(log.time, kind="stable")).renumbered()
    return log


def _in_range(log: Log, options: LogOptions, tally: Tally) -> Log:
    if not len(log) or not (options.since or options.until):
        return log
    if log.time is None:
        raise InputError("--since and --until need times; name their column with --columns time=NAME")
    start = log.time[0]
    for moment, reason, keeps in (
        (options.since, "before --since", np.greater_equal),
        (options.until, "from --until on", np.less),
    ):
        if moment is not None:
            if not moment.relative and moment.seconds < 1e8 < 5e8 < start:
                raise InputError(
                    f"{moment.seconds:.12g} s is in the 1970s; write a date, as in 2024-05-01, or a length, as in 2d"
                )
            log = _keep(log, keeps(np.asarray(log.time), moment.seconds + moment.relative * start), reason, tally)
    return log


def _with_sizes(log: Log, tally: Tally, assumed: list[str]) -> Log:
    if log.size is None or not log.size.any():
        assumed.append("No sizes: each item has size 1, and a capacity counts items")
        return replace(log, size=None)
    if not log.item_size.all():
        log = _keep(log, log.item_size[log.item] > 0, "whose item never has a size above 0", tally)
    assert log.size is not None
    smaller = np.flatnonzero(log.size != log.item_size.astype(log.size.dtype)[log.item])
    unsized = log.size[smaller] == 0
    if unsized.any():
        assumed.append(f"{counted(int(unsized.sum()), 'row')} with a size of 0 or none: the item's other rows give it")
    if len(changed := smaller[~unsized]):
        item, items = log.item[changed[0]], int(np.count_nonzero(np.bincount(log.item[changed])))
        assumed.append(
            f"{counted(items, 'item')} with several sizes: the largest is taken; first "
            f"{log.labels['items'][item]!r}, {log.item_size[item]:,} bytes rather than {log.size[changed[0]]:,}"
        )
    return log


def _summary(log: Log, tally: Tally) -> str:
    facts = [counted(log.requests, "request"), counted(log.items, "item")]
    if log.size is not None:
        facts[-1] += f" ({show_bytes(exact_sum(log.item_size))} in all)"
    facts += [counted(len(log.labels[f"{noun}s"]), noun) for noun in ("user", "cache") if f"{noun}s" in log.labels]
    if log.time is not None:
        facts.append(f"{show_duration(log.time[-1] - log.time[0])} from {show_time(log.time[0])}")
    return f"Read {counted(tally.rows, 'row')}: {', '.join(facts)}"


def short_names(paths: list[Path]) -> list[str]:
    """The shortest of these that tells the files apart."""
    ways = (lambda p: p.name.partition(".")[0], lambda p: p.stem, lambda p: p.parent.name, lambda p: p.name, str)
    return next(names for way in ways if len(set(names := list(map(way, paths))) - {""}) == len(paths))


def at_one_cache(log: RawLog, name: str) -> RawLog:
    return replace(log, cache=np.zeros(len(log), np.int32), labels={**log.labels, "caches": (name,)})


def _with_unsaid(log: RawLog, names: set[str]) -> RawLog:
    columns: dict[str, Any] = {name: np.full(len(log), UNSAID[name]) for name in names}
    return replace(log, **columns)


def one_after_another(parts: list[RawLog], paths: list[Path]) -> RawLog:
    unsaid = {name for part in parts for name in part.columns() if name in UNSAID}
    parts = [_with_unsaid(part, unsaid - part.columns().keys()) for part in parts]
    filled = [(part, path) for part, path in zip(parts, paths, strict=True) if len(part)]
    if len(parts) == 1 or not filled:
        return parts[0]
    first, first_path = filled[0]
    for part, path in filled:
        if differing := ", ".join(sorted(first.columns().keys() ^ part.columns().keys())):
            raise InputError(
                f"only one of {first_path} and {path} has {differing}; leave it out, as in --columns size=none"
            )
    columns: dict[str, Any] = {}
    labels = {}
    for name in first.columns():
        pieces = [getattr(part, name) if len(part) else getattr(first, name)[:0] for part in parts]
        if name in KINDS:
            own = [part.labels.get(KINDS[name], ()) for part in parts]
            index: dict[str, int] = {}
            numbers = [np.array([index.setdefault(one, len(index)) for one in names], np.int32) for names in own]
            pieces = [number[piece] for number, piece in zip(numbers, pieces, strict=True)]
            labels[KINDS[name]] = tuple(index)
        columns[name] = np.concatenate(pieces)
    return RawLog(labels=labels, **columns)


def with_one_spelling(log: RawLog, notes: list[str]) -> RawLog:
    """Names that differ only in letter case or Unicode form are one cache, under the commonest of them."""
    if log.cache is None:
        return log
    names = log.labels["caches"]
    keys = list(map(folded, names))
    if len(set(map(plain, keys))) == len(names):
        return log
    commonest: dict[str, str] = {}
    alike: dict[str, str] = {}
    for at in np.argsort(-np.bincount(log.cache, minlength=len(names)), kind="stable"):
        if (twin := commonest.setdefault(keys[at], names[at])) != names[at]:
            notes.append(f"{names[at]!a} is taken as the cache {twin!a}")
        elif (twin := alike.setdefault(plain(keys[at]), names[at])) != names[at]:
            notes.append(f"{twin!a} and {names[at]!a} look alike, but are taken as two caches")
    number, kept = numbered(np.array([commonest[name] for name in keys], object))
    return replace(log, cache=number[log.cache], labels={**log.labels, "caches": tuple(kept)})
