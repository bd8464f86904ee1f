"""Standard input and pipes as files. A log is read in several passes, and a pipe allows only one."""

import atexit
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

STANDARD_INPUT = Path("-")


def as_file(path: Path) -> Path:
    """A pipe is copied to a file of its name, which lasts as long as this process."""
    is_input = path == STANDARD_INPUT
    if not (is_input or path.is_fifo()):
        return path
    folder = tempfile.mkdtemp(prefix="cachegap-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder) / ("stdin" if is_input else path.name)
    with nullcontext(sys.stdin.buffer) if is_input else path.open("rb") as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy
