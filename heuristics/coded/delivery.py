"""Delivery's search: each cache on its own, and then all together where they share transmissions."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from ...formulations.errors import Skipped
from ..traces.search import SeparateSearch


class DeliverySearch(SeparateSearch):
    def improve(self, effort: int) -> None:
        if self._coded:
            self._coded.improve(effort)
        else:
            super().improve(effort)

    @cached_property
    def _coded(self) -> Any:
        if not self.instance.independent:
            from .search import CodedSearch  # A plain trace need not load it.

            with suppress(Skipped):  # There are too many ways to share.
                return CodedSearch(self.incumbent, self.rng)
        return None
