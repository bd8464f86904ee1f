"""Reading one or several files as a request log."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from ..data import limits
from ..data.arrays import Bools, Floats, exact_sum
from ..data.units import counted, show_bytes, show_duration, show_time
from ..errors import InputError, error_context
from . import sampling
from .freshness import with_freshness
from .joining import at_one_cache, one_after_another, short_names, with_one_spelling
from .keys import overlap_notes
from .log import Log
from .options import LogOptions
from .oracle import is_oracle, read_oracle
from .pipes import as_file
from .raw import Operation, RawLog
from .rows import read_table
from .streams import head_of
from .tally import Tally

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
