"""Numbering many whole numbers by a hash table. With its import, `pd.factorize` makes a long trace a sixth slower."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
FIRST_BITS = 16


def numbered_by_hash(keys: NDArray) -> tuple[NDArray, NDArray]:
    wide = (keys if keys.itemsize == 8 else keys.astype(np.int64)).view(np.uint64)
    wide.flags.writeable = False
    number, distinct, done, bits = np.empty(len(keys), np.int32), np.empty(0, np.uint64), 0, FIRST_BITS
    while done < len(keys):
        table, known, distinct = np.zeros((2**bits, 2), np.uint64), distinct, np.empty(2 ** (bits - 1), np.uint64)
        known.flags.writeable = False
        _number(known, table, bits, 0, np.empty(len(known), np.int32), distinct)
        more, count = _number(wide[done:], table, bits, len(known), number[done:], distinct)
        distinct, done, bits = distinct[:count], done + more, bits + 2
    return number, distinct.astype(keys.dtype)


@compiled
def _number(
    keys: NDArray, table: NDArray, bits: int, count: int, number: NDArray, distinct: NDArray
) -> tuple[int, int]:
    """A row of `table` is a key and its number plus 1. Returns how many keys were done, and how many are distinct."""
    for at in range(len(keys)):
        key = keys[at]
        row = np.int64((key ^ key >> np.uint64(32)) * GOLDEN >> np.uint64(64 - bits))
        while table[row, 1] and table[row, 0] != key:
            row = (row + 1) & (len(table) - 1)
        if not table[row, 1]:
            if count == len(distinct):
                return at, count
            distinct[count] = table[row, 0] = key
            count += 1
            table[row, 1] = count
        number[at] = np.int64(table[row, 1]) - 1
    return len(keys), count
