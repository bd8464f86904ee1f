"""How objects cross between processes. Arrays go as raw memory, and large ones in shared memory as its descriptor."""

import os
import pickle
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, Self, TypeVar

import cloudpickle
import numpy as np

from ...formulations.data import shared
from ...formulations.data.arrays import Array
from ...formulations.data.tables import ReadOnly

RAW, ZEROS, MAPPED = range(3)
Kind = TypeVar("Kind", bound=ReadOnly)


def send(channel: Connection, message: Any) -> None:
    """The connection carries the layout. It would copy the parts several times, so they follow on its descriptor."""
    layout, descriptors, raw = [], [], []
    for part in _parts(message):
        if place := shared.place_of(part):
            layout.append((MAPPED, len(part), place[1]))
            descriptors.append(place[0])
        elif shared.is_blank(part):
            layout.append((ZEROS, len(part), 0))
        else:
            layout.append((RAW, len(part), 0))
            raw.append(part.data)
    channel.send(layout)
    for descriptor in descriptors:
        send_handle(channel, descriptor, 0)  # Only Windows needs the receiver's process id.
    with open(channel.fileno(), "wb", closefd=False) as stream:
        stream.writelines(raw)


def receive(channel: Connection) -> Any:
    """Raises `EOFError` or `OSError` once the other side has gone."""
    layout = channel.recv()
    parts = [
        shared.mapped(recv_handle(channel))[offset : offset + size] if way == MAPPED else np.zeros(size, np.uint8).data
        for way, size, offset in layout
    ]
    for part, (way, _, _) in zip(parts, layout, strict=True):
        done = 0
        while way == RAW and done < len(part):
            if not (count := os.readv(channel.fileno(), [part[done:]])):
                raise EOFError
            done += count
    return _whole(parts)


class Packed:
    """An instance or a solution as its pickled fields.

    Each process has its own copy of a user's class, or none, so only one that knows the problem opens this.
    """

    def __init__(self, value: ReadOnly, **changes: Any) -> None:
        self._parts = _parts(vars(value) | changes)

    def shared(self) -> Self:
        """With its large parts in shared memory, for one that goes to many workers."""
        self._parts = [shared.adopted(part, np.uint8, shared.LEAST_BYTES) for part in self._parts]
        return self

    def opened(self, kind: type[Kind]) -> Kind:
        value = kind.__new__(kind)
        value.__setstate__(_whole(self._parts))
        return value


def _parts(value: Any) -> list[Array]:
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [np.frombuffer(part, np.uint8) for part in (head, *(buffer.raw() for buffer in buffers))]


def _whole(parts: list[Any]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])
