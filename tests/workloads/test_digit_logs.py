"""Long tables of whole numbers skip SQL, and must give the log that SQL gives."""

from unittest.mock import Mock

import numpy as np
import pytest
from cachegap.formulations import InputError, read_log
from cachegap.formulations.data import arrays
from cachegap.formulations.logs.files import table
from cachegap.formulations.logs.requests import rows

LINES = [f"{1_700_000_000 + at} {2**64 - 1 - at * at % 7} {100 + at * at % 7}" for at in range(60)]


def outcome(path, **options):
    try:
        log = read_log(path, **options)
    except InputError as error:
        return str(error)
    return {name: (a.dtype, a.tolist()) for name, a in log.columns().items()}, log.labels, log.notes, log.digests


@pytest.mark.parametrize(
    ("lines", "options", "skips_sql"),
    [
        (LINES, {}, True),
        ([*LINES, ""], {}, True),
        ([f"{line}\r" for line in LINES], {}, True),
        (["ts,url,bytes,user", *(f"{line.replace(' ', ',')},{line[-1]}" for line in LINES)], {}, True),
        ([line.replace(" ", "000\t", 1).replace(" ", "\t") for line in LINES], {}, True),
        ([line.split()[1] for line in LINES], {}, True),
        (["time,id,size_kB", *(line.replace(" ", ",") for line in LINES)], {}, False),
        (LINES, {"where": ["size=100"]}, False),
        *(
            ([*LINES, odd, "1700000100 5 9"], {}, False)
            for odd in (
                "1700000099 05 9",
                f"1700000099 {2**64} 9",
                "1700000099 5",
                "1700000099 5 9 ",
                "1700000099 -5 9",
                "1700000099.5 5 9",
                f"1700000099 5 {10**16}",
                f"{10**15} 5 9",
                "",
            )
        ),
        ([*LINES, "17000 5 9"], {}, False),
    ],
)
def test_both_ways_of_reading_agree(tmp_path, monkeypatch, lines, options, skips_sql):
    path = tmp_path / "trace.txt"
    path.write_bytes("\n".join(lines).encode())
    monkeypatch.setattr(table, "_FIRST_ROWS", table._FIRST_ROWS.replace(str(table.SAMPLE_ROWS), "50"))
    by_sql = outcome(path, **options)
    monkeypatch.setattr(rows, "DIGIT_BYTES", 0)
    monkeypatch.setattr(rows, "count_left_out", counted := Mock(wraps=rows.count_left_out))
    assert outcome(path, **options) == by_sql
    assert counted.called != skips_sql


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
def test_hashing_numbers_keys_as_sorting_does(monkeypatch, dtype):
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 90_000, dtype), 150_000)
    number, distinct = arrays.numbered(keys)
    assert distinct.tolist() == list(dict.fromkeys(keys.tolist()))
    assert (distinct[number] == keys).all()
    monkeypatch.setattr(arrays, "HASHED", 0)
    for got, expected in zip(arrays.numbered(keys), (number, distinct), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
