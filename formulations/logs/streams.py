"""The bytes of a file, compressed or not, and what kind of file they are."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from ..errors import InputError

HEAD_BYTES = 2**18
CHUNK_BYTES = 2**22

_CONTROL_BYTES = bytes([*range(9), *range(14, 27)])
_NOT_READ = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text; save it as UTF-8",
}


@contextmanager
def unpacked(path: Path) -> Iterator[BinaryIO]:
    if not path.is_file():
        raise InputError("a folder; name the files in it" if path.is_dir() else "no such file, or not a regular one")
    # By its descriptor, since xopen would trust a name over the content, and browsers unpack files without renaming.
    with os.fdopen(os.open(path, os.O_RDONLY), "rb") as file:
        is_pzstd = file.peek().startswith(b"P*M\x18")  # It begins with a frame to skip.
        stream = xopen(file, "rb", threads=0, format="zst" if is_pzstd else None)
        try:
            yield stream
        except Exception as error:  # Each of xopen's decompressors has errors of its own.
            if stream is file or isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
                raise
            raise InputError(f"the compressed data is damaged or cut short ({error})") from None


def head_of(path: Path) -> bytes:
    with unpacked(path) as stream:
        return stream.read(HEAD_BYTES)


def as_text(stream: BinaryIO) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 become escapes such as \\xe9, so that distinct ids stay distinct."""
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="backslashreplace")


def refuse_binary(head: bytes) -> None:
    for magics, what in _NOT_READ.items():
        if head.startswith(magics):
            raise InputError(f"this is {what}")
    if head[257:262] == b"ustar":
        raise InputError("this is a tar archive; unpack it")
    if len(head) - len(head.translate(None, _CONTROL_BYTES)) > len(head) / 20:
        raise InputError("neither UTF-8 text, Parquet nor an oracleGeneral trace; convert it to one of these")
