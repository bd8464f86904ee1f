"""The well-known traces that have no header. A file whose columns could be read in two ways is refused.

- `webcachesim`: time, id and size.
- `movielens`: user, item, rating and time, separated by `::` or tabs.
- `twitter`: time, key, key size, value size, client, operation and TTL. The size is the value's.
- `msr`: time, server, disk, type, offset, size and latency. An item is a server's disk and an offset.
- `ids`: one id a line.
"""

from collections import defaultdict
from itertools import pairwise

from .contents import mostly
from .dialect import BLANKS
from .raw import KEY_VALUE_VERB
from .sheet import Sheet

LAYOUTS = {
    "ids": {"item": [0]},
    "webcachesim": {"time": [0], "item": [1], "size": [2]},
    "movielens": {"user": [0], "item": [1], "rating": [2], "time": [3]},
    "twitter": {"time": [0], "item": [1], "size": [3], "user": [4], "op": [5], "ttl": [6]},
    "msr": {"time": [0], "item": [1, 2, 4], "size": [5]},  # A block is a server's disk and an offset on it.
}


def layout_in(sheet: Sheet) -> str:
    """A well-known layout, if the values allow no other reading."""
    if sheet.width == 1:
        return "ids"
    if sheet.width == 4 and sheet.separator == "::":
        return "movielens"
    if sheet.width == 7 and mostly(sheet.sample[5], KEY_VALUE_VERB) and mostly(sheet.sample[6], r"\d+"):
        return "twitter"
    if sheet.width == 7 and mostly(sheet.sample[3], "Read|Write") and mostly(sheet.sample[0], r"\d{18}"):
        return "msr"
    try:
        numbers = {at: list(map(float, sheet.sample[at])) for at in (0, *range(2, sheet.width))}
    except ValueError:
        return ""
    if not all(numbers.values()):
        return ""
    if sheet.width == 4 and sheet.separator == "\t":
        is_u_data = max(numbers[2]) <= 5 and _are_epochs(numbers[3][:-1]) and not _are_epochs(numbers[0])
        return "movielens" if is_u_data else ""
    if sheet.width == 3 and sheet.separator in (" ", BLANKS):
        sizes = defaultdict(list)
        for item, size in zip(sheet.sample[1], numbers[2], strict=False):
            sizes[item].append(size)
        steady = [a == b for own in sizes.values() for a, b in pairwise(own)]
        rising = [a <= b for a, b in pairwise(numbers[0])]
        is_size = (max(numbers[2]) > 10 or any(steady)) and not _are_epochs(numbers[2])
        is_time = all(rising) or _are_epochs(numbers[0])
        if is_size and is_time and (sum(steady) >= 0.8 * len(steady) or _are_epochs(numbers[0])):
            return "webcachesim"
    return ""


def _are_epochs(numbers: list[float]) -> bool:
    return bool(numbers) and min(numbers) > 5e8 and max(numbers) < 2.5 * min(numbers)
