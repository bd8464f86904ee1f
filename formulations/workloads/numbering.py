"""Numbering keys as they first appear."""

import numpy as np

from ..data.arrays import Array

# Hashing is faster than sorting, but only above so many keys does it make up for loading pandas.
HASHED = 4_000_000


def numbered(keys: Array) -> tuple[Array, Array]:
    """The 32-bit number of each key, as they first appear, and the key of each number."""
    if len(keys) > HASHED:
        import pandas as pd

        code, distinct = pd.factorize(keys)
        return code.astype(np.int32), distinct
    distinct, by_value = np.unique(keys, return_inverse=True)
    first = np.full(len(distinct), len(keys))
    np.minimum.at(first, by_value, np.arange(len(keys)))
    order = np.argsort(first)
    return np.argsort(order).astype(np.int32)[by_value], distinct[order]
