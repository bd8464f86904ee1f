"""The wheel holds the whole product, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("formulations", "heuristics", "solvers", "rl", "evaluation")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the sources, and the wheel built from it."""
    copy = tmp_path_factory.mktemp("sources")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=copy, check=True, capture_output=True)
    (wheel,) = copy.glob("dist/*.whl")
    return copy, wheel


def test_the_wheel_holds_every_module_and_data_file(built):
    copy, wheel = built
    files = [path for folder in FOLDERS for path in (copy / folder).rglob("*") if path.is_file()]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"cachegap/{path.relative_to(copy)}" for path in files}


def test_the_wheel_runs_beside_a_users_own_solvers_py(built, tmp_path):
    environment, work = tmp_path / "environment", tmp_path / "work"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = environment / "bin" / "python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    zipfile.ZipFile(built[1]).extractall(packages)
    # A folder named in a .pth file lends its libraries, but not the hook of its editable install.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    work.mkdir()
    (work / "solvers.py").write_text(
        "import cachegap.formulations as ours\n"
        "def mine(instance, budget, rng):\n"
        f"    assert ours.__file__.startswith({str(packages)!r})\n"
        "    return ours.empty_solution(instance)\n"
    )
    line = "-m cachegap.evaluation.cli solve placement-small --solver solvers.py:mine"
    interpreted = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # Compiling afresh would take longer than the run.
    done = subprocess.run([python, *line.split()], cwd=work, env=interpreted, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "solvers.py:mine on placement-small" in done.stdout
