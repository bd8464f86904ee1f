"""A cache's load in every step, as a segment tree: add over a range, and ask whether a range has room.

Each node holds the highest load below it, less that of its parent. Node i has the children 2i and 2i + 1, down to the
leaves, whose number is entry 0 of the array. A leaf's children are a block of steps, and these follow the nodes.
"""

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.data.arrays import Bools, Ints
from .intervals import Intervals

BLOCK = 16
# Nodes this many levels above the leaves are few enough to stay in the processor's cache.
COARSE = 6


def tree_of(intervals: Intervals, kept: Bools) -> Ints:
    """The tree of the kept intervals."""
    blocks = len(intervals.rows) // BLOCK + 1
    leaves = 1 << blocks.bit_length()
    # NumPy asks for huge pages and Numba does not; a long trace's walks through the tree need them.
    tree = np.zeros(2 * leaves + blocks * BLOCK, np.int64)
    tree[0] = leaves
    _build(intervals, kept, tree)
    return tree


@compiled
def _build(intervals: Intervals, kept: Bools, tree: Ints) -> None:
    steps = tree[2 * tree[0] :]
    for at in range(len(kept)):
        steps[intervals.begin[at]] += intervals.size[at] * kept[at]
        steps[intervals.end[at]] -= intervals.size[at] * kept[at]
    load = 0
    for block in range(len(steps) // BLOCK):
        for step in range(block * BLOCK, (block + 1) * BLOCK):
            steps[step] = load = load + steps[step]
        _lift_block(tree, block)
    for node in range(tree[0] - 1, 0, -1):
        _lift(tree, node)


@inlined
def stays_within(tree: Ints, begin: int, end: int, most: int) -> bool:
    """Whether no step of the range has a load above `most`. The coarse nodes inside a long range often settle that."""
    if tree[1] <= most:
        return True
    first, last = begin // BLOCK, (end - 1) // BLOCK
    left, right = tree[0] + first, tree[0] + last
    inner_left, inner_right = (left >> COARSE) + 1, (right >> COARSE) - 1
    if inner_left <= inner_right and _highest(tree, inner_left, inner_right, 0, 0) > most:
        return False
    in_first = _highest_step(tree, begin, min(end, (first + 1) * BLOCK))
    return _highest(tree, left, right, in_first, _highest_step(tree, max(begin, last * BLOCK), end)) <= most


@inlined
def add(tree: Ints, begin: int, end: int, size: int) -> None:
    first, last = begin // BLOCK, (end - 1) // BLOCK
    _add_in_block(tree, begin, min(end, (first + 1) * BLOCK), size)
    if last > first:
        _add_in_block(tree, last * BLOCK, end, size)
    left, right = tree[0] + first, tree[0] + last
    while left > 1:
        if left >> 1 != right >> 1:
            tree[left | 1] += size * (1 - (left & 1))
            tree[right & ~1] += size * (right & 1)
        left, right = left >> 1, right >> 1
        _lift(tree, left)
        _lift(tree, right)


@inlined
def _highest(tree: Ints, left: int, right: int, left_most: int, right_most: int) -> int:
    """The highest load from one node of a level to another. Of these two, the loads that count are given."""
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
def _highest_step(tree: Ints, begin: int, end: int) -> int:
    first = 2 * tree[0]
    most = tree[first + begin]
    for at in range(first + begin + 1, first + end):
        most = max(most, tree[np.uint64(at)])
    return most


@inlined
def _add_in_block(tree: Ints, begin: int, end: int, size: int) -> None:
    for at in range(2 * tree[0] + begin, 2 * tree[0] + end):
        tree[np.uint64(at)] += size
    _lift_block(tree, begin // BLOCK)


@inlined
def _lift_block(tree: Ints, block: int) -> None:
    most, first = _highest_step(tree, block * BLOCK, (block + 1) * BLOCK), 2 * tree[0] + block * BLOCK
    for step in range(BLOCK):
        tree[np.uint64(first + step)] -= most
    tree[tree[0] + block] += most


@inlined
def _lift(tree: Ints, node: int) -> None:
    most = max(tree[2 * node], tree[2 * node + 1])
    tree[2 * node] -= most
    tree[2 * node + 1] -= most
    tree[node] += most
