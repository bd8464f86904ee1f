"""Long tables of whole numbers alone, as research traces are. No row of them needs a rule, so they skip SQL."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from ...compiled import compiled
from ...data.arrays import Array, starts_of
from ...data.limits import cores
from .streams import CHUNK_BYTES

LINE_END, ZERO, NINE = b"\n09"
LAST_TENTH, LAST_DIGIT = map(np.uint64, divmod(2**64 - 1, 10))


def read_digits(path: Path, skip: int, separator: str, width: int) -> list[Array] | None:
    """The columns. None unless every line has `width` numbers, each in the one way in which it prints."""
    with path.open("rb") as file:
        cuts, size = [sum(map(len, islice(file, skip)))], path.stat().st_size
        while cuts[-1] < size:
            file.seek(cuts[-1] + CHUNK_BYTES)
            cuts.append(min(size, file.tell() + len(file.readline())))

    def lines(chunk: int) -> Array:
        text = np.fromfile(path, np.uint8, cuts[chunk + 1] - cuts[chunk], offset=cuts[chunk])
        return text if text[-1] == LINE_END else np.append(text, np.uint8(LINE_END))

    def parse(chunk: int) -> bool:
        rows = slice(*start[chunk : chunk + 2])
        return _parse(lines(chunk), ord(separator), tuple(column[rows] for column in columns))

    chunks = range(len(cuts) - 1)
    with ThreadPoolExecutor(cores()) as pool:
        start = starts_of(np.array(list(pool.map(lambda chunk: np.count_nonzero(lines(chunk) == LINE_END), chunks))))
        columns = [np.empty(start[-1], np.uint64) for _ in range(width)]
        return columns if all(pool.map(parse, chunks)) else None


@compiled
def _parse(text: Array, separator: int, columns: tuple[Array, ...]) -> bool:
    at = 0
    for row in range(len(columns[0])):
        for column in range(len(columns)):
            if at == len(text):  # The file has changed since its lines were counted.
                return False
            first, value = at, np.uint64(0)
            while ZERO <= text[at] <= NINE:
                digit = np.uint64(text[at] - ZERO)
                if value >= LAST_TENTH and (value > LAST_TENTH or digit > LAST_DIGIT):
                    return False
                value, at = value * np.uint64(10) + digit, at + 1
            ending = LINE_END if column == len(columns) - 1 else separator
            if at == first or text[at] != ending or (text[first] == ZERO and at > first + 1):
                return False
            columns[column][row], at = value, at + 1
    return True
