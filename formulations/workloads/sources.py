"""Opening whatever a user names as the source of instances."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, blaming, unknown

if TYPE_CHECKING:
    from ..instance import Instance
    from .source import Source

Named = str | PathLike[str] | Sequence[str | PathLike[str]]

BUILTIN = Path(__file__).parent / "scenarios"
SCENARIO_OPTIONS = ("capacity", "caches", "slot", "cost", "warmup")
LOG_OPTIONS = ("columns", "sample", "since", "until", "where", "key", "cache_per_file", "format")


def load(source: Named, *, seed: int = 0, **options: Any) -> "Instance":
    """The instance of a source. See `open_source` for the options."""
    return open_source(source, **options).instance(seed)


def open_source(
    source: Named, *, problem: str | None = None, settings: Mapping[str, Any] | None = None, **options: Any
) -> "Source":
    """Open an instance file, a scenario file, a built-in scenario, a log, or several files that form one log.

    `options` are those of the command line, `SCENARIO_OPTIONS` and `LOG_OPTIONS`; None stands for one not given.
    `settings` change any field of the scenario, as `--set` does.
    """
    from ..problems import PROBLEMS

    changes = _as_settings(options) | dict(settings or {})
    problem = changes.pop("problem", problem)
    if problem is not None and problem not in PROBLEMS:
        raise unknown("problem", problem, PROBLEMS)
    opened = _open([source] if isinstance(source, str | PathLike) else list(source), problem, changes)
    if problem not in (None, opened.problem):
        raise InputError(f"{opened.name} is a {opened.problem} problem, not {problem}; --problem is for logs")
    return opened


def builtin_scenarios() -> dict[str, str]:
    """The name and description of each built-in scenario."""
    names = [f"{p}-{size}" for p in ("placement", "routing", "delivery") for size in ("small", "medium", "large")]
    return {name: _read_toml(BUILTIN / f"{name}.toml")["description"] for name in names}


def _as_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    for key in options:
        if key not in SCENARIO_OPTIONS + LOG_OPTIONS:
            error = unknown("option", key, ("problem", "settings", *SCENARIO_OPTIONS, *LOG_OPTIONS))
            raise InputError(f"{error} (other fields of a scenario go in settings)")
    return {
        f"log.{key}" if key in LOG_OPTIONS else key: value
        for key, value in options.items()
        if value is not None and value is not False and not (isinstance(value, list | tuple | dict) and not value)
    }


def _open(names: list[str | PathLike[str]], problem: str | None, settings: dict[str, Any]) -> "Source":
    if not names:
        raise InputError("no source is given")
    builtins = builtin_scenarios()
    if len(names) == 1 and names[0] in builtins:
        return _scenario(str(names[0]), None, _read_toml(BUILTIN / f"{names[0]}.toml"), settings)
    paths = [Path(name).expanduser() for name in names]
    for name, path in zip(names, paths, strict=True):
        with blaming(name):
            if not path.exists():
                is_a_word = path.stem == str(name)
                raise InputError("no such file" + (f", and {unknown('scenario', path.stem, builtins)}" * is_a_word))
    first = paths[0]
    if "log.format" in settings or not any(map(_describes_instance, paths)):
        return _scenario(None, None, {"problem": problem or "delivery", "log": {"files": paths}}, settings)
    if len(paths) > 1:
        raise InputError("only logs can be read as one source; name instances and scenarios one at a time")
    if first.suffix.lower() == ".toml":
        return _scenario(first.stem, first, _with_paths_from(first.parent, _read_toml(first)), settings)
    from ..files import read_instance
    from .file_source import FileSource

    _refuse_log_options(first, settings)
    return FileSource(first, read_instance(first)).with_settings(settings)


def _describes_instance(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in (".toml", ".npz")
    with blaming(path), path.open("rb") as file:
        head = file.read(2**16)
    # Logs are often named .json too. They are an array of objects, or objects one after another.
    return re.match(rb"[^{]{0,20}\[\s*\{", head) is None and re.search(rb"\}\s*\n\s*\{", head) is None


def _scenario(name: str | None, path: Path | None, document: dict[str, Any], settings: dict[str, Any]) -> "Source":
    from ..documents import problem_of

    with blaming(path or name):
        problem_of({"format": 1} | document)
    document.pop("format", None)
    name = str(document.pop("name")) if "name" in document else name
    if "log" in document:
        from .log_source import LogSource

        return LogSource(name, path, document, settings)
    from .generated_source import GeneratedSource

    _refuse_log_options(path or name, settings)
    return GeneratedSource(str(name), path, document, settings)


def _refuse_log_options(place: object, settings: Mapping[str, Any]) -> None:
    for key in settings:
        if key.startswith("log."):
            raise InputError(f"{place}: --{key.removeprefix('log.').replace('_', '-')} applies only to logs")


def _read_toml(path: Path) -> dict[str, Any]:
    with blaming(path):
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f'not valid TOML: {error}. A value with a unit needs quotes, as in "2 GB"') from None


def _with_paths_from(folder: Path, document: dict[str, Any]) -> dict[str, Any]:
    """The files that a scenario names are found from its own folder."""

    def found(name: Any) -> Any:
        if isinstance(name, list):
            return list(map(found, name))
        return folder / Path(name).expanduser() if isinstance(name, str) else name

    if isinstance(document.get("log"), str | list):
        document["log"] = {"files": document["log"]}
    for table, key in ((document, "sites"), (document, "user_positions"), (document.get("log"), "files")):
        if isinstance(table, dict) and key in table:
            table[key] = found(table[key])
    return document
