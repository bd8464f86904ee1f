import numpy as np
import pytest
from cachegap.formulations import load, read_log
from cachegap.formulations.logs.requests.oracle import RECORD


@pytest.mark.parametrize(
    ("name", "rows", "requests"),
    [
        ("movietweetings/ratings.dat", 100_000, 100_000),
        ("nasa-http/nasa_19950701.tsv", 9_999, 9_528),
        ("apache/access.log", 10_000, 9_348),
        ("cloudphysics/cloudPhysicsIO.csv", 113_872, 113_872),
        ("cloudphysics/cloudPhysicsIO.oracleGeneral.bin", 113_872, 113_872),
    ],
)
def test_every_row_is_accounted_for(name, rows, requests, data):
    log = read_log(data / name)
    left_out = sum(int(note.split()[2].replace(",", "")) for note in log.notes if note.startswith("Left out"))
    assert log.notes[1].startswith(f"Read {rows:,} rows") and len(log) == requests == rows - left_out


def test_the_binary_trace_is_replayed_as_it_is(data):
    path = data / "cloudphysics/cloudPhysicsIO.oracleGeneral.bin"
    records, instance = np.fromfile(path, RECORD), load(path, capacity="128MiB")
    assert (np.array(instance.labels["items"], np.uint64)[instance.requests.item] == records["id"]).all()
    assert (instance.size[instance.requests.item] == records["size"]).all()
    assert (read_log(data / "cloudphysics/cloudPhysicsIO.csv").item == instance.requests.item).all()


def test_the_melbourne_sites_overlap(data):
    folder = data / "melbourne"
    files = {"sites": folder / "site-optus-melbCBD.csv", "user_positions": folder / "users-melbcbd-generated.csv"}
    instance = load("placement-small", settings=files)
    assert (instance.caches, instance.users, instance.label("caches", 0)) == (125, 816, "10003026")
    assert np.median(np.bincount(instance.links.user)) >= 2
