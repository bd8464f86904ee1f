"""The files of the user's that a run has executed. Only running it tells, since it may reach them by any route."""

import os
import sys
import time
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ...formulations.errors import InputError
from .user_code import file_digest, is_users

_executed: set[str] = set()


class Imports:
    """Those since it was made, beyond the `known` ones. A module that an earlier run has left behind counts too."""

    def __init__(self, known: Collection[Path]) -> None:
        _listen()
        _executed.clear()
        self._began, self._known, self._seen = time.time(), set(known), -1
        self._digests: dict[str, str] = {}

    def digests(self) -> dict[str, str]:
        """By path. A file that was edited meanwhile has none, so the run is not reused."""
        if self._seen != len(_executed):
            self._seen = len(_executed)
            modules = (module for module in sys.modules.copy().values() if isinstance(module, ModuleType))
            files = _executed | {vars(module).get("__file__") or "" for module in modules}
            for path in {Path(file).resolve() for file in files if is_users(file)} - self._known:
                unedited = path.is_file() and path.stat().st_mtime < self._began
                self._digests[str(path)] = file_digest(str(path)) if unedited else ""
                self._known.add(path)
        return self._digests


def are_unchanged(digests: Mapping[str, str]) -> bool:
    try:
        return all(file_digest(path) == digest for path, digest in digests.items())
    except InputError:
        return False


@cache
def _listen() -> None:
    """`runpy` and `spec_from_file_location` leave nothing in `sys.modules`."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed.add(os.path.abspath(getattr(arguments[0], "co_filename", "")))  # noqa: PTH100

    sys.addaudithook(hear)
