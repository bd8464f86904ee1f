"""What policies keep their state in: records, and queues of items that are doubly linked through one array.

An item is in one queue at most. Each queue is a ring through a node of its own, at the end of the array. Nodes may have
fields of the policy's too.
"""

from typing import Any, NamedTuple

import numpy as np

from ....formulations.compiled import inlined
from ....formulations.data.arrays import Array, Ints
from ..trace import Trace

Record = Any


def layout(**fields: type) -> np.dtype:
    """A type of record whose fields are attributes. Keeping an item's fields together saves memory accesses."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def record(kind: np.dtype, **values: float) -> Record:
    """One record, for a policy's scalars. Fields that are not given are 0."""
    scalars = np.zeros(1, kind)[0]
    for name, value in values.items():
        scalars[name] = value
    return scalars


def node_layout(**fields: type) -> np.dtype:
    return layout(older=np.uint32, newer=np.uint32, **fields)


def empty_queues(node: np.dtype, items: int, queues: int = 1) -> Array:
    nodes = np.zeros(items + queues, node)
    nodes["older"][items:] = nodes["newer"][items:] = np.arange(items, items + queues)
    return nodes


@inlined
def end_of(nodes: Array, queue: int) -> int:
    """The queue's own node, which comes after its newest item and before its oldest."""
    return len(nodes) - 1 - queue


@inlined
def oldest(nodes: Array, queue: int) -> int:
    return nodes[end_of(nodes, queue)].newer


@inlined
def append(nodes: Array, queue: int, item: int) -> None:
    end = end_of(nodes, queue)
    newest = nodes[end].older
    nodes[item].older, nodes[item].newer = newest, end
    nodes[newest].newer = nodes[end].older = item


@inlined
def remove(nodes: Array, item: int) -> None:
    older, newer = nodes[item].older, nodes[item].newer
    nodes[older].newer, nodes[newer].older = newer, older


@inlined
def pop_oldest(nodes: Array, queue: int) -> int:
    item = oldest(nodes, queue)
    remove(nodes, item)
    return item


NOWHERE = 0
NODE = node_layout(segment=np.uint8, hits=np.int8)


class Segments(NamedTuple):
    """Queues that know which of them an item is in, and how many bytes each holds.

    Segments count from 1. `hits` of a node is the policy's to use.
    """

    nodes: Array
    size: Ints
    used: Ints


def empty_segments(trace: Trace, count: int) -> Segments:
    return Segments(empty_queues(NODE, trace.items, count + 1), trace.size, np.zeros(count + 1, np.int64))


@inlined
def enter(segments: Segments, segment: int, item: int) -> None:
    """Make an item that is in no segment the newest of one."""
    append(segments.nodes, segment, item)
    segments.nodes[item].segment = segment
    segments.used[segment] += segments.size[item]


@inlined
def leave(segments: Segments, item: int) -> None:
    remove(segments.nodes, item)
    segments.used[segments.nodes[item].segment] -= segments.size[item]
    segments.nodes[item].segment = NOWHERE
