"""The cost of a miss from prices, columns and scenarios; key-value updates; and columns of lists."""

import json
import runpy
from pathlib import Path

import duckdb
import numpy as np
import pytest
from cachegap.formulations import Budget, DeliverySolution, InputError, load, read_log, score
from cachegap.heuristics.replacement import POLICIES
from cachegap.solvers.auto import auto
from cachegap.solvers.exact import exact
from known import replay, run

PREFIX = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "prefix_cache.py"))["prefix"]
FORMAT = '$msec "$request" $status $body_bytes_sent $upstream_cache_status "$upstream_response_time"'
ROWS = [
    ("/a", "HIT", "-"),
    ("/a", "MISS", "0.250"),
    ("/b", "MISS", "0.500, - : 0.250"),
    ("/a", "EXPIRED", "1.000"),
    ("/a", "HIT", "0.001"),
    ("/c", "HIT", "-"),
]
NGINX = "".join(
    f'{1700000000 + at} "GET {url} HTTP/1.1" 200 1000 {how} "{cost}"\n' for at, (url, how, cost) in enumerate(ROWS)
)
TIMED = {"log_format": FORMAT, "columns": "miss_cost=upstream_response_time", "capacity": 1000}


def test_a_hit_takes_the_cost_of_its_items_misses_and_the_notes_say_so(saved):
    path = saved(NGINX, "access.log")
    assert load(path, **TIMED).miss_cost.tolist() == [0.25, 0.25, 0.75, 1, 1, 0.75]
    assert load(path, **TIMED, parent=1000).miss_cost.tolist() == [0.25, 0.25, 0.75, 1, 1, 0.75]
    notes = "\n".join(read_log(path, log_format=FORMAT, columns=TIMED["columns"]).notes)
    assert "3 rows with a hit or no miss_cost" in notes and "For 1 row of these" in notes and "median, 0.75" in notes
    assert load(path, log_format=FORMAT, capacity=1000).miss_cost is None


def test_each_site_takes_the_cost_of_its_own_misses_first(saved):
    rows = "item,site,miss_cost\na,x,1\na,y,9\na,x,\na,z,\n"
    assert read_log(saved(rows)).miss_cost.tolist() == [1, 9, 1, 1]


@pytest.mark.parametrize(
    ("prices", "costs"), [("2", [2, 2]), ("1+1/kB", [2, 4]), ("1e-3/B + 5e-1", [1.5, 3.5]), ("0", [0, 0])]
)
def test_prices(saved, prices, costs):
    assert (
        load(saved("item,size,miss_cost\na,1000,7\nb,3000,7\n"), capacity=1, miss_cost=prices).miss_cost.tolist()
        == costs
    )


@pytest.mark.parametrize(
    ("rows", "options", "fault"),
    [
        ("item,size\na,1\n", {"miss_cost": "latency"}, "--columns miss_cost=NAME"),
        ("item,size\na,1\n", {"miss_cost": "-1"}, "0 or more"),
        ("item,size\na,1\n", {"miss_cost": "1/Gb"}, "means bits"),
        ("item,size\na,1\n", {"miss_cost": "1", "cost": "bytes"}, "cost has no effect"),
        ("item,time\na,1\n", {"miss_cost": "1/GB"}, "no sizes"),
        ("item,miss_cost\na,1\n", {"cost": "bytes"}, "miss_cost=none"),
        ("item,miss_cost\na,12ms\nb,1\n", {}, "not a number"),
        ('item,miss_cost\na,"1,234"\nb,1\n', {}, "not a number"),
        ("item,miss_cost\na,-\nb,-1\n", {}, "no miss has a miss_cost"),
        ("key,op,node\na,set,x\na,get,y\n", {"settings": {"sharing": "xor"}}, "--where op=get"),
    ],
)
def test_what_is_refused(saved, rows, options, fault):
    with pytest.raises(InputError, match=fault):
        load(saved(rows), capacity=1, **options)


@pytest.mark.parametrize("name", ["delivery-small", "hierarchy-small"])
def test_a_scenario_draws_a_cost_for_each_item_and_the_same_requests(name):
    settings = {"sharing": "none"} if name == "delivery-small" else {}
    plain, drawn = (load(name, settings=settings | more) for more in ({}, {"miss_cost": "3", "miss_cost_spread": 1}))
    assert drawn.requests.rows() == plain.requests.rows()
    assert len(set(drawn.miss_cost)) == len(set(drawn.requests.item)) and 1 < np.median(drawn.miss_cost) < 9


def test_a_key_that_was_set_needs_no_miss_and_placement_leaves_the_sets_out(saved):
    path = saved("".join(f"{at},k{at},20,100,1,set,300\n{at},k{at},20,100,2,get,0\n" for at in range(50)))
    instance = load(path, capacity=100)
    assert (
        run(auto, instance) == (0, 0)
        and score(instance, replay(instance, POLICIES["lru"], np.random.default_rng(0))).objective == 0
    )
    placement = load(path, capacity=100, problem="placement")
    assert placement.demand.p.sum() == 25


@pytest.mark.parametrize(
    ("name", "reads", "misses"),
    [("twitter-write-first.csv", 500, 0), ("twitter-lookaside.csv.xz", 10_000, 1636), ("meta-get-set.csv", 40, 20)],
)
def test_key_value_traces(data, name, reads, misses):
    instance = load(data.parent / "logs" / "formats" / name, capacity="100%")
    assert (~instance.updates).sum() == reads and run(auto, instance) == (misses, misses)


LISTS = [["a", "b, c", "d"], ["a"], [], ["a", "e"]]


def as_parquet(saved, lists):
    source = saved(as_flat_json(None, lists), "lists.jsonl")
    duckdb.sql(f"COPY (FROM '{source}') TO '{source.with_suffix('.parquet')}'")
    return source.with_suffix(".parquet").read_bytes()


def as_json(_, lists):
    return "".join(json.dumps({"time": at, "prompt": {"ids": one}}) + "\n" for at, one in enumerate(lists))


def as_flat_json(_, lists):
    return "".join(json.dumps({"time": at, "ids": one}) + "\n" for at, one in enumerate(lists))


def as_csv(_, lists):
    return "time,ids\n" + "".join(f'{at},"{one}"\n' for at, one in enumerate(lists))


@pytest.mark.parametrize("lists", [LISTS, [[7, 8, 9], [7], [], [7, 10]]])
@pytest.mark.parametrize("written", [as_json, as_flat_json, as_csv, as_parquet])
def test_each_element_of_a_list_is_a_request(saved, written, lists):
    content = written(saved, lists)
    paths, column = [saved(content, "one"), saved(content, "two")], "prompt.ids" if written is as_json else "ids"
    log = read_log(paths[0], columns=f"item={column}")
    assert [log.labels["items"][item] for item in log.item] == [str(item) for one in lists for item in one]
    assert log.batch.tolist() == [0, 0, 0, 1, 3, 3] and log.time.tolist() == [0, 0, 0, 1, 3, 3]
    assert "Left out 1 row with no item" in "\n".join(log.notes)
    both = read_log(paths, columns=f"item={column}")
    assert np.count_nonzero(np.diff(both.batch)) == 5
    assert read_log(paths[0], key=column).batch is None


def test_a_list_as_numpy_prints_it(saved):
    assert read_log(saved("time,item\n0,[ 7  8 10]\n1,[7]\n")).item.tolist() == [0, 1, 2, 0]


def test_a_name_in_brackets_is_no_list(saved):
    assert read_log(saved('item,size\n"[HD] One, two [x]",1\n"[a, b]",1\n')).items == 2


def test_in_the_prefix_example_a_block_hits_only_after_hits(saved):
    lists = [[1, 2], [3, 2], [4, 2], [1, 2]]
    prompts = load(saved(as_flat_json(None, lists)), columns="item=ids", capacity=1, problem=PREFIX)
    # Block 2 would hit three times in a plain trace, but never after a hit.
    solution = exact(prompts, budget := Budget(3600), np.random.default_rng(0), problem=PREFIX)
    assert PREFIX.scored(prompts, solution).objective == budget.bound == 7 and run(auto, prompts) == (5, 5)
    keeping_2 = DeliverySolution([0, 3, 2, 5, 4, 7, 6, 7], [0, 0, 0, -1, 0, -1, 0, -1])
    assert (score(prompts, keeping_2).objective, PREFIX.scored(prompts, keeping_2).objective) == (5, 8)


def test_the_prefix_example_on_mooncake(data):
    path, rng = data / "mooncake" / "conversation_trace.jsonl.xz", np.random.default_rng(0)
    prompts = load(path, columns="item=hash_ids", capacity=2000, problem=PREFIX)
    assert PREFIX.scored(prompts, replay(prompts, POLICIES["lru"], rng)).objective == 273_013
    solution = auto(prompts, budget := Budget(3600), rng, problem=PREFIX)
    assert PREFIX.scored(prompts, solution).objective == budget.bound == 214_937


def test_a_list_as_postgres_exports_it(saved):
    assert read_log(saved('time,item\n0,"{7,8,a b}"\n1,{7}\n')).item.tolist() == [0, 1, 2, 0]
    assert read_log(saved('time,item\n0,"{""a"":1,""b"":2}"\n1,"{""a"":1,""b"":3}"\n')).items == 2
