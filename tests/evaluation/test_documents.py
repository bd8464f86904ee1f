"""The examples, and the snippets of the README and of the pages that are quick, run as a reader would run them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = {"second_chance.py": 64, "sticky_placement.py": 0.222697, "random_restarts.py": 0.768125}
PROBLEMS = (
    "licence_limit",
    "backhaul_budget",
    "energy",
    "fairness",
    "must_carry",
    "storage_budget",
    "flash_wear",
    "transcoding",
)
QUICK_PAGES = (
    "own-problem",
    "solvers",
    "placement",
    "routing",
    "delivery",
    "hierarchy",
    "file-formats",
    "replacement",
    "logs",
    "http",
    "scenarios",
    "online",
)
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w.-]+\.(?:py|toml))\n")
# These install the project or run its tests, as CI does before it gets here.
SETUP = ("git ", "cd ", "pip ", "python3 -m venv ", "source ", ". ", "pytest ")


@pytest.fixture
def checkout(cachegap, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "checkout" / "examples")
    monkeypatch.chdir(tmp_path / "checkout")


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs_by_the_command_that_it_gives(cachegap, checkout, example):
    (line,) = re.findall(r"^ *cachegap (.*)", Path("examples", example).read_text(), re.MULTILINE)
    outcome = cachegap(f"{line} --target-gap 10% --json")
    (row,) = [row for row in outcome.json if example in row["solver"]]
    assert (outcome.status, row["message"]) == (0, None)
    assert row["objective"] == pytest.approx(EXAMPLES[example], rel=1e-5)


@pytest.mark.parametrize("example", PROBLEMS)
def test_a_problem_runs_by_the_command_that_it_gives(cachegap, checkout, example):
    (line,) = re.findall(
        r"^cachegap (.*)", Path("examples", f"{example}.py").read_text().replace("\\\n", " "), re.MULTILINE
    )
    outcome = cachegap(f"{line} --time-limit 600 --json")
    assert outcome.status == 0
    assert {row["status"] for row in outcome.json if row["solver"] == "auto"} == {"optimal"}


def test_the_example_study(cachegap, checkout):
    outcome = cachegap("compare examples/study.toml --json")
    assert (outcome.status, len(outcome.json)) == (0, 36)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{page}.md" for page in QUICK_PAGES)])
def test_every_snippet_runs(cachegap, checkout, page, request):
    """A block that starts with `# name.py` or `# name.toml` is a file for the snippets after it."""
    text = (ROOT / page).read_text()
    if "../shared/data" in text:
        Path("../shared").mkdir()
        Path("../shared/data").symlink_to(request.getfixturevalue("data").resolve())
    names, ran = {"__name__": "__main__"}, 0
    for language, code in BLOCK.findall(text):
        if file := FILE_NAME.match(code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page, "exec"), names)
            ran += 1
        elif language in ("sh", "bash", "console"):
            lines = code.replace("\\\n", " ").splitlines()
            for line in (line[2:] for line in lines if line.startswith("$ ")) if language == "console" else lines:
                ran += run_line(cachegap, line.partition(" #")[0].strip().removeprefix(".venv/bin/"))
    assert ran


@pytest.mark.parametrize("section", ["A worked example", "With lifetimes"])
def test_the_page_on_policy_or_disk_shows_todays_answer(cachegap, data, section):
    page = (ROOT / "docs/policy-or-disk.md").read_text().partition(f"## {section}")[2]
    (_, command), (_, shown), *_ = BLOCK.findall(page)
    log = data.parent / command.split()[2].removeprefix("../shared/")
    if not log.exists():
        pytest.skip(f"{log} is missing")
    line = command.removeprefix("cachegap ").replace("../shared", shlex.quote(str(data.parent)))
    outcome = cachegap(f"{line.replace('--out disk', '')} --time-limit 600")
    assert " ".join(shown.split()) in " ".join(outcome.out.split())


def run_line(cachegap, line):
    if line.startswith("cachegap "):
        outcome = cachegap(line.removeprefix("cachegap "))
        assert outcome.status == 0, f"{line}\n{outcome.out}{outcome.err}"
        return True
    if line.startswith("make "):
        assert all(f"\n{target}:" in (ROOT / "Makefile").read_text() for target in line.split()[1:]), line
    else:
        assert not line or line.startswith(("#", *SETUP)), f"this test cannot run: {line}"
    return False
