"""What the scenarios of all problems have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..instance import Instance
from .capacity import Capacity
from .fields import Section
from .radio import Radio


class Scenario(Section):
    """The keys of every scenario.

    - `problem`: `placement`, `routing`, `delivery` or `hierarchy`.
    - `name`, `description`: what outputs call the scenario, by default the file's name; and free text.
    - `capacity`: of each cache, in bytes or as a `%` of the catalogue's bytes. A list has one for each cache. A table
      goes by name, with `"*"` for the rest.
    """

    problem: str
    description: str = ""
    capacity: Capacity | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(value for value in vars(self).values() if isinstance(value, Path))


class Network(Scenario):
    """A scenario whose users reach their caches by radio."""

    sites: Path | None = None
    user_positions: Path | None = None
    radio: Radio = Radio.model_construct()


class Generated(Scenario):
    """A scenario that draws its own demand. `caches_key` is its name for the number of caches."""

    caches_key: ClassVar[str]

    @classmethod
    def replaced_by(cls, settings: Mapping[str, Any]) -> list[str]:
        """The keys of the scenario that give way to a file that `settings` name."""
        return []

    def build(self, rng: np.random.Generator, **remarks: str) -> Instance:
        raise NotImplementedError
