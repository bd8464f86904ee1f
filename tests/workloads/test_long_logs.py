"""What comes late in a file is read as if it had come first."""

import gzip
import io
import json
import os
import threading

import numpy as np
import pytest
from cachegap.formulations import InputError, open_source, read_log
from cachegap.formulations.logs.files.streams import copy_text
from cachegap.formulations.logs.requests.oracle import RECORD

MANY = 2500


@pytest.mark.parametrize("separator", " \t")
@pytest.mark.parametrize("early", [2, MANY])
def test_a_w3c_log_follows_each_of_its_headers(separator, early, saved):
    def section(fields, row, count):
        return (
            f"#Software: a server\n#Fields: date time {fields}\n"
            + f"2024-05-01 {row}\n".replace(" ", separator) * count
        )

    text = section("cs-uri-stem sc-bytes time-taken", "10:00:00 /a 40 9000", early)
    text += section("cs-uri-stem time-taken", "10:00:01 /a 9000", 3)
    text += section("sc-status sc-bytes cs-uri-stem", "10:00:02 200 50 /b", 2)
    text += section("sc-status sc-bytes cs-uri-stem", "10:00:02 404 60 /c", 1)
    log = read_log(saved(text))
    assert log.size.tolist() == [40] * early + [0] * 3 + [50] * 2 and log.labels["items"] == ("/a", "/b")


def test_a_table_whose_columns_change_places_is_refused(saved):
    with pytest.raises(InputError, match=r"another header begins.*line 2,502"):
        read_log(saved("item,size\n" + "1,40\n" * MANY + "size,item\n40,1\n"))


def test_json_keys_that_begin_late(saved):
    late = [{"size": 40, "status": 200, "resp": {"cache_control": "max-age=5"}}, {"size": 7, "status": 404}]
    lines = [json.dumps({"url": "/a"} | more) + "\n" for more in [{}] * MANY + late]
    for order in (lines, lines[::-1]):
        log = read_log(saved("".join(order)))
        assert (len(log), log.item_size.tolist(), np.nanmax(log.lifetime)) == (MANY + 1, [40], 5)


def test_columns_that_are_empty_at_first(saved):
    late = "2024-05-01,/a,404,GET,MISS\n2024-05-01,/a,200,POST,MISS\n2024-05-01,/a,200,GET,HIT\n"
    log = read_log(saved("time,url,status,method,cache\n" + ",/a,,,\n" * MANY + late))
    assert log.hit.tolist() == [1] and log.time.tolist() == [1_714_521_600]


@pytest.mark.parametrize("early", ["MISS,-", "-,must-revalidate"])
def test_columns_of_unknown_names_that_show_their_meaning_late(early, saved):
    log = read_log(saved("url,result,extra\n" + f"/a,{early}\n" * MANY + "/b,MISS,no-store\n/c,HIT,max-age=5\n" * 20))
    assert log.hit[-2:].tolist() == [0, 1] and log.lifetime[-2:].tolist() == [0, 5]


@pytest.mark.parametrize("early", ["_", "192.0.2.9"])
def test_hosts_that_begin_late(early, saved):
    line = ' 192.0.2.1 - - [01/May/2024:10:00:00 +0000] "GET /a HTTP/1.1" 200 40\n'
    log = read_log(saved((early + line) * MANY + f"a.example.com{line}b.example.com{line}" * 20))
    assert log.labels["items"] == (f"{early}/a", "a.example.com/a", "b.example.com/a")


def test_line_breaks_in_cells_all_over_a_long_file(saved):
    log = read_log(saved("note,more,item,size\n" + '"a\nb,c\nd","e\nf",x,40\n' * 3 * MANY))
    assert (len(log), log.labels["items"], log.item_size.tolist()) == (3 * MANY, ("x",), [40])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("early", [0, MANY])
def test_quotes_are_text_or_enclose_cell_by_cell(separator, early, saved):
    titles = ["x"] * early + ['"Rocky" 1', '"Rocky" 2', '"Rocky" 3', f'"a{separator}b"', '"x"']
    log = read_log(
        saved("".join(f"{user}{separator}{title}\n" for user, title in [("user", "item"), *enumerate(titles)]))
    )
    assert set(log.labels["items"]) == {'"Rocky" 1', '"Rocky" 2', '"Rocky" 3', f"a{separator}b", "x"}


@pytest.mark.parametrize(
    ("form", "time_format"),
    [("2024-03-31 {} {}", None), ("Sun, 31 Mar 2024 {} {}", None), ("Mar 31 {} {} 2024", "%b %d %H:%M:%S %Z %Y")],
)
def test_the_night_when_summer_time_begins_in_london(form, time_format, saved):
    text = (
        "time\titem\n" + f"{form.format('00:59:59', 'GMT')}\ta\n" * MANY + f"{form.format('02:00:00', 'BST')}\tb\n" * 9
    )
    assert read_log(saved(text), time_format=time_format).time[[0, -1]].tolist() == [1_711_846_799, 1_711_846_800]
    with pytest.raises(InputError, match=r"time zone is unknown or ambiguous.*IST"):
        read_log(saved(text.replace("BST", "IST")), time_format=time_format)


@pytest.mark.parametrize("layout", ["<u8,<u8,<u8", "<u4,<u8,<u4", "<u4,<u4,<u4", "<u4,<u8,<u4,u1,<u2,<i8"])
def test_a_binary_trace_of_another_layout_is_refused(layout, saved):
    records, rng = np.zeros(600, layout), np.random.default_rng(0)
    item = rng.integers(50, size=600)
    records["f0"], records["f1"], records["f2"] = np.arange(600), rng.integers(2**63, size=50)[item], 100 + item
    if "f5" in records.dtype.names:
        records["f5"] = -1
    for name, options in (("trace", {}), ("trace.oracleGeneral", {}), ("trace", {"format": "oracleGeneral"})):
        with pytest.raises(InputError, match="oracleGeneral"):
            read_log(saved(records.tobytes(), name), **options)


def test_a_binary_trace_that_turns_into_noise_is_refused(saved):
    noise = np.random.default_rng(0).bytes(2400)
    with pytest.raises(InputError, match="records 65,537 to"):
        read_log(saved(np.array([(1, 5, 9, -1)] * 70_000, RECORD).tobytes() + noise))
    with pytest.raises(InputError, match="neither UTF-8 text"):
        read_log(saved(noise))


def test_standard_input_is_read_once_for_all_settings(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"url\n/a?1\n/a?2\n/b\n"))))
    source = open_source("-", capacity=1)
    assert (source.name, source.log.items, source.with_settings({"key": "path"}).log.items) == ("stdin", 3, 2)


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "edge1.log")
    for rows in (MANY, 3):
        writer = threading.Thread(target=pipe.write_text, args=("item\n" + "a\n" * rows,), daemon=True)
        writer.start()
        log = read_log(pipe, cache_per_file=True)
        writer.join()
        assert (len(log), log.labels["caches"]) == (rows, ("edge1",))


def test_a_plain_log_takes_no_room_in_the_temporary_folder(tmp_path):
    (log := tmp_path / "log.csv").write_text("time,item\n1,a\n2,b\n")
    copy_text(log, tmp_path / "copy", 1)
    assert (tmp_path / "copy").is_symlink()
