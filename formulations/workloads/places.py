"""Tables of sites, and of the positions of users or areas."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Bools, Floats
from ..errors import InputError
from .capacity import Amount

EARTH_RADIUS_METRES = 6_371_000


@dataclass(frozen=True, kw_only=True)
class Places:
    """`position` has a row for each place: longitude and latitude where `geographic`, else x and y in metres."""

    path: Path
    names: tuple[str, ...] | None
    position: Floats | None
    geographic: bool


@dataclass(frozen=True, kw_only=True)
class Sites(Places):
    """An empty cell gives a capacity of None, or a backhaul of NaN."""

    macro: Bools
    capacity: tuple[Amount | None, ...] | None
    backhaul: Floats | None

    def metres(self, places: Places | None = None) -> Floats:
        """The sites, or other places, as metres east and north on a map around the sites."""
        places = places or self
        if self.position is None or places.position is None:
            raise InputError(f"{self.path}: no positions; name the columns latitude and longitude, or x and y")
        if places.geographic != self.geographic:
            raise InputError(f"{self.path} and {places.path} must both have latitude and longitude, or both x and y")
        if not self.geographic:
            return places.position
        degrees = (places.position - self.position[0] + 180) % 360 - 180
        return np.radians(degrees) * EARTH_RADIUS_METRES * [np.cos(np.radians(self.position[:, 1].mean())), 1]


def read_sites(path: str | Path) -> Sites:
    raise InputError("files of sites are not read yet")


def read_positions(path: str | Path) -> Places:
    raise InputError("files of positions are not read yet")
