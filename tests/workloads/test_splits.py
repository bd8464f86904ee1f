"""Windows, and training data that is never scored."""

import gzip
import json

import pytest
from cachegap.formulations import InputError, load, open_source, write
from cachegap.formulations.workloads.provenance import provenance_of, refuse_overlap

PROBLEMS = ["placement", "routing", "delivery"]


def hundred(time=lambda row: row):
    return "time,user,item\n" + "".join(f"{time(row)},u{row % 3},i{row}\n" for row in range(100))


def scored(source):
    """Each row asks for an item of its own, so the items are the rows."""
    instance = source.instance()
    rows = instance.requests.item[instance.first_scored :] if source.problem == "delivery" else instance.demand.item
    return sorted(rows.tolist())


def stored(*sources):
    return json.loads(json.dumps([source.provenance for source in sources]))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_windows_are_folds_after_equal_warmups(problem, saved):
    source = open_source(saved(hundred()), problem=problem, capacity="10%")
    windows = source.windows(4)
    assert [scored(window) for window in windows] == [list(range(at, at + 20)) for at in (20, 40, 60, 80)]
    assert {window.span.cut - window.span.start for window in windows} == {20}
    assert {window.instance().capacity[0] for window in windows} == {10}
    assert len({window.name for window in windows}) == 4
    assert scored(windows[1].with_settings({"capacity": 3})) == scored(windows[1])
    later = source.with_settings({"warmup": "50%"}).windows(2)
    assert [tuple(window.span) for window in later] == [(0, 50, 75), (25, 75, 100)]


def test_a_warmup_in_time_is_as_long_before_each_window(saved):
    source = open_source(saved(hundred(lambda row: max(row, 2 * row - 50))), capacity=1, warmup="10s")
    assert [tuple(window.span) for window in source.windows(2)] == [(0, 10, 55), (50, 55, 100)]


def test_windows_that_cannot_be_cut(saved):
    with pytest.raises(InputError, match="only a log"):
        open_source("delivery-small").windows(2)
    for count in (0, 100, 10**12):
        with pytest.raises(InputError, match="windows"):
            open_source(saved(hundred()), capacity=1).windows(count)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("text", [hundred(), hundred(lambda row: 5), hundred().replace("time", "other")], ids=len)
def test_the_parts_of_a_log_follow_each_other(problem, text, saved):
    source = open_source(saved(text), problem=problem, capacity=1)
    train, validation, test = map(source.part, ("train", "validation", "test"))
    assert (
        max(scored(train)) == 39 and scored(validation) == list(range(40, 50)) and scored(test) == list(range(50, 100))
    )
    refuse_overlap(stored(train, validation), test.instance())
    refuse_overlap(stored(train, validation), source.with_settings({"warmup": "50%", "caches": 2}).instance())
    with pytest.raises(InputError, match="--warmup 50%"):
        refuse_overlap(stored(train, validation), source.with_settings({"warmup": 49}).instance())


def test_an_overlap_is_seen_through_copies(saved, tmp_path):
    trained = stored(open_source(saved(hundred()), capacity=1).part("train"))
    write(load(saved(hundred()), capacity=2), tmp_path / "built.json")
    other = saved("time,user,item\n1,u,other\n", "other.csv")
    copies = [
        saved(gzip.compress(hundred().encode()), "renamed.gz"),
        saved(hundred().replace(",", ";"), "converted.csv"),
        [other, saved(hundred())],
        tmp_path / "built.json",
    ]
    for copy in copies:
        with pytest.raises(InputError, match="trained on requests of log"):
            refuse_overlap(trained, load(copy, capacity=1))
    refuse_overlap(trained, load(saved(hundred()), capacity=1, since=40))
    refuse_overlap(trained, load(other, capacity=1))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_parts_of_a_scenario_share_no_draw(problem):
    source = open_source(f"{problem}-small")
    parts = [source.part("train"), source.part("validation"), source]
    assert len({provenance_of(part.instance(seed))["demand"] for part in parts for seed in range(3)}) == 9
    assert provenance_of(source.part("test").instance(1)) == provenance_of(source.instance(1))
    refuse_overlap(stored(*parts[:2]), source.instance(0))
    with pytest.raises(InputError, match="trained on the demand"):
        refuse_overlap(stored(parts[0]), parts[0].with_settings({"capacity": 1}).instance(7))


def test_an_instance_file_is_known_by_its_demand(tmp_path):
    instance = load("delivery-small").replace(note=None)
    write(instance, tmp_path / "mine.json")
    trained = stored(open_source(tmp_path / "mine.json").part("train"))
    refuse_overlap(trained, load("delivery-small", seed=1))
    with pytest.raises(InputError, match="trained on the demand"):
        refuse_overlap(trained, instance.replace(capacity=[1] * 4, name="other"))
