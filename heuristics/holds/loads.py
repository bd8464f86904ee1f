"""A cache's load in every gap, as a segment tree: add over a range, and ask whether a range has room.

Node i of the array holds the highest load below it, less that of its parent. The gaps are the second half.
"""

import numpy as np

from ...formulations.arrays import Ints
from ...formulations.compiled import compiled, inlined


@compiled
def tree_of(load: Ints) -> Ints:
    """The tree of these loads. It has one empty gap before them and at least one after."""
    leaves = 2
    while leaves < len(load) + 2:
        leaves *= 2
    tree = np.zeros(2 * leaves, np.int64)
    tree[leaves + 1 : leaves + 1 + len(load)] = load
    for node in range(leaves - 1, 0, -1):
        tree[node] = max(tree[2 * node], tree[2 * node + 1])
        tree[2 * node] -= tree[node]
        tree[2 * node + 1] -= tree[node]
    return tree


@inlined
def highest(tree: Ints, begin: int, end: int) -> int:
    left, right = len(tree) // 2 + begin + 1, len(tree) // 2 + end
    left_most = right_most = 0
    while left >> 1 != right >> 1:
        left_most, right_most = left_most + tree[left], right_most + tree[right]
        if not left & 1:
            left_most = max(left_most, tree[left + 1])
        if right & 1:
            right_most = max(right_most, tree[right - 1])
        left, right = left >> 1, right >> 1
    most = max(left_most + tree[left], right_most + tree[right])
    while left > 1:
        left >>= 1
        most += tree[left]
    return most


@inlined
def add(tree: Ints, begin: int, end: int, size: int) -> None:
    left, right = len(tree) // 2 + begin, len(tree) // 2 + end + 1
    while left > 1:
        if left >> 1 != right >> 1:
            tree[left | 1] += size * (1 - (left & 1))
            tree[right & ~1] += size * (right & 1)
        left, right = left >> 1, right >> 1
        for node in (left, right):
            most = max(tree[2 * node], tree[2 * node + 1])
            tree[2 * node] -= most
            tree[2 * node + 1] -= most
            tree[node] += most
