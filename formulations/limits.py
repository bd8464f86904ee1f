"""The largest inputs that cachegap takes. Check a count here before allocating for it."""

from .errors import InputError

TOTAL_BYTES = 2**62
REQUESTS = 500_000_000
DEMAND_ROWS = 100_000_000
PLACEMENT_SLOTS = 100_000
STATION_SLOTS = 10_000_000
DELIVERY_SLOT = 2**61
USERS_IN_A_CODED_SLOT = 4096


def check_limit(what: str, count: int, limit: int, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are past the limit of {limit:,}" + (f"; {advice}" if advice else ""))
