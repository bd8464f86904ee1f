"""Stored files and sources for a problem of the user's own."""

import json
from dataclasses import dataclass, field, make_dataclass, replace

import numpy as np
import pytest
from cachegap.formulations import (
    PLACEMENT,
    InputError,
    Instance,
    Problem,
    Solution,
    load,
    open_source,
    read_instance,
    read_solution,
    write,
)
from cachegap.formulations.files import fingerprint
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Videos(Instance):
    views: np.ndarray
    users: int = 3
    price: float | None = 1
    codec: str = "av1"
    levels: NDArray[np.float64] | None = None
    pairs: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Kept(Solution):
    stored: np.ndarray
    spare: set[int]
    name: str = "mine"


class Plain(Solution):
    def __init__(self, stored: NDArray[np.bool_], level=0):
        self.stored, self.level, self.count = stored, level, int(stored.sum())


def generate(rng, items: int = 4, capacity: int = 2, skew=1.0):
    return Videos(size=[1] * items, capacity=[capacity], views=rng.random((items, 2)) / (1 / skew))


VIDEOS = Problem(
    name="videos", maximise=True, instance=Videos, solution=Kept, score=max, build_model=max, extract=max,
    start_from=max, generate=generate,
)  # fmt: skip
PLAIN = replace(VIDEOS, name="plain", solution=Plain)


def videos(views, **changes):
    return Videos(size=[1, 2], capacity=[2], views=views, **changes)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
@pytest.mark.parametrize(
    "views",
    [[[1, 2], [3, 4]], np.eye(2, 3, dtype=np.float32).T / 3, [True], np.empty((0, 3)), [], np.array(["a", "bc"])[:1]],
)
def test_an_instance_comes_back_the_same(views, suffix, tmp_path):
    instance = videos(views, price=None, users=np.int32(2), levels=[1, np.inf], pairs=[(0, np.int64(1))])
    write(instance, tmp_path / f"a{suffix}")
    again = read_instance(tmp_path / f"a{suffix}", VIDEOS)
    np.testing.assert_array_equal(again.views, instance.views, strict=True)
    assert again.views.shape == np.shape(views)
    assert not again.views.flags.writeable
    assert (again.price, again.pairs, again.levels.dtype) == (None, ((0, 1),), float)
    assert fingerprint(again) == fingerprint(instance)
    assert len({again, instance}) == 2


@dataclass(frozen=True, kw_only=True)
class Rich(Instance):
    narrow: "NDArray[np.float32]"
    ragged: list[np.ndarray]
    by_item: dict[int, float]
    total: int = field(init=False)

    def __post_init__(self):
        super().__post_init__()
        object.__setattr__(self, "total", int(self.size.sum()))


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_declared_dtypes_and_containers_come_back(suffix, tmp_path):
    problem = replace(VIDEOS, name="rich", instance=Rich)
    instance = Rich(size=[1, 2], capacity=[1], narrow=[0.1], ragged=[[1], np.arange(2)], by_item={10: 1, 9: 0.5})
    write(instance, tmp_path / f"a{suffix}")
    again = read_instance(tmp_path / f"a{suffix}", problem)
    assert (again.narrow.dtype, again.ragged[1].shape, again.total) == (np.float32, (2,), 3)
    assert again.by_item == {9: 0.5, 10: 1}
    assert fingerprint(again) == fingerprint(instance)


def test_a_name_that_is_taken_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot have a field 'items'"):
        make_dataclass("Bad", [("items", int)], bases=(Instance,), frozen=True, kw_only=True)
    encoded = make_dataclass("Encoded", [("format", str)], bases=(Solution,))
    with pytest.raises(InputError, match="a field 'format'"):
        write(encoded("av1"), tmp_path / "a.json")


def test_other_shapes_and_dtypes_have_other_fingerprints():
    arrays = [np.zeros(shape, dtype) for shape in ((2, 2, 3), (2, 3, 2), (2, 6), 12) for dtype in (int, float, bool)]
    assert len({fingerprint(videos(array)) for array in arrays}) == len(arrays)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_solution_comes_back_the_same(suffix, tmp_path):
    for problem, solution in ((VIDEOS, Kept(np.eye(2, dtype=np.int8), {3, 1}, "x")), (PLAIN, Plain(np.eye(2) > 0, 2))):
        write(solution, tmp_path / f"a{suffix}")
        again = read_solution(tmp_path / f"a{suffix}", problem)
        np.testing.assert_equal(vars(again), vars(solution))
        assert isinstance(again.stored, np.ndarray)
        assert fingerprint(again) == fingerprint(solution)


def test_without_the_problem_a_file_is_refused_or_a_record(tmp_path):
    instance = videos([[1, 2]])
    write(instance, tmp_path / "a.npz")
    write(Kept(np.ones(2), set()), tmp_path / "b.npz")
    with pytest.raises(InputError, match="give --problem"):
        read_instance(tmp_path / "a.npz")
    with pytest.raises(InputError, match="of the problem videos, not of placement"):
        read_instance(tmp_path / "a.npz", PLACEMENT)
    record = read_instance(tmp_path / "a.npz", or_record=True)
    assert (record.problem, record.codec, record.views.tolist(), record.items) == ("videos", "av1", [[1, 2]], 2)
    assert fingerprint(record) == fingerprint(instance)
    assert read_solution(tmp_path / "b.npz", or_record=True).stored.tolist() == [1, 1]
    with pytest.raises(AttributeError):
        record.codec = "h264"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"views": [[1], [1, 2]]}, "views must be an array"),
        ({"levels": ["high"]}, "levels holds a value that is no float64"),
        ({"users": 1.5}, "users: should be a valid integer"),
        ({"pairs": [[1, "x"]]}, r"pairs\[0\]\[1\]"),
        ({"codex": 1}, "did you mean 'codec'"),
    ],
)
def test_a_bad_field_is_refused_by_name(changes, message, tmp_path):
    document = {"format": 1, "problem": "videos", "size": [1], "capacity": [1], "views": [1]} | changes
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        read_instance(tmp_path / "a.json", VIDEOS)


def test_generate_gives_a_seeded_source():
    source = open_source("videos", problem=VIDEOS, capacity="3", settings={"items": "5"})
    instance = source.with_settings({"skew": "2"}).instance(1)
    assert (instance.items, instance.capacity.tolist(), instance.name) == (5, [3], "videos")
    assert np.array_equal(instance.views, 2 * source.instance(1).views)
    draws = (source.instance(0), source.instance(1), source.part("train").instance(1))
    assert len(set(map(fingerprint, draws))) == 3
    assert source.notes[0].startswith("videos: 5 items")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("videos", {"item": 1}, "did you mean 'items'"),
        ("videos", {"items": "x"}, "items=x: should be a valid integer"),
        ("videos", {"skew": 0}, r"videos: generate: ZeroDivisionError.*test_own_files.py, line \d+"),
        ("video", {}, "its own source is videos"),
        ("placement-small", {}, "is a placement problem, not videos"),
        (__file__, {}, "videos has no from_log to build it from a log"),
    ],
)
def test_a_bad_source_is_refused(source, settings, message):
    with pytest.raises(InputError, match=message):
        load(source, problem=VIDEOS, settings=settings)


def test_a_file_of_ones_own_problem_takes_settings(tmp_path):
    write(videos([1]), tmp_path / "a.json")
    instance = load(tmp_path / "a.json", problem=VIDEOS.variant("v", max), capacity=1, settings={"price": "2.5"})
    assert (instance.price, instance.capacity.tolist()) == (2.5, [1])


def test_a_variant_opens_sources_as_its_base_does(tmp_path):
    variant = PLACEMENT.variant("mine", lambda instance, model: None)
    (tmp_path / "log.csv").write_text("item\na\nb\na\na\n")
    for source in ("placement-small", tmp_path / "log.csv"):
        expected = load(source, problem="placement", capacity=1)
        assert fingerprint(load(source, problem=variant, capacity=1)) == fingerprint(expected)
