"""From positions to links: path loss, then Shannon's rate."""

import numpy as np

from ..data import limits
from ..data.arrays import Bools, Floats, Ints
from ..data.tables import Links
from .fields import Count, Decibels, Distance, Frequency, Positive, Power, Section

NOISE_WATTS_PER_HERTZ = 10 ** (-174 / 10 - 3)
NEAREST_METRES = 10.0


class Cell(Section):
    """`bandwidth` is that of one link. The path loss is the usual urban one for small cells."""

    bandwidth: Frequency = 20e6
    power: Power = 1.0
    loss_at_1km: Decibels = 140.7
    loss_exponent: Positive = 3.67
    noise_figure: Decibels = 9.0
    reach: Distance = 200.0

    def rate(self, metres: Floats) -> Floats:
        """bandwidth × log2(1 + power × gain / noise), in bit/s."""
        loss = self.loss_at_1km + 10 * self.loss_exponent * np.log10(np.maximum(metres, NEAREST_METRES) / 1000)
        with np.errstate(over="ignore"):  # The instance refuses a rate that is 0 or not finite.
            snr = self.power * 10 ** (-(loss + self.noise_figure) / 10) / (NOISE_WATTS_PER_HERTZ * self.bandwidth)
        return self.bandwidth * np.log1p(snr) / np.log(2)


class MacroCell(Cell):
    bandwidth: Frequency = 10e6
    power: Power = 20.0
    loss_at_1km: Decibels = 128.1
    loss_exponent: Positive = 3.76
    reach: Distance = 500.0


class Radio(Cell):
    """The table `[radio]`, which describes the small cells. `[radio.macro]` has the same keys for the macro cells.

    A link's rate is bandwidth × log2(1 + power × gain / noise). The path loss is `loss_at_1km` + 10 × `loss_exponent` ×
    log10(km), from 10 m on, and the noise is −174 dBm/Hz plus `noise_figure`. There is no interference or fading. The
    defaults are for small cells, then for macro cells:

    - `bandwidth` of one link (`"20 MHz"`, `"10 MHz"`), and `power` (`"1 W"`, `"20 W"`).
    - `loss_at_1km` (`"140.7 dB"`, `"128.1 dB"`), `loss_exponent` (3.67, 3.76) and `noise_figure` (`"9 dB"`).
    - `reach` (`"200 m"`, `"500 m"`) and `max_links` (4): a user links to its fastest station, and to the next fastest
      within reach, up to this number.
    """

    macro: MacroCell = MacroCell.model_construct()
    max_links: Count = 4

    def links(self, stations: Floats, users: Floats, macro: Bools | None = None) -> Links:
        """Each user's fastest link, and the next fastest to stations in reach. Positions are rows of metres.

        The rows come by user, fastest first.
        """
        macro = np.zeros(len(stations), bool) if macro is None else macro
        candidates = []
        for cell, members in ((self, np.flatnonzero(~macro)), (self.macro, np.flatnonzero(macro))):
            if len(members):
                metres, near = nearest(stations[members], users, self.max_links)
                candidates.append((members[near], cell.rate(metres), metres <= cell.reach))
        station, rate, in_reach = map(np.hstack, zip(*candidates, strict=True))
        order = np.lexsort((station, -rate))
        station, rate, in_reach = (np.take_along_axis(table, order, axis=1) for table in (station, rate, in_reach))
        in_reach[:, 0] = True
        kept = in_reach & (in_reach.cumsum(axis=1) <= self.max_links)
        return Links(np.nonzero(kept)[0], station[kept], rate[kept])

    def fastest_links(self, stations: Floats, users: Floats, macro: Bools | None = None) -> Links:
        return self.model_copy(update={"max_links": 1}).links(stations, users, macro)


def nearest(places: Floats, origins: Floats, most: int) -> tuple[Floats, Ints]:
    """For each origin, the distances and indices of the nearest places."""
    from scipy.spatial import KDTree

    count = min(most, len(places))
    limits.check_limit("links", count * len(origins), limits.DEMAND_ROWS)
    limits.check_memory(f"{count * len(origins):,} links", 100 * count * len(origins))
    return KDTree(places).query(origins, k=np.arange(1, count + 1))
