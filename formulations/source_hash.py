"""A hash of source files with all of cachegap that they import."""

import hashlib
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Parsing the files would add a tenth of a second to each start.
IMPORT = re.compile(r"\n *from (\.+|cachegap\.)([\w.]*) import (\([^)]*\)|.*)")
NOT_RUN = re.compile(r"\nif TYPE_CHECKING:(\n    .*)+")


@cache
def source_hash(*files: str) -> str:
    """A process reads each file once. Ask at import, so that the hash is that of the code which it runs."""
    return hashlib.sha256(b"".join(sorted(_read(path)[0] for path in with_imports(*files)))).hexdigest()[:12]


def with_imports(*files: str) -> set[Path]:
    found, pending = set(), list(map(Path, files))
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += _read(path)[1]
    return found


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """The file's digest, and the files that it imports."""
    source, imported = path.read_bytes(), []
    for start, module, names in IMPORT.findall(NOT_RUN.sub("", "\n" + source.decode(errors="replace"))):
        origin = (ROOT if start == "cachegap." else path.parents[len(start) - 1]).joinpath(*module.split("."))
        imported.append(origin)
        if origin.is_dir():
            imported += [origin / name for name in re.findall(r"\w+", names)]
    files = [stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py") for stem in imported]
    files.append(path.with_suffix(".pyi"))  # A package's stub has its lazy imports.
    return hashlib.sha256(source).digest(), [file for file in files if file.is_file()]
