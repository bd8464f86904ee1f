"""After an edit, nothing that the old code made is used: neither machine code nor a saved answer."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
from cachegap.evaluation import compare, environment

ROOT = Path(environment.__file__).parents[1]
FOLDERS = ("formulations", "heuristics", "solvers", "rl", "evaluation")
FILES = {
    "constant": "VALUE = 1",
    "callee": "from ..formulations.compiled import inlined\nfrom .constant import VALUE\n"
    "@inlined\ndef value(): return VALUE",
    "caller": "from ..formulations.compiled import compiled\nfrom . import (\n    callee,\n)\n"
    "@compiled\ndef call(): return callee.value()",
    "unrelated": "",
}


@pytest.fixture
def checkout(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / "cachegap" / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "cachegap"


def test_machine_code_follows_what_its_file_imports(checkout):
    folder = checkout / "mine"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)

    def value_and_compilations():
        # The copy must come before a cachegap that is installed.
        code = f"import cachegap; cachegap.__path__ = [{str(checkout)!r}]; from cachegap.mine.caller import call; "
        code += "print(call(), len(call.stats.cache_misses))"
        plain = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=checkout.parent, env=plain, text=True).strip()

    assert value_and_compilations() == "1 1"
    (folder / "constant.py").write_text("VALUE = 2")
    assert value_and_compilations() == "2 1"
    (folder / "unrelated.py").write_text("edited = True")
    assert value_and_compilations() == "2 0"
    _, index = sorted(folder.glob("__pycache__/*.nb?"))  # The old code's files are gone.
    index.write_bytes(index.read_bytes()[:30])
    assert value_and_compilations() == "2 1"


def test_the_hash_covers_every_import_that_python_sees():
    from cachegap.formulations.source_hash import with_imports

    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        package, covered = ".".join(("cachegap", *path.relative_to(ROOT).parent.parts)), with_imports(str(path))
        tree = ast.parse(path.read_bytes())
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                origin = ROOT.joinpath(*resolve_name("." * node.level + (node.module or ""), package).split(".")[1:])
                files = [origin.with_suffix(".py"), origin / "__init__.py"]
                files += [origin / f"{alias.name}.py" for alias in node.names]
                assert set(filter(Path.is_file, files)) <= covered, path


def test_the_code_version_follows_all_but_presentation(checkout, monkeypatch):
    monkeypatch.setattr(environment, "__file__", str(checkout / "evaluation/environment.py"))

    def counts(name):
        before = environment.code_version.__wrapped__()
        with (checkout / name).open("a") as file:
            file.write("#")
        return environment.code_version.__wrapped__() != before

    assert all(map(counts, ("evaluation/advice/capacity.py", "evaluation/registry.py", "rl/pretrained/marl.npz")))
    assert not any(map(counts, ("evaluation/render/html.py", "evaluation/cli/tables.py")))


def test_a_new_library_runs_everything_again(tmp_path, monkeypatch):
    def reused():
        return compare(ROOT / "evaluation/optima/delivery-paging.json", "lru", out=tmp_path, report=False).reused

    assert [reused(), reused()] == [0, 1]
    monkeypatch.setitem(environment.versions(), "highspy", "the next release")
    assert reused() == 0
