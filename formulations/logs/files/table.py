"""A table file of any kind as one DuckDB view, `sheet`, whose columns c0, c1, ... hold text or NULL.

Text is UTF-8. A byte that is not shows as an escape, so ids stay distinct, and UTF-16 is refused. A byte-order mark,
any line ends, a title above the header, blank lines, trailing separators and repeated headers make no difference. Cells
are separated by commas, semicolons, tabs, `|`, `::` or spaces. With semicolons, the comma is the decimal mark. Quotes
that do not enclose a whole cell are text. The `#Fields:` of a W3C log may change within a file.

JSON is one object a line, also after a syslog prefix, or one array of objects. Nested keys are named as in `client.ip`.
"""

import io
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from ...data.arrays import Array
from ...errors import InputError
from ..formats import access
from ..formats.vendors import given
from . import kinds as views
from .dialect import (
    BLANKS,
    MOST_TITLE_LINES,
    SEPARATORS,
    Dialect,
    Sections,
    find_dialect,
    plain,
    with_stray_quotes_as_text,
)
from .streams import (
    CHUNK_BYTES,
    HEAD_BYTES,
    as_text,
    check_rows,
    head_of,
    refuse_binary,
    spread_lines,
    stage_text,
    unpacked,
)

SAMPLE_ROWS = 2000
_FIRST_ROWS = f"SELECT * EXCLUDE (shape) FROM (FROM sheet LIMIT {SAMPLE_ROWS}) WHERE shape <= {views.Shape.SHORT:d}"
# Nothing is fetched or loaded. DuckDB sees each file under a name of ours, so no path is taken for a URL or a glob.
OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
# An object may follow the prefix of syslog, or the time that a container's runtime adds.
JSON_LINE = rf'^({access.SYSLOG}|<\d+>[^{{"]*|\d{{4}}-\S+Z (std\w+ F )?)?\s*\{{\s*("|$)'


class Hints(NamedTuple):
    """What the user says: `--format`, the layout of `--log-format`, and whether `--columns` counts positions."""

    kind: str | None = None
    layout: access.Layout | None = None
    by_position: bool = False


@dataclass
class Sheet:
    """`names` is None without a header. The view's column `shape` says what is wrong with a row: see `views.Shape`.

    With `roles_known`, the names are a server's own, and mean what they say.
    """

    database: duckdb.DuckDBPyConnection
    kind: str
    names: list[str] | None
    width: int
    separator: str = ""
    title: list[str] = field(default_factory=list)
    lines: Path | None = None
    skipped_lines: int = 0
    roles_known: bool = False
    _later: dict[int, list[str]] = field(default_factory=dict)

    def run(self, query: str) -> duckdb.DuckDBPyConnection:
        try:
            return self.database.execute(query)
        except duckdb.Error as error:
            if "quoted new lines" not in str(error):
                raise
        self.database.execute("SET VARIABLE parallel = false")  # Only the serial reader takes line breaks in cells.
        return self.database.execute(query)

    def array(self, query: str) -> Array:
        (column,) = self.run(query).fetchnumpy().values()
        return np.asarray(column)

    @cached_property
    def sample(self) -> list[list[str]]:
        """For each column, its first values that are not empty."""
        self.run(f"CREATE TABLE sample AS {_FIRST_ROWS}")
        return self._by_column("FROM sample")

    @cached_property
    def overview(self) -> list[list[str]]:
        """The sample, and after it values from all over the rest of a text file."""
        sample = self.sample
        if self.lines is None or not (lines := spread_lines(self.lines, self.skipped_lines + SAMPLE_ROWS)):
            return sample
        excerpt = self.lines.with_name("excerpt")
        if self.separator:  # A line with an odd number of quotes is a piece of a row.
            lines = [line for line in lines if line.count('"') % 2 == 0]
        excerpt.write_text("\n" * self.skipped_lines + "\n".join(lines), encoding="utf-8")
        views.read_from(self.database, excerpt)
        later = self._by_column(_FIRST_ROWS)
        views.read_from(self.database, self.lines)
        return [first + rest for first, rest in zip(sample, later, strict=True)]

    def _by_column(self, query: str) -> list[list[str]]:
        rows = self.run(query).fetchall()
        return [[row[column] for row in rows if row[column] is not None] for column in range(self.width)]

    def values(self, column: int) -> list[str]:
        """Some of a column's values, however far down they begin."""
        if given(self.overview[column]):
            return self.overview[column]
        if column not in self._later:
            filled = f"c{column} <> '-' AND shape <= {views.Shape.SHORT:d}"
            self._later[column] = self.array(f"SELECT c{column} FROM sheet WHERE {filled} LIMIT {SAMPLE_ROWS}").tolist()
        return self._later[column]

    def title_of(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else f"column {column + 1}"

    def number(self, text: str) -> str:
        """SQL for a number. Semicolons separate the cells where the comma is the decimal mark."""
        return "try_cast({} AS DOUBLE)".format(f"replace({text}, ',', '.')" if self.separator == ";" else text)

    def whole_number(self, text: str) -> str:
        """SQL for a number that may have its thousands marked. A point could mean either, so it marks none."""
        mark = r"[ ''\x{a0}\x{202f}]" if self.separator == ";" else r"[, ''\x{a0}\x{202f}]"
        is_grouped = rf"regexp_full_match({text}, '\d{{1,3}}({mark}\d{{3}})+')"
        ungrouped = f"try_cast(regexp_replace({text}, '{mark}', '', 'g') AS DOUBLE)"
        return f"coalesce({self.number(text)}, CASE WHEN {is_grouped} THEN {ungrouped} END)"

    def cite(self, row: int) -> str:
        """Where a row of the view stands in the file, and what it says."""
        if self.lines is None:
            cells = self.run(f"SELECT * EXCLUDE (shape) FROM sheet LIMIT 1 OFFSET {row}").fetchall()[0]
            return f"row {row + 1:,}: {shortened(', '.join(cell or '' for cell in cells))}"
        with self.lines.open(encoding="utf-8") as text:
            filled = (entry for entry in islice(enumerate(text, 1), self.skipped_lines, None) if entry[1] != "\n")
            number, line = next(islice(filled, row, None))
        return f"line {number:,}: {shortened(line.rstrip())}"


def shortened(text: str) -> str:
    return repr(text if len(text) <= 120 else f"{text[:120]}…")


@contextmanager
def open_sheet(path: Path, known_names: Collection[str], hints: Hints | None = None) -> Iterator[Sheet]:
    """`known_names` tell a header from a title."""
    head = head_of(path)
    with (
        tempfile.TemporaryDirectory(prefix="cachegap-") as folder,
        duckdb.connect(config=OFFLINE | {"temp_directory": folder}) as database,
    ):
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET VARIABLE parallel = true")
        try:
            yield _sheet(database, path, head, Path(folder) / "copy", known_names, hints or Hints())
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # This is how DuckDB passes on a Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        except (duckdb.OutOfMemoryException, MemoryError):
            raise InputError("too large for this machine's memory; cut it into shorter periods") from None
        except duckdb.Error as error:
            reason = " ".join(str(error).replace(f"{folder}/copy", path.name).split("\n")[:3])
            raise InputError(f"cannot be read: {reason[:300]}") from None


def _sheet(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    head: bytes,
    copy: Path,
    known_names: Collection[str],
    hints: Hints,
) -> Sheet:
    kind = hints.kind
    views.read_from(database, copy)
    if kind == "parquet" or (kind is None and head.startswith(b"PAR1\x15")):
        with unpacked(path) as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target, CHUNK_BYTES)
        names = views.parquet(database)
        check_rows(database.execute(f"SELECT num_rows FROM parquet_file_metadata({views.FILE})").fetchall()[0][0])
        return Sheet(database, "Parquet", names, len(names))
    refuse_binary(head)
    lines = as_text(io.BytesIO(head)).read().split("\n")
    lines = lines[:-1] if len(head) == HEAD_BYTES and len(lines) > 1 else lines
    lines = lines[:SAMPLE_ROWS]
    filled = [line.strip() for line in lines if line.strip()]
    if hints.layout is not None:
        skip, title = _title(lines, re.compile(hints.layout.whole).search)
        stage_text(database, path, copy, skip)
        names = hints.layout.names
        views.access_lines(database, [hints.layout], names)
        return Sheet(database, "by --log-format", names, len(names), "", title, copy, skip, roles_known=True)
    if kind in (None, "jsonl") and re.match(r'\[\s*\{\s*"', "".join(filled[:3])):
        stage_text(database, path, copy, 0, row_mark="{")
        names = views.json_objects(database, is_array=True)
        return Sheet(database, "JSON", names, len(names))
    if kind == "jsonl" or (kind is None and _many(filled, re.compile(JSON_LINE).search)):
        skip, title = _title(lines, re.compile(JSON_LINE).search)
        stage_text(database, path, copy, skip)
        names = views.json_objects(database)
        return Sheet(database, "JSON Lines", names, len(names), "", title, copy, skip)
    dialect = find_dialect(lines, known_names, one_column=kind == "ids")
    has_header = sum(plain(name) in known_names for name in dialect.names or ()) > 1
    is_access_line = partial(access.is_access_line, strictly=hints.by_position and kind is None)
    if kind == "apache" or (kind is None and not has_header and _many(filled, is_access_line)):
        skip, title = _title(lines, is_access_line)
        if access.learn_layouts(lines[skip : skip + 200]):
            stage_text(database, path, copy, skip)
            layouts = views.learnt_layouts(database, lines[skip:] + spread_lines(copy, len(lines)))
            names = [name for name in access.FIELDS if any(name in layout.names for layout in layouts)]
            views.access_lines(database, layouts, names)
            return Sheet(database, "access log", names, len(names), "", title, copy, skip, roles_known=True)
        if kind == "apache":
            raise InputError("found no lines with a time, a request and a status; give the server's --log-format")
    dialect, quoted = _stage_table(database, path, copy, dialect)
    views.delimited(database, dialect, quoted=quoted)
    described = SEPARATORS[dialect.separator] + ("" if dialect.names else ", no header")
    return Sheet(
        database, described, dialect.names, dialect.width, dialect.separator, dialect.title, copy, dialect.skip
    )


def _stage_table(database: duckdb.DuckDBPyConnection, path: Path, copy: Path, dialect: Dialect) -> tuple[Dialect, bool]:
    """The dialect with all the columns of the file, and whether quotes enclose cells."""
    may_quote = dialect.separator not in ("::", BLANKS)
    sections = Sections(dialect.names or [], dialect.separator)

    def mend(text: str) -> str:
        text = sections.aligned(text) if dialect.is_w3c else text
        return with_stray_quotes_as_text(text, dialect.separator) if may_quote else text

    has_quotes = stage_text(database, path, copy, dialect.skip, mend=mend)
    if dialect.is_w3c:
        dialect = dialect._replace(names=sections.names, width=len(sections.names))
    return dialect, has_quotes and may_quote


def _title(lines: list[str], is_data: Callable[[str], object]) -> tuple[int, list[str]]:
    """How many lines stand above the data, and those of them that are not blank."""
    skip = next((at for at, line in enumerate(lines[:MOST_TITLE_LINES]) if is_data(line)), 0)
    return skip, list(filter(str.strip, lines[:skip]))


def _many(lines: list[str], is_data: Callable[[str], object]) -> bool:
    return sum(bool(is_data(line)) for line in lines) >= max(1, len(lines) / 4)
