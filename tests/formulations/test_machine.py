import os

import pytest
from cachegap.formulations import InputError, load
from cachegap.formulations.data import limits

VERSION_2 = {
    "a/memory.max": "1000000000",
    "a/b/memory.max": "max",
    "a/b/cpu.max": "50000 100000",
    "cpu.max": "max 100000",
}
VERSION_1 = {
    "memory/memory.limit_in_bytes": "1000000000",
    "cpu/a/b/cpu.cfs_quota_us": "50000",
    "cpu/a/b/cpu.cfs_period_us": "100000",
    "cpu/cpu.cfs_quota_us": "-1",
    "cpu/cpu.cfs_period_us": "100000",
}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(limits, "GROUPS", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(16), raising=False)
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        limits._quotas.cache_clear()

    yield enter
    limits._quotas.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files"), [("0::/a/b", VERSION_2), ("4:memory:/a/b\n1:cpu,cpuacct:/a/b\n0::/", VERSION_1)]
)
def test_the_limits_of_a_container_count(container, membership, files):
    container(membership, files)
    assert (limits.cores(), limits.memory()) == (1, 10**9)
    with pytest.raises(InputError, match=r"there are 1\.0 GB"):
        load("hierarchy-large", settings={"requests": 100_000_000})


def test_without_a_quota_all_cores_count_unless_fewer_are_asked_for(container, monkeypatch):
    container("0::/", {"cpu.max": "max 100000"})
    assert limits.cores() == 16
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert limits.cores() == 3
