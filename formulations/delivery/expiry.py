"""The rows by which a model keeps stale copies from serving. The scorer works expiry out for itself."""

from bisect import bisect_right
from collections.abc import Iterator

from ..milp.terms import by_key
from .instance import DeliveryInstance


def sources(instance: DeliveryInstance) -> Iterator[tuple[int, list[int]]]:
    """Each request, with the earlier ones whose copy would still be fresh for it. A hit needs one of them to be sent.

    Where the user's first request for the item is among them, it is left out: that one is always sent.
    """
    for rows, slot, expires in _by_user_and_item(instance):
        fresh: list[int] = []
        for at, row in enumerate(rows):
            if at and slot[at] > expires[0]:
                fresh = [earlier for earlier in fresh if expires[earlier] >= slot[at]]
                yield row, [rows[earlier] for earlier in fresh]
            fresh.append(at)


def renewals(instance: DeliveryInstance) -> Iterator[tuple[int, list[int]]]:
    """Each request whose copy expires before an earlier one's, with the later ones up to the first that it misses.

    If it is sent, so must one of those be. Where expiries only grow, `sources` says that already.
    """
    for rows, slot, expires in _by_user_and_item(instance):
        longest = 0
        for at, row in enumerate(rows):
            stale = bisect_right(slot, expires[at])
            if stale < longest:
                yield row, rows[at + 1 : stale + 1]
            longest = max(longest, stale)


def _by_user_and_item(instance: DeliveryInstance) -> Iterator[tuple[list[int], list[int], list[int]]]:
    if instance.expires is not None:
        for rows in by_key(((u, f), row) for row, (_, u, f) in enumerate(instance.requests.rows())).values():
            yield rows, instance.requests.slot[rows].tolist(), instance.expires[rows].tolist()
