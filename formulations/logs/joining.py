"""Several files as one log."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arrays import numbered
from ..errors import InputError, folded
from .dialect import plain
from .log import KINDS
from .raw import UNSAID, RawLog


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
