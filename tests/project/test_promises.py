"""What the manuals of 0.1.0 and 0.2.0 name. The tables may grow, but never lose a name.

A module that a manual never tells the reader to import from is no promise, so its classes are reached by use.
"""

import inspect
import json
import re
import shlex
import sys
import tomllib
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name

import gymnasium
import numpy as np
import pyomo.environ as pyo
import pytest
from cachegap import evaluation, formulations
from cachegap.evaluation.cli import main
from cachegap.evaluation.plan import make_plan, write_plan
from cachegap.heuristics.replacement import count_misses
from cachegap.rl import envs

IMPORTS = {
    "cachegap.evaluation": "compare solve check write_report load_results figures Comparison Result",
    "cachegap.evaluation.checks": "verdict",
    "cachegap.evaluation.plan": "make_plan write_plan",
    "cachegap.formulations": """Budget Contents DeliveryInstance DeliverySolution InputError PlacementInstance
        PlacementSolution RoutingInstance Skipped Solution build_model load open_source read_instance read_log route
        score write DELIVERY HIERARCHY PLACEMENT ROUTING HierarchyInstance HierarchySolution Infeasible Instance Problem
        RoutingSolution Score empty_solution from_hits read_solution""",
    "cachegap.formulations.placement.episode": "PlacementView",
    "cachegap.heuristics.replacement": "count_misses",
    "cachegap.rl.envs": "DeliveryEnv EvictionEnv PlacementEnv",
    "cachegap.solvers.exact": "solve_model",
}

# Those before `*` keep their places. Those after it keep their names. `**` takes further options.
INSTANCE = "* size capacity labels name note known"
PARAMETERS = {
    "evaluation.compare": """sources solvers * time_limit bound_time target_gap solutions jobs cluster out report sizing
        target_miss against **""",
    "evaluation.solve": "source solver * time_limit target_gap seed **",
    "evaluation.check": "solver sources * **",
    "evaluation.checks.verdict": """solver sources * max_gap baseline tolerance time_limit bound_time jobs out command
        progress **""",
    "evaluation.load_results": "folder * problem",
    "evaluation.write_report": "folder * against all_plans on_wait style **",
    "evaluation.figures": "comparison * **",
    "evaluation.plan.make_plan": "source period * current max_fetch backtest_periods time_limit seed progress **",
    "evaluation.plan.write_plan": "plan folder * command on_wait",
    "formulations.Instance.label": "self kind index *",
    "formulations.Instance.replace": "self * **",
    "formulations.score": "instance solution problem *",
    "formulations.Score": "objective metrics *",
    "formulations.empty_solution": "instance *",
    "formulations.PlacementInstance": f"""{INSTANCE} uncacheable backhaul backhaul_factor links slots demand forecast
        held weights hidden_weights fetch_cost initial history probabilities""",
    "formulations.PlacementSolution": "placement *",
    "formulations.RoutingInstance": f"""{INSTANCE} uncacheable server rate edge_rate cloud_rate neighbours demand offers
        alpha beta pinned peer_limit history""",
    "formulations.RoutingSolution": "placement routes *",
    "formulations.DeliveryInstance": f"{INSTANCE} requests sharing cost warmup probabilities expires",
    "formulations.DeliverySolution": "keep packet *",
    "formulations.HierarchyInstance": f"{INSTANCE} parent requests link_cost cost warmup expires",
    "formulations.HierarchySolution": "hops keep keep_parent *",
    "formulations.load": "source * seed **",
    "formulations.open_source": "source * problem settings **",
    "formulations.read_instance": "path problem * or_record",
    "formulations.read_solution": "path problem * or_record",
    "formulations.read_log": "files * **",
    "formulations.write": "value path *",
    "formulations.Problem": """* name maximise instance solution score build_model extract integral empty start_from
        generate base""",
    "formulations.Problem.variant": "self name rule * score",
    "formulations.Problem.with_options": "self * **",
    "formulations.Problem.on": "self instance *",
    "formulations.Problem.scored": "self instance solution *",
    "formulations.build_model": "instance problem *",
    "formulations.from_hits": "instance hits *",
    "formulations.Budget.report": "self solution bound *",
    "heuristics.replacement.count_misses": "instance policies capacities * seed threads",
    "solvers.exact.solve_model": "instance model budget *",
    **{f"rl.envs.{name}Env": "source part * candidates render_mode **" for name in ("Eviction", "Delivery")},
    "rl.envs.PlacementEnv": "source part * render_mode **",
    **{f"rl.envs.{name}Env.solver": "self act *" for name in ("Eviction", "Delivery", "Placement")},
}

READING = """--seed --set --capacity --caches --columns --format --where --key --since --until --cache-per-file --parent
    --ttl --log-format"""
SOURCE = f"{READING} --slot --cost --warmup --problem --sample"
COMMANDS = {
    "compare": f"""{SOURCE} --solvers --solution --time-limit --bound-time --target-gap --target-miss --sizing
        --no-sizing --sweep --seeds --windows --join --jobs --cluster --out --json --solver --against""",
    "solve": f"{SOURCE} --solver --out --json --time-limit --target-gap",
    "score": f"{SOURCE} --json",
    "build": f"{SOURCE} --out --solve --time-limit",
    "check": f"""{SOURCE} --solver --max-gap --baseline --tolerance --seeds --out --json --time-limit --bound-time
        --jobs""",
    "report": "--all-plans --metrics --name --width --font --font-size --against",
    "train": f"{SOURCE} --solver --out --device --json",
    "plan": f"{READING} --next --current --max-fetch --sites --positions --backtest --time-limit --out --json",
    "list": "--help --json",
}
EVERYWHERE = "auto exact lp lagrange greedy local-search random lru lfu"
REPLACEMENT = "random lru lfu fifo sieve s3fifo arc gdsf perfect-lfu"
SOLVERS = {
    "placement": f"{EVERYWHERE} popular rolling meta-rl ddpg best-fixed best-expected maml-ddpg",
    "routing": f"{EVERYWHERE} popular similarity",
    "delivery": f"{EVERYWHERE} {REPLACEMENT} belady static marl best-fixed libcachesim mixture maa2c",
    "hierarchy": f"{EVERYWHERE} {REPLACEMENT}",
}
SOLVER_OPTIONS = {
    f"{REPLACEMENT} belady static marl libcachesim mixture maa2c": "grouping=auto|optimal|staged|greedy",
    REPLACEMENT: "edge=None parent=None copies=everywhere|down probability=1.0",
    "similarity": "placement=popular|lru|lfu|greedy",
    "belady": "decline=False",
    "rolling": "horizon=1 smoothing=0.3",
    "marl meta-rl ddpg maa2c maml-ddpg": "policy=None",
    "marl": "adapt=True plan=True",
    "libcachesim": "policy=LRU",
    "greedy": "restarts=0",
    "local-search": "patience=3",
}
META = "iterations=1,learning_rate=0.01,tasks=2,discount=0.5,buffer=2,inner_steps=1"
TRAINING = {
    "marl": "iterations=1,learning_rate=0.01,episodes=1,decisions=8,minibatch=8,entropy=0.1,selfishness=0,"
    "separate=true",
    "meta-rl": f"{META},first_order=true",
    "ddpg": META,
    "maa2c": "iterations=1,learning_rate=0.01,episodes=1,slots=4,minibatch=4,discount=0.5,entropy=0.1",
    "maml-ddpg": f"{META},updates=1,actor_rate=0.1,critic_rate=0.1,penalty=0.1,noise=0.1,scoring_noise=0,"
    "outer_loop=true,dense=false",
}

# Scenarios that use every key, and whose instances have every field. EXTRAS adds what no scenario gives.
COMMON = 'name="n"; description="d"; capacity="40%"; items=6; size="1 MB"; size_spread=0.1; zipf=1; variety=0.5'
CELL = 'bandwidth="10 MHz", power="1 W", loss_at_1km="130 dB", loss_exponent=3.7, noise_figure="9 dB", reach="500 m"'
NETWORK = f'{COMMON}; users=4; spacing="100 m"; requests=3; radio={{max_links=2, {CELL}, macro={{{CELL}}}}}'
PATTERNS = "scans=0.1; loops=0.1; bursts=0.1; pattern_length=3"
SCENARIOS = {
    "placement": f"""{NETWORK}; stations=2; macros=1; backhaul="50 Mbit/s"; backhaul_factor=2; slots=2; drift=0.1
        weights="random"; switch_at=[1]; hidden_weights=true; fetch_cost=0.1; forecast_noise=0.5
        device_capacity="20%"; keep_probability=0.5""",
    "routing": f"""{NETWORK}; servers=2; neighbours=1; edge_rate="90 Mbit/s"; cloud_rate="9 Mbit/s"; alpha=0.4; drift=0
        beta=0.6; peer_limit="50%"; tastes=2; offers=2; support=1; threshold=1""",
    "delivery": f"""{COMMON}; users=2; slots=8; sharing="xor"; cost="bytes"; warmup=1; activity=0.9; drift=0
        locality=0; locality_depth=2""",
    "hierarchy": f"""{COMMON}; edges=2; parents=1; requests=12; parent="50%"; parent_share="50%"; link_cost=[1, 2]
        cost="bytes"; warmup=1; drift=0; locality=0.1; locality_depth=2; {PATTERNS}; ttl="2..6" """,
}
EXTRAS = {
    "placement": {"initial": [[0], []], "uncacheable": [5], "probabilities": [[0, 0, 1], [1, 0, 1]]},
    "routing": {"pinned": [[0], [1]], "uncacheable": [5]},
    "delivery": {},
    "hierarchy": {},
}
LOG = "time,cache,item,size\n" + "".join(f"{1700006400 + 21600 * i},a,i{i * i % 5},1\n" for i in range(24))
LOG_KEYS = """columns="item=item"; format="csv"; where=["size<9"]; key="path"; since="1h"; until="9d"; sample="100%"
    cache_per_file=false"""
OPTIONAL_COLUMNS = """user time size rating count cache status method cache_status host query range op ttl
    cache_control cacheable"""
SOURCE_KEYS = f'{LOG_KEYS}; problem="delivery"; capacity=2; caches=1; slot="1h"; cost="bytes"; warmup=2; ttl="9d"'
STUDY_KEYS = f"""{SOURCE_KEYS}; sources=["log.csv"]; solvers=["lru"]; solutions=[]; time_limit=5; bound_time=1
    target_gap="1%"; seed=1; seeds=1; jobs=1; out="out"; against="lru" """
STUDY_KINDS = ["windows=2; sizing=false; sweep={capacity=[1]}", 'sizing=true; target_miss="50%"']

# The number of indices of each variable, set and expression; then the constraints.
COVERAGE = "capacity served_once served_from_a_copy uncacheable"
MODELS = {
    "placement": (
        {"store": 3, "COPIES": 3, "serve": 4, "fetch": 3, "OPTIONS": 4}
        | dict.fromkeys(["SLOTS", "STATIONS", "ITEMS", "H", "E", "R", "M"], 1),
        f"{COVERAGE} refill served_by_the_fastest fetch_is_stored fetch_is_new",
    ),
    "routing": (
        {"store": 2, "COPIES": 2, "serve": 3, "OPTIONS": 3, "cloud": 2, "CHOICES": 2, "Q": 0, "S": 0}
        | dict.fromkeys(["SERVERS", "ITEMS", "DEMANDS"], 1),
        f"{COVERAGE} peer_limit pinned",
    ),
    "delivery": (
        {"hold": 3, "HOLDS": 3, "send": 1, "ride": 2, "hit": 1, "RIDES": 2}
        | dict.fromkeys(["USERS", "ITEMS", "SLOTS", "REQUESTS", "PACKETS", "K"], 1),
        "capacity no_refetch served hit_is_held ride_is_sent decodable item_is_wanted hit_is_fresh copy_is_replaced",
    ),
    "hierarchy": (
        {"hold": 3, "HOLDS": 3, "climb": 2, "fresh": 2, "reach": 2, "STOPS": 2}
        | dict.fromkeys(["CACHES", "ITEMS", "REQUESTS", "K"], 1),
        "in_order capacity no_prefetch hit_is_held inherited not_renewed hit_is_fresh fetched_lately",
    ),
}

# An instance's scalars, and its arrays. These are JSON fields, attributes and .npz members alike.
INSTANCES = {
    "placement": (
        "backhaul_factor slots hidden_weights fetch_cost",
        """size capacity backhaul links.user links.station links.rate demand.slot demand.user demand.item demand.p
        forecast.slot forecast.user forecast.item forecast.p held.slot held.user held.item held.h weights.hit
        weights.redundancy weights.delay initial.start initial.item history.slot history.user history.item
        uncacheable probabilities.station probabilities.item probabilities.p""",
    ),
    "routing": (
        "edge_rate cloud_rate alpha beta",
        """size capacity server rate neighbours.a neighbours.b demand.user demand.item demand.w offers.user offers.item
        offers.substitute offers.satisfaction pinned.start pinned.item peer_limit history.user history.item
        uncacheable""",
    ),
    "delivery": (
        "sharing cost warmup",
        "size capacity requests.slot requests.user requests.item probabilities.user probabilities.item probabilities.p",
    ),
    "hierarchy": ("cost warmup", "size capacity parent link_cost requests.cache requests.item expires"),
}
# A solution's JSON fields, and its .npz members.
SOLUTIONS = {
    "placement": ("placement", "contents.start contents.item"),
    "routing": ("placement routes", "placement.start placement.item routes.item routes.source"),
    "delivery": ("keep packet", "keep packet"),
    "hierarchy": ("hops keep keep_parent", "hops keep keep_parent"),
}
METRICS = {
    "placement": "hit_ratio delay_efficiency redundancy refill mean_delay",
    "routing": "mean_delay service_quality satisfaction local_share neighbour_share cloud_share substitute_share",
    "delivery": """miss_ratio byte_miss_ratio transmissions transmitted_bytes local_requests unicast_requests
        multicast_requests xor_requests unicast_transmissions multicast_transmissions xor_transmissions""",
    "hierarchy": "miss_ratio byte_miss_ratio edge_misses origin_ratio origin_byte_ratio origin_fetches origin_bytes "
    "held_twice",
}
RESULT_COLUMNS = """problem instance solver seed status message objective bound reference own_bound best_known empty gap
    captured gap_to_best captured_of_best online seconds training_seconds time_limit case source instance_seed window
    base maximise calibrated grouping regret regret_at_most average_regret preloaded_regret
    preloaded_regret_at_most expected online_bound online_found online_gap"""
RESULT = f"{RESULT_COLUMNS} metrics trace curves sweep fingerprint key integral options best_metrics solver_sweep"
PLANS = {
    "placement": "slot,cache,item,size",
    "routing": "cache,item,size",
    "delivery": "cache,item,first_slot,last_slot,size",
    "hierarchy": "cache,item,first_request,last_request,size",
}
REPORT = "report.html summary.md summary.tex figures"

each_problem = pytest.mark.parametrize("problem", list(SCENARIOS))


def has(found, names):
    assert not set(names.split()) - set(found)


def has_attributes(target, names):
    attrgetter(*names.split())(target)


def toml(keys):
    return keys.replace("; ", "\n")


def read_json(path):
    return json.loads(Path(path).read_text())


def header(path):
    return Path(path).read_text().splitlines()[0]


def read_npz(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes()), archive.files


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)
    for problem, keys in SCENARIOS.items():
        Path(f"{problem}.toml").write_text(toml(f'problem="{problem}"; {keys}'))


@pytest.fixture
def cachegap(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["cachegap", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == 0, err
        return out

    return run


@pytest.mark.parametrize("module", IMPORTS)
def test_imports(module):
    has_attributes(import_module(module), IMPORTS[module])


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters(name):
    in_order, by_name = (names.split() for names in PARAMETERS[name].split("*", 1))
    signature = inspect.signature(resolve_name(f"cachegap.{name}"))
    assert list(signature.parameters)[: len(in_order)] == in_order
    signature.bind(*in_order, **dict.fromkeys(by_name))  # Only a function with further options takes the key "**".


@pytest.mark.parametrize("command", COMMANDS)
def test_command_options(cachegap, command):
    listed = re.findall(r"^  (-.*?)(?:  |$)", cachegap(f"{command} --help"), re.MULTILINE)
    has(re.findall(r"--[a-z-]+", " ".join(listed)), COMMANDS[command])


def test_solvers_and_built_in_scenarios(cachegap):
    listed = json.loads(cachegap("list --json"))
    for problem, names in SOLVERS.items():
        has([solver["name"] for solver in listed["solvers"] if problem in solver["problems"]], names)
        has(listed["scenarios"], f"{problem}-small {problem}-medium {problem}-large")
    for names, options in SOLVER_OPTIONS.items():
        for key, values in (option.split("=") for option in options.split()):
            offered = [(solver["name"], solver["options"].get(key, "").split("|")) for solver in listed["solvers"]]
            has([name for name, choices in offered if set(values.split("|")) <= set(choices)], names)


@pytest.mark.parametrize("solver", TRAINING)
def test_training_settings_and_policy_files(cachegap, solver):
    problem = "delivery" if solver in ("marl", "maa2c") else "placement"
    cachegap(f"train {problem}.toml --solver {solver}:{TRAINING[solver]} --out p")
    policy, _ = read_npz("p")
    has(policy, "format solver settings seed trained_on training_seconds curve")
    assert "shape" in policy or solver not in ("maa2c", "maml-ddpg")
    has(policy["settings"], re.sub("=[^,]*,?", " ", TRAINING[solver]))
    has(header("p.curve.csv").split(","), "iteration seconds score")


def test_sources():
    Path("sites.csv").write_text("site,x,y,capacity,backhaul,kind\na,0,0,2,50 Mbit/s,macro\n")
    Path("users.csv").write_text("user,x,y\na,9,9\n")
    Path("site.toml").write_text(
        toml(f"""problem="placement"; sites="sites.csv"; user_positions="users.csv"; lookback="2d"
        [log]; files=["log.csv"]; {LOG_KEYS}""")
    )
    source = formulations.open_source("site.toml", capacity=1, settings={"time_format": "s"})
    has_attributes(
        source.with_settings({"fetch_cost": 0.1}).part("validation"), "notes provenance paths seeded lifetimes"
    )
    has_attributes(source.windows(2)[0].instance(seed=0), "items caches home initial_contents demand.rows")
    for problem in ("placement", "routing"):
        formulations.load("log.csv", seed=1, problem=problem, capacity=1, settings={"rate": "5 Mbit/s"})
    log = formulations.read_log("log.csv", where=["item=i1"])
    has_attributes(log, "time item item_size user cache size rating count hit lifetime outdated sampled digests")
    assert list(log.labels["items"]) == ["i1"]
    formulations.read_log("log.csv", columns=",".join(f"{role}=none" for role in OPTIONAL_COLUMNS.split()))


def test_keys_of_lifetimes_patterns_and_parents():
    for ttl in (3, "2..4", [0, 2, "unlimited"]):
        settings = tomllib.loads(toml(PATTERNS)) | {"sharing": "none", "ttl": ttl}
        assert len(formulations.load("delivery.toml", settings=settings).expires)
    for ttl in ("1h", "ignore", ["i1*=1h", "1d"], {"i1*": "1h", "*": "1d"}):
        formulations.load("log.csv", capacity=1, ttl=ttl)
    Path("sites.csv").write_text("name,capacity,parent\na,1,shield\nshield,2,\n")
    for options in ({"capacity": 1, "parent": 2}, {"settings": {"sites": "sites.csv"}}):
        assert formulations.load("log.csv", **options).parent.tolist() == [1, -1]
    Path("access.log").write_text('[01/Jan/2026:00:00:00 +0000] "GET /a?b HTTP/1.1" 200 5 x\n')
    layout = '[$time_local] "$request" $status $body_bytes_sent $sent_http_x_pop'
    log = formulations.read_log("access.log", log_format=layout, where=["sent_http_x_pop=x"])
    assert list(log.labels["items"]) == ["/a?b"]


@pytest.mark.parametrize("kind", STUDY_KINDS)
def test_study_keys_and_the_same_keywords(cachegap, kind):
    keys = toml(f"{STUDY_KEYS}; {kind}")
    Path("study.toml").write_text(f'{keys}\nset={{sharing="none"}}')
    keywords = tomllib.loads(keys) | {"settings": {"sharing": "none"}, "cluster": None, "report": False}
    comparison = evaluation.compare(keywords.pop("sources"), **keywords)
    assert (comparison.sizing is not None) == keywords["sizing"]
    has(json.loads(cachegap("compare study.toml --json"))[0], f"format {RESULT}")
    assert bool(read_json("out/results.json").get("sizing")) == keywords["sizing"]


def test_solve_check_and_known(cachegap):
    options = tomllib.loads(toml(SOURCE_KEYS))
    has_attributes(evaluation.solve("log.csv", "lru", seed=1, **options), RESULT)
    cachegap("build log.csv --capacity 2 --solve --out known.json")
    document = read_json("known.json")
    has(document["known"], "optimum solution empty")
    document["known"] |= {"lru": 11, "lfu": 11, "fifo": 15}
    Path("known.json").write_text(json.dumps(document))
    evaluation.check("lru", "known.json", problem="delivery", max_gap="900%", seeds=1, out="before")
    evaluation.check("lru", baseline="before", tolerance="1%")
    assert evaluation.write_report("before").samefile("before/report.html")
    has(evaluation.solve("delivery.toml", "static").metrics, "expected_cost_a_slot expected_cost_error")


@each_problem
def test_models(problem):
    model = formulations.build_model(formulations.load(f"{problem}.toml").replace(**EXTRAS[problem]))
    indices, constraints = MODELS[problem]
    found = {name: model.component(name) for name in indices}
    assert {name: one.dimen if one.ctype is pyo.Set else one.dim() for name, one in found.items()} == indices
    has(model.component_map(pyo.Constraint), constraints)
    assert model.objective.sense == (pyo.maximize if problem in ("placement", "routing") else pyo.minimize)
    if problem == "delivery":
        packet = next(iter(model.send))
        assert len(model.packet_items[packet]) >= 1 and model.packet_slot[packet] >= 0
        assert (model.packet_riders[packet][0], packet) in model.RIDES
    if problem == "hierarchy":
        assert all((0, cache) in model.STOPS for cache in model.path[0])


@each_problem
def test_instance_files(problem):
    labels = {"items": list("abcdef"), "users": list("ab" if problem == "delivery" else "abcd"), "caches": ["a", "b"]}
    if problem == "hierarchy":
        labels = {"items": labels["items"], "caches": list("abc")}
    instance = formulations.load(f"{problem}.toml").replace(note="text", labels=labels, **EXTRAS[problem])
    scalars, arrays = INSTANCES[problem]
    has_attributes(instance, f"{scalars} {arrays}")
    formulations.write(instance, "i.json")
    formulations.write(instance, "i.npz")
    has(read_json("i.json"), f"format problem name note labels {scalars} " + re.sub(r"\.\w+", "", arrays))
    assert read_json("i.json")["labels"] == labels
    has(read_npz("i.npz")[0], f"format problem name note {scalars}")
    has(read_npz("i.npz")[1], arrays)


@each_problem
def test_results_and_solution_files(problem):
    comparison = evaluation.compare(f"{problem}.toml", {"mine": "greedy"}, sweep={"zipf": [1]}, bound_time=1, out="out")
    has(comparison.table, "solver objective bound gap captured zipf")
    has_attributes(comparison, "results notes caveats sizing against style")
    result, (fields, members) = evaluation.load_results("out").results[0], SOLUTIONS[problem]
    assert comparison["mine"].objective == formulations.score(result.load_instance(), result.solution).objective
    has(result.metrics, METRICS[problem])
    has_attributes(result, f"{RESULT} proven")
    has_attributes(result.solution, fields)
    formulations.write(result.solution, "s.json")
    has(read_json("s.json"), f"format problem {fields}")
    has(read_npz(f"out/runs/{result.key}.npz")[1], members)
    has(read_json("out/results.json"), "format results command versions hardware")
    has(read_json("out/results.json")["results"][0], f"format {RESULT}")
    written = [path.relative_to("out").as_posix() for path in Path("out").rglob("*")]
    has(written, f"{REPORT} runs/{result.key}.json instances/{result.fingerprint}.npz")
    has(header("out/results.csv").split(","), f"{RESULT_COLUMNS} proven zipf {METRICS[problem]}")
    assert {header(path) for path in Path("out/plans").glob("*.csv")} == {PLANS[problem]}


def test_choices_of_a_report_and_the_names_of_its_files(cachegap):
    choices = 'metrics=["objective", "gap", "hit_ratio"]; names={lru="LRU"}; width="3.5in"; font="serif"; font_size=8'
    study = 'sources=["delivery.toml"]; solvers=["lru"]; seeds=2; sweep={zipf=[0.5, 1]}; out="out"'
    Path("study.toml").write_text(toml(f"{study}; [report]; {choices}"))
    cachegap("compare study.toml")
    names = "n-objective-by-zipf n-gap-by-zipf n-hit-ratio-by-zipf"
    has(evaluation.figures("out", **tomllib.loads(toml(choices))), names)
    has([path.stem for path in Path("out/figures").glob("*.pdf")], names)
    has([path.name for path in Path("out/tables").iterdir()], "n-ranking.tex n-online.tex n-zipf-0-5.tex n-zipf-1.tex")


def test_the_figures_that_the_tutorials_name():
    comparison = evaluation.compare("log.csv", ["lru", "fifo"], capacity=2, sizing=True)
    has(evaluation.figures(comparison), "log-gap-by-solver disk-request-miss-ratio")


def test_plan_files(cachegap):
    write_plan(make_plan("log.csv", "1d", capacity=2), "plan")
    has([path.name for path in Path("plan").iterdir()], REPORT)
    assert (header("plan/plan.csv"), header("plan/changes.csv")) == ("cache,item", "cache,item,action,bytes")
    has(header("plan/backtest.csv").split(","), "strategy period requests hit_ratio delay objective fetched")
    has(json.loads(cachegap("plan log.csv --capacity 2 --next 1d --backtest 1 --json")), "backtest bound plan changes")


@pytest.mark.parametrize(
    ("problem", "fields"),
    [
        ("placement", "slot slots expected requests last_demand last_reward storable expected.hidden_weights"),
        ("delivery", "slot setting requests missed cost caches free renewed"),
    ],
)
def test_views(problem, fields):
    class Policy:
        problems = (problem,)

        def __init__(self):
            self.trained_on, self.curves = [], {"loss": [(0, 1)]}

        def start(self, budget, rng):
            attrgetter("expired", "remaining", "report", "bound", "start", "target_gap")(budget)
            budget.metrics["steps"] = 7

        def decide(self, view):
            attrgetter(*fields.split())(view)
            return [[], []] if problem == "placement" else {user: [view.requests[user]] for user in view.missed}

    result = evaluation.solve(f"{problem}.toml", Policy())
    assert (result.message, result.metrics.get("steps"), list(result.curves)) == (None, 7, ["loss"])


@each_problem
def test_the_hooks_of_a_replacement_policy(problem):
    class Declining:
        def setup(self, capacity, rng):
            self.declines = capacity > 0 and rng.random() < 1

        def miss(self, item, size):
            return not self.declines

        def hit(self, item):
            raise AssertionError

        def admit(self, item, size):
            raise AssertionError

        def evict(self):
            raise AssertionError

    instance = formulations.load(f"{problem}.toml")
    result = evaluation.solve(instance, Declining)
    assert result.objective == formulations.score(instance, formulations.empty_solution(instance)).objective


def test_an_offline_solver_is_given_the_problem_and_its_options():
    def rent(instance, model, *, price: float = 0.0):
        return price * sum(model.store[copy] for copy in model.COPIES)

    def nothing(instance, budget, rng, *, problem, price: float):
        solution = formulations.empty_solution(instance)
        budget.metrics.update(price=price, scored=problem.scored(instance, solution).objective)
        budget.report(solution)

    rented = formulations.PLACEMENT.variant("rented", rent).with_options(price=0.5)
    result = evaluation.solve("placement.toml", nothing, problem=rented)
    assert (result.problem, result.base, result.options) == ("rented", "placement", {"price": "0.5"})
    assert [result.metrics[name] for name in ("price", "scored", "charged")] == [0.5, result.objective, 0]


def test_hits_of_an_outside_cache(cachegap):
    hits = [False] * 5 + [True] + [False] * 18
    instance = formulations.load("log.csv", capacity=2)
    assert formulations.score(instance, formulations.from_hits(instance, hits)).objective == 23
    Path("hits.txt").write_text("".join(f"{int(hit)}\n" for hit in hits))
    assert json.loads(cachegap("score log.csv hits.txt --capacity 2 --json"))["objective"] == 23


def test_helpers_for_solvers():
    routing = formulations.load("routing.toml")
    formulations.route(routing, formulations.Contents.joined([[0], [1]]), offers=True)
    counts = count_misses(formulations.load("log.csv", capacity=2), ["lru", "fifo"], [1, 2, 3])
    assert counts.misses.shape == counts.missed_bytes.shape == (2, 3, 1)


def test_environments():
    eviction = gymnasium.make("cachegap/Eviction-v0", source="log.csv", part="test", candidates=4, capacity=1).unwrapped
    observation, info = eviction.reset(seed=0)
    assert observation.shape == (4, 11) and len(info["action_mask"]) == len(eviction.action_masks()) == 4
    has(eviction.step(0)[-1], "action_mask hits items requested")
    placement = gymnasium.make("cachegap/Placement-v0", source="placement.toml").unwrapped
    assert {key: array.shape for key, array in placement.reset(seed=0)[0].items()} == {
        "copies": (2, 6, 6),
        "slot": (7,),
    }
    delivery = envs.DeliveryEnv("delivery.toml", "validation", candidates=4)
    has(delivery.reset(seed=0)[0][delivery.agents[0]], "observation action_mask")
    assert (type(eviction), type(placement)) == (envs.EvictionEnv, envs.PlacementEnv)
    for env in (eviction, placement, delivery):
        has_attributes(env, "step solver solution render instance")
