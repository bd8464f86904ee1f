"""Filling fixed caches from the users' own requests."""

import numpy as np

from ....formulations.budget import Budget
from ....formulations.delivery.episode import DeliveryView
from .search import best_caches

# The rest of the time is for the episode itself.
SEARCH_SHARE = 0.6


class Static:
    """Fills the best fixed caches for known request probabilities."""

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng
        self._wanted: list[set[int]] = []
        self._guests: list[list[int]] = []

    def decide(self, view: DeliveryView) -> dict[int, list[int]]:
        """Other items stay as guests until a wanted one needs their room."""
        if not self._wanted:
            self._search(view)
        drops: dict[int, list[int]] = {}
        for user in view.missed:
            item, size = view.requests[user], view.setting.size
            short = size[item] - view.free[user]
            if item in self._wanted[user]:
                while short > 0:
                    drops.setdefault(user, []).append(self._guests[user].pop())
                    short -= size[drops[user][-1]]
            elif short > 0:
                drops[user] = [item]
            else:
                self._guests[user].append(item)
        return drops

    def _search(self, view: DeliveryView) -> None:
        caches = best_caches(view.setting, self._budget.share(SEARCH_SHARE), self._rng)
        self._wanted = [set(items) for items in caches.contents.lists()]
        self._guests = [[] for _ in self._wanted]
        if view.setting.expires is None:  # The expectation takes every held item for a hit.
            self._budget.metrics |= {"expected_cost_a_slot": caches.expected_cost, "expected_cost_error": caches.error}
