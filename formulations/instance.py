"""What the instances of all problems have in common."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import get_annotations
from typing import Any, ClassVar, Self

import numpy as np

from .data.arrays import Bools, Ints, check_index, check_total_bytes, frozen, ints, one_each, require
from .data.serialization import annotations, conformed
from .data.tables import Contents, ReadOnly, Table
from .errors import InputError, unknown

KNOWN_KEYS = ("optimum", "solution", "empty", "lru", "lfu", "fifo")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Instance(ReadOnly):
    """The data of one case of a problem. It is checked when it is made, and cannot change.

    Fields take lists, as in JSON, or arrays. A table is a list of rows, and in memory one read-only array for each
    column. Users, items, caches and slots are indices from 0. Every instance has:

    - `size`: the whole bytes of each item, above 0.
    - `capacity`: the whole bytes of each cache, 0 or more.
    - `labels`: optional names for the `users`, `items` and `caches`.
    - `name`, `note`: free text.
    - `known`: optional. `optimum` and one `solution` that reaches it, and the objectives `empty`, `lru`, `lfu` and
      `fifo`.

    Every number is finite. Rates are in bit/s and above 0; weights and demands are 0 or more. An absent row of demand
    or `held` is 0, and an absent link, neighbour pair or offer does not exist. An empty table is not the same as an
    omitted one. These are refused: an unknown field, a repeated key in a table other than `history`, an index out of
    range, no items or no caches, and given contents that do not fit.

    A subclass of your own is a `@dataclass(frozen=True, kw_only=True)`. Each field becomes what its annotation says:
    `np.ndarray`, `NDArray[np.float32]` and the like, `int`, `float`, `str`, `bool`, or a `list`, `tuple`, `set` or
    `dict` of these, with or without `None`. Its `__post_init__` must call that of this class first. The names `format`,
    `problem`, `header`, `file`, `allow_pickle`, `items`, `caches` and `asked` are taken. `--set` may change `capacity`
    and its own fields, or else those that `setting_kinds` names, each with a kind of workloads/file_source.py.
    """

    problem: ClassVar[str]
    setting_kinds: ClassVar[Mapping[str, str] | None] = None

    size: Ints
    capacity: Ints
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    name: str | None = None
    note: str | None = None
    known: Mapping[str, Any] | None = None

    def __init_subclass__(cls) -> None:
        for name in get_annotations(cls):
            if isinstance(vars(Instance).get(name), property):
                raise InputError(f"{cls.__name__} cannot have a field {name!r}, since Instance computes it")
        # `dataclass` leaves these alone once they are set. Its own would compare, hash and print whole arrays.
        for name in {"__eq__", "__hash__", "__repr__"} - vars(cls).keys():
            setattr(cls, name, getattr(cls, name))

    def __post_init__(self) -> None:
        self._set(size=ints("size", self.size), capacity=ints("capacity", self.capacity))
        if not len(self.size):
            raise InputError("size is empty: an instance needs at least one item")
        if not len(self.capacity):
            raise InputError("capacity is empty: an instance needs at least one cache")
        require("size", self.size > 0, self.size, "must be above 0")
        require("capacity", self.capacity >= 0, self.capacity, "must be 0 or more")
        check_total_bytes("size", self.size)
        check_total_bytes("capacity", self.capacity)
        for key in ("name", "note"):
            if not isinstance(getattr(self, key), str | None):
                raise InputError(f"{key} must be text")
        self._check_fields()
        self._conform_own_fields()
        self._check_labels()
        self._check_known()

    @property
    def items(self) -> int:
        return len(self.size)

    @property
    def caches(self) -> int:
        return len(self.capacity)

    @property
    def asked(self) -> Table:
        """What the users ask for. It has no columns if the problem does not say."""
        return Table()

    @property
    def has_whole_costs(self) -> bool:
        """Whether nothing in the instance breaks its problem's promise of whole objectives."""
        return True

    def why_trivial(self) -> str | None:
        """A remark for the user, if the demand leaves nothing to decide."""
        if self.asked.columns() and not len(self.asked):
            return "Nothing is asked for, so there is nothing to decide"
        return None

    def label(self, kind: str, index: int) -> str:
        """The user's own name for one of the "users", "items" or "caches", or else its index."""
        return self.labels[kind][index] if kind in self.labels else str(index)

    def describe(self, kind: str, index: int) -> str:
        """An index for a message, with the user's own name beside it."""
        return f"{index} ({self.label(kind, index)!r})" if kind in self.labels else str(index)

    def replace(self, **changes: Any) -> Self:
        """A changed copy. It drops `known`, which described another instance."""
        changes.setdefault("known", None)
        return dataclasses.replace(self, **changes)

    def to_fields(self, *, compact: bool) -> dict[str, Any]:
        """What a file holds: all fields but those that are absent by default."""
        given = [(f, getattr(self, f.name)) for f in dataclasses.fields(self) if f.init]
        present = {f.name: value for f, value in given if value is not None or f.default is not None}
        return {name: value for name, value in present.items() if name != "labels" or value}

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self._counts().items())
        return f"<{type(self).__name__} {self.name or ''}: {counts}>"

    def _counts(self) -> dict[str, int]:
        users = getattr(self, "users", None)
        return {"caches": self.caches} | ({"users": users} if isinstance(users, int) else {}) | {"items": self.items}

    def _check_fields(self) -> None:
        """A class that has this method checks and converts all its fields itself."""

    def _conform_own_fields(self) -> None:
        checked = next(kind for kind in type(self).__mro__ if "_check_fields" in vars(kind))
        own = [f.name for f in dataclasses.fields(self) if f.init and f not in dataclasses.fields(checked)]
        if own:
            declared = annotations(type(self))
            self._set(**{name: conformed(name, getattr(self, name), declared[name]) for name in own})

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _check_labels(self) -> None:
        counts = self._counts()
        if not isinstance(self.labels, Mapping):
            raise InputError("labels must be an object with lists under users, items and caches")
        for kind, names in self.labels.items():
            if kind not in counts:
                raise unknown("key of labels", kind, counts)
            one_each(f"labels.{kind}", names, counts[kind], kind)
            if not all(issubclass(name_type, str) for name_type in set(map(type, names))):
                raise InputError(f"labels.{kind} must hold text only: put numbers in quotes")
        self._set(labels={kind: tuple(names) for kind, names in self.labels.items()})

    def _check_known(self) -> None:
        if self.known is None:
            return
        if not isinstance(self.known, Mapping):
            raise InputError("known must be an object")
        for key, value in self.known.items():
            if key not in KNOWN_KEYS:
                raise unknown("key of known", key, KNOWN_KEYS)
            if key != "solution" and (type(value) not in (int, float) or not abs(value) < np.finfo(float).max):
                raise InputError(f"known.{key} must be a finite number, not {value!r}")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StoringInstance(Instance):
    """No cache may store an item that is `uncacheable`. Its requests count like any others."""

    uncacheable: Ints | None = None

    @cached_property
    def cacheable(self) -> Bools:
        cacheable = np.ones(self.items, bool)
        if self.uncacheable is not None:
            cacheable[self.uncacheable] = False
        return frozen(cacheable)

    @cached_property
    def footprint(self) -> Ints:
        """The sizes for a knapsack: an uncacheable item fits in no cache."""
        if self.uncacheable is None:
            return self.size
        return frozen(np.where(self.cacheable, self.size, self.capacity.max() + 1))

    def uncacheable_in(self, contents: Contents) -> tuple[int, str] | None:
        """As `Contents.fault`, for contents that have none."""
        allowed = self.cacheable[contents.item]
        if allowed.all():
            return None
        at = allowed.argmin()
        return int(contents.cache[at]), f"stores item {self.describe('items', contents.item[at])}, which is uncacheable"

    def _check_uncacheable(self) -> None:
        if self.uncacheable is not None:
            uncacheable = ints("uncacheable", self.uncacheable)
            check_index("uncacheable", uncacheable, self.items)
            self._set(uncacheable=uncacheable)

    def _fitting(self, name: str, lists: Any) -> Contents:
        contents = Contents.checked(name, lists)
        if len(contents) != self.caches:
            raise InputError(f"{name} has {len(contents)} lists for {self.caches} caches")
        if fault := contents.fault(self.size, self.capacity) or self.uncacheable_in(contents):
            raise InputError(f"{name}[{fault[0]}] {fault[1]}")
        return contents
