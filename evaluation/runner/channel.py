"""How objects cross between processes. Arrays go as raw memory, without a pickled copy."""

import mmap
import os
import pickle
import socket
import struct
import tempfile
from typing import Any

import numpy as np

ALIGNMENT = 64
Layout = list[tuple[int, int]]


def send(channel: socket.socket, message: Any) -> None:
    parts = _parts(message)
    channel.sendall(struct.pack(f"{len(parts) + 1}q", len(parts), *(part.nbytes for part in parts)))
    for part in parts:
        channel.sendall(part)


def receive(channel: socket.socket) -> Any:
    """Raises `EOFError` once the other side has gone."""
    (count,) = struct.unpack("q", _read(channel, 8))
    head, *buffers = [_read(channel, size) for size in struct.unpack(f"{count}q", _read(channel, 8 * count))]
    return pickle.loads(head, buffers=buffers)


class Parcel:
    """An object written once to a nameless file in memory, which any number of workers map read-only."""

    def __init__(self, value: Any) -> None:
        in_memory = hasattr(os, "memfd_create")
        self.file = os.fdopen(os.memfd_create("cachegap"), "r+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        self.layout: Layout = []
        for part in _parts(value):
            self.file.write(bytes(-self.file.tell() % ALIGNMENT))
            self.layout.append((self.file.tell(), self.file.write(part)))
        self.file.flush()

    def hand_over(self, channel: socket.socket) -> None:
        send(channel, self.layout)
        socket.send_fds(channel, [b"!"], [self.file.fileno()])

    @staticmethod
    def take(channel: socket.socket) -> Any:
        layout: Layout = receive(channel)
        (descriptor,) = socket.recv_fds(channel, 1, 1)[1]
        memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
        os.close(descriptor)
        head, *buffers = [memory[start : start + size] for start, size in layout]
        return pickle.loads(head, buffers=buffers)


def _parts(value: Any) -> list[memoryview]:
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def _read(channel: socket.socket, size: int) -> memoryview:
    buffer, done = np.empty(size, np.uint8).data, 0
    while done < size:
        if not (count := channel.recv_into(buffer[done:], 0)):
            raise EOFError
        done += count
    return buffer
