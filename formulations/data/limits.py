"""The largest inputs that cachegap takes. Check a count here before allocating for it."""

from ..errors import InputError
from .machine import memory

TOTAL_BYTES = 2**62
REQUESTS = 500_000_000
DEMAND_ROWS = 100_000_000
SLOTS = 100_000
STATION_SLOTS = 10_000_000
SLOT_NUMBER = 2**61
USERS_IN_A_CODED_SLOT = 4096
STUDY_RUNS = 1_000_000
ITEMS = 100_000_000
USERS = 10_000_000
CACHES = 1_000_000
COLUMNS = 500
WINDOWS = 10_000
RANKED_ITEMS = 2_000_000_000
SIMILAR_PAIRS = 20_000_000_000
MODEL_TERMS = 6_000_000  # Pyomo takes about 400 bytes and 10 µs for a term of a constraint.


def check_limit(what: str, count: int, limit: int, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are past the limit of {limit:,}" + (f"; {advice}" if advice else ""))


def check_memory(what: str, needed: int, advice: str = "") -> None:
    """Refuse work that is within the limits, but surely too large for the memory that this process may use."""
    there = memory()
    if needed > there:
        amounts = f"about {needed / 1e9:,.1f} GB of memory, and there are {there / 1e9:,.1f} GB"
        raise InputError(f"{what} need {amounts}" + (f"; {advice}" if advice else ""))
