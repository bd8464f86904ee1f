"""The files of one report."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from ...formulations.data.atomic import replacing
from ...formulations.errors import error_context
from .text import free_slug, guarded

LIST = ".cachegap.files"
GENERATED = ("figures/*.pdf", "tables/*.tex", "plans/*.csv")


class Output:
    """Writes each file whole or not at all. `finish` removes what only an earlier report had, and nothing else."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[str] = set()
        self._stems: dict[str, set[str]] = {}

    def free_name(self, subfolder: str, title: str, suffix: str) -> str:
        taken = self._stems.setdefault(subfolder, set())
        taken.add(stem := free_slug(title, taken))
        return f"{subfolder}/{stem}{suffix}"

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        self._written.add(name)
        with error_context(self.folder / name), replacing(self.folder / name) as draft:
            yield draft

    def text(self, name: str, text: str) -> None:
        with self.file(name) as draft:
            draft.write_text(text, encoding="utf-8")

    def csv(self, name: str, headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
        with self.file(name) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows(map(guarded, row) for row in chain([headings], rows))

    def finish(self) -> None:
        with error_context(self.folder):
            listed = self.folder / LIST
            stale = set(listed.read_text(errors="replace").split() if listed.exists() else ()) - self._written
            for path in [path for pattern in GENERATED for path in self.folder.glob(pattern)]:
                if path.relative_to(self.folder).as_posix() in stale:
                    path.unlink()
        self.text(LIST, "\n".join(sorted(self._written)))
