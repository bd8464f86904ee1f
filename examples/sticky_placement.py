"""An online placement policy: it decides one slot at a time, from the forecast.

cachegap compare placement-small --solvers popular,examples/sticky_placement.py:Sticky:bonus=0.3
"""

import numpy as np
from cachegap.formulations.placement.episode import PlacementView


class Sticky:
    """Stores the most forecast demand per byte. What a station already holds counts `bonus` more, to save fetches."""

    problems = ("placement",)

    def __init__(self, bonus: float = 0.2) -> None:
        self.bonus = bonus

    def decide(self, view: PlacementView) -> list[list[int]]:
        slot = view.expected
        home = slot.home[slot.demand.user]
        placement = []
        for station, room in enumerate(slot.capacity.tolist()):
            own = home == station
            density = np.bincount(slot.demand.item[own], slot.demand.p[own], slot.items) / slot.size
            density[slot.initial_contents[station]] *= 1 + self.bonus
            stored = []
            for item in np.argsort(-density, kind="stable"):
                if density[item] > 0 and slot.size[item] <= room:
                    stored.append(item)
                    room -= slot.size[item]
            placement.append(stored)
        return placement
