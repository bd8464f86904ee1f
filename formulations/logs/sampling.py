"""Sampling by item. An id has the same fate in every file, format and release."""

import hashlib
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..data.arrays import Array, Bools


def sampled_numbers(ids: Array, share: Fraction) -> Bools:
    """SplitMix64, since ids such as block numbers are far from uniform."""
    mixed = ids + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed >> np.uint64(11) < int(share * 2**53)


def sampled_names(names: Sequence[str], share: Fraction) -> Bools:
    return sampled_numbers(np.fromiter(map(_number, names), np.uint64, len(names)), share)


def _number(name: str) -> int:
    if len(name) <= 20 and name.isdecimal() and str(int(name)) == name and int(name) < 2**64:
        return int(name)
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def reason(share: Fraction) -> str:
    return f"whose item is not in the {float(100 * share):g}% sample"
