"""Caches that run elsewhere: files of hits and misses, and the policies of libCacheSim."""

import gzip
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from cachegap.formulations import DeliveryInstance, Infeasible, InputError, Skipped, from_hits, score, write
from cachegap.formulations.delivery.hits import from_hits_file
from cachegap.heuristics.replacement import POLICIES
from cachegap.heuristics.traces import libcachesim
from cachegap.heuristics.traces.libcachesim import LibCacheSim
from cachegap.heuristics.traces.online import replay

BEST = [0, 0, 0, 1, 1, 0, 1, 1]  # For the fixture `trace`.


def three_caches(kind):
    rng, row = np.random.default_rng(0), np.arange(900)
    return DeliveryInstance(
        size=rng.integers(10, 60, 40),
        capacity=[400, 300, 0] if kind == "none" else [400, 300, 40],
        requests=np.column_stack((row // 3, row % 3, rng.zipf(1.2, len(row)) % 40)),
        sharing="none" if kind == "expiry" else kind,
        expires=row // 3 + rng.choice([0, 5, 50], len(row)) if kind == "expiry" else None,
        cost="bytes",
        warmup=50,
        labels={"caches": ["2", "0", "1"]},
    )


def ours(instance, name="lru"):
    return replay(instance, POLICIES[name], np.random.default_rng(0))


def theirs(instance, seed=0, **options):
    pytest.importorskip("libcachesim")
    return LibCacheSim(**options).simulate(instance, np.random.default_rng(seed))


@pytest.mark.parametrize("kind", ["none", "multicast", "expiry"])
def test_a_policys_hits_alone_give_its_score(kind):
    instance = three_caches(kind)
    solution = ours(instance)
    hits = solution.packet == -1
    for given in (hits, hits[instance.first_scored :]):
        found, whole = score(instance, from_hits(instance, given)), score(instance, solution)
        assert found.metrics.pop("written_bytes") < whole.metrics.pop("written_bytes")  # Hits need only some writes.
        assert found == whole


@pytest.mark.parametrize("lifetime", [9, 3])
def test_hits_fit_exactly_if_some_cache_could_have_had_them(lifetime):
    items, size = [0, 1, 2, 0, 1, 2, 0, 1], [1, 2, 2]
    requests = [[slot, 0, item] for slot, item in enumerate(items)]
    instance = DeliveryInstance(size=size, capacity=[3], requests=requests, expires=np.arange(8) + lifetime)
    states = {((), (-1, -1, -1))}  # The hits so far, and the last fresh slot of each copy that is held.
    for slot, item in enumerate(items):
        states = {
            ((*hits, hit), tuple(np.where(kept, [*fresh[:item], until, *fresh[item + 1 :]], -1)))
            for hits, fresh in states
            for hit, until in [(0, slot + lifetime), (1, fresh[item])]
            for kept in product((0, 1), repeat=3)
            if until >= slot and np.dot(kept, size) <= 3
        }
    possible = {hits for hits, _ in states}
    assert 1 < len(possible) < 32
    for hits in product((0, 1), repeat=8):
        if hits in possible:
            assert score(instance, from_hits(instance, hits)).objective == hits.count(0)
        else:
            with pytest.raises(Infeasible, match="the hits do not fit"):
                from_hits(instance, hits)


def test_rows_may_come_cache_by_cache(tmp_path):
    instance, path = three_caches("multicast"), tmp_path / "hits.csv.gz"
    hits, user = ours(instance).packet == -1, instance.requests.user
    rows = [f"{instance.label('caches', user[row])};{hits[row]}\r\n" for row in np.argsort(-user, kind="stable")]
    path.write_bytes(gzip.compress("".join(["Cache;Hit\r\n", *rows]).encode()))
    assert ((from_hits_file(instance, path).packet == -1) == hits).all()
    for first, message in (("0;0\n", r"has 301 rows for 300 requests"), ("tokyo;0\n", "no cache 'tokyo'")):
        path.write_text("".join(["cache;hit\n", first, *rows[1:]]))
        with pytest.raises(InputError, match=message):
            from_hits_file(instance, path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n0\n1\n", "3 hits and misses for 8 requests"),
        ("miss\nmiss\n\nstale\n", "line 4: 'stale': expected 1 or hit"),
        ("item,hit\n0,0\n1,\n2,0\n", "line 3"),
        ("miss\n1\n1\n1\n0\n0\n1\n0\n0\n", "a column named hit; the columns are miss"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(trace, tmp_path, text, message):
    (tmp_path / "hits.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        from_hits_file(trace, tmp_path / "hits.txt")


def test_hits_do_not_tell_the_cost_of_xor_packets():
    with pytest.raises(InputError, match="sharing=xor"):
        from_hits(three_caches("xor"), np.zeros(900, bool))


def test_files_of_hits_on_the_command_line(cachegap, trace):
    write(trace, "trace.json")
    write(from_hits(trace, BEST), "best.solution")
    Path("best.txt").write_text("".join(f"{hit}\n" for hit in BEST))
    Path("greedy.txt").write_text("miss\n" * 3 + "hit\n" * 5)
    assert cachegap("score trace.json best.txt --json").json["objective"] == 4
    given = "--solution best.txt --solution greedy.txt --solution best.solution"
    rows = cachegap(f"compare trace.json --solvers lru {given} --json").rows
    assert (rows["best.txt"]["status"], rows["best.txt"]["online"]) == ("optimal", None)
    assert rows["best.solution"]["objective"] == 4
    assert rows["greedy.txt"]["status"] == "infeasible"
    assert "holds 3 bytes, over its capacity of 2" in rows["greedy.txt"]["message"]
    assert "does not tell the decisions of hierarchy" in cachegap("score hierarchy-small best.txt").err


@pytest.mark.parametrize("kind", ["none", "multicast", "xor", "expiry"])
@pytest.mark.parametrize("name", ["lru", "sieve"])
def test_the_librarys_policy_scores_as_ours(kind, name):
    instance = three_caches(kind)
    expected = score(instance, ours(instance, name))
    assert score(instance, theirs(instance, policy=name)) == expected
    assert (expected.metrics["xor_transmissions"] > 0) == (kind == "xor")


def test_a_random_policy_follows_the_seed():
    first, other, again = (theirs(three_caches("none"), seed, policy="Random").packet for seed in (0, 1, 0))
    assert (first == again).all()
    assert (first != other).any()


def test_the_library_on_the_command_line(cachegap, trace):
    pytest.importorskip("libcachesim")
    write(trace, "trace.json")
    # Its S3-FIFO aborts on a cache this small.
    names = [f"libcachesim:{name}" for name in ("S3FIFO", "LRU", "Belady", "LRUK:k=1")]
    rows = cachegap(f"compare trace.json --solvers {','.join(names)} --json").rows
    assert [rows[name]["objective"] for name in names] == [None, 7, 5, 7]
    assert "its process died" in rows[names[0]]["message"]
    assert [rows[name]["online"] for name in names] == [True, True, False, True]
    assert "did you mean 'lhd'" in cachegap("solve trace.json --solver libcachesim:LHDD").err
    assert "unknown option 'cache_size'" in cachegap("solve trace.json --solver libcachesim:LRU:cache_size=9").err


def test_a_policy_that_cannot_look_items_up_is_skipped_where_that_is_needed():
    with pytest.raises(Skipped, match="cannot tell"):
        theirs(three_caches("xor"), policy="LRB")


def test_the_library_is_neither_required_nor_imported_unasked(monkeypatch):
    code = f"import sys, {libcachesim.__name__}; sys.exit('libcachesim' in sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "libcachesim", None)
    with pytest.raises(Skipped, match="pip install libcachesim"):
        LibCacheSim()
