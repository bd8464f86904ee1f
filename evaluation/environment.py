"""The software and the machine that results came from."""

import hashlib
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from ..formulations.data.limits import cores, memory

LIBRARIES = ("cachegap", "numpy", "scipy", "numba", "pyomo", "highspy", "torch", "libcachesim")
FOLDERS = ("formulations", "heuristics", "solvers", "rl", "evaluation")
# No saved answer depends on these. Scenarios and known optima count through the instance that they give.
DOWNSTREAM = tuple(
    f"evaluation/{name}" for name in ("cli/", "plan/", "render/", "views/", "report.py", "advice/blocks.py")
)


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


@cache
def code_version() -> str:
    """The version, with a digest of the code and policies behind saved answers: a checkout changes between releases."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder in FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            name = path.relative_to(root).as_posix()
            if path.suffix in (".py", ".npz") and not name.startswith(DOWNSTREAM):
                digest.update(name.encode() + path.read_bytes())
    return f"{versions().get('cachegap')}+{digest.hexdigest()[:12]}"


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{processor}, {cores()} cores, {memory() / 2**30:.0f} GiB, {platform.system()}"
