"""Fills the manual's marked blocks from the source, so that the pages can be read without building them.

Run `python docs/generate.py` after changing a docstring that the manual shows. A block lies between a marker and
`<!-- end -->`, and the marker names what to show by its dotted path:

    <!-- api: PATH MEMBER ... -->       a heading, the signature and the docstring; then the same for each member
    <!-- text: PATH -->                 the docstring alone, with the defaults of the keys that it lists
    <!-- table: PATH HEADER ... -->     a mapping to lists of names, or to further such mappings

A class shows its constructor only if its path ends in `()`, since users never construct most of them.
"""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

BLOCK = re.compile(r"^(<!-- (api|text|table): (\S+)(.*?) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)
SIGNATURE_WIDTH = 80


def api(path: str, members: Sequence[str]) -> str:
    target = resolve_name(path.removesuffix("()"))
    name = path.removesuffix("()").rpartition(".")[2]
    parts = [f"### `{name}`"]
    if path.endswith("()") or not inspect.isclass(target):
        parts.append(signature(name, target))
    parts.append(docstring(target))
    for member in members:
        value = getattr(target, member)
        parts.append(f"#### `{name}.{member}`")
        if callable(value):
            parts.append(signature(member, value))
        parts.append(docstring(value))
    return "\n\n".join(filter(None, parts))


def signature(name: str, function: Any) -> str:
    """Without types, which are mostly aliases that the manual does not define."""
    parameters = [
        parameter.replace(annotation=parameter.empty, default=shown_default(parameter.default))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    lines = textwrap.wrap(call, SIGNATURE_WIDTH, subsequent_indent=" " * (len(name) + 1), break_on_hyphens=False)
    return "\n".join(["```python", *lines, "```"])


class Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def shown_default(default: Any) -> Any:
    if isinstance(default, str):
        return Verbatim(json.dumps(default))
    if default is None or default is inspect.Parameter.empty or default == () or isinstance(default, int | float):
        return default
    return Verbatim("...")  # The text of an object may hold its address, which differs from run to run.


def docstring(target: Any) -> str:
    text = inspect.cleandoc(target.__doc__ or "")
    return re.sub(r"::$", ":", text, flags=re.MULTILINE)  # Markdown needs no mark before an indented block.


def text(path: str, _: Sequence[str]) -> str:
    target = resolve_name(path)
    fields = getattr(target, "model_fields", None)
    if fields is None:
        return docstring(target)
    return re.sub(r"^- .*(?:\n  .*)*", lambda entry: with_defaults(entry[0], fields), docstring(target), flags=re.M)


def with_defaults(entry: str, fields: Mapping[str, Any]) -> str:
    """An entry gives a default in brackets where it has a unit. The other defaults are taken from the fields."""

    def with_default(key: re.Match[str]) -> str:
        default = fields[key[1]].default if key[1] in fields else None
        if isinstance(default, int | float):
            return f"{key[0]} ({json.dumps(default)})"
        return f'{key[0]} (`"{default}"`)' if isinstance(default, str) and default else key[0]

    if bare_keys := re.match(r"- `\w+`(, `\w+`)*:", entry):
        entry = re.sub(r"`(\w+)`", with_default, bare_keys[0]) + entry[bare_keys.end() :]
    entry = re.sub(r"` \((?=[`\d]|true|false)", "` (default ", " ".join(entry.split()))
    return textwrap.fill(entry, 120, subsequent_indent="  ", break_on_hyphens=False)


def table(path: str, headers: Sequence[str]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headers, *rows(resolve_name(path)))]
    return "\n".join([lines[0], "|" + "---|" * len(headers), *lines[1:]])


def rows(value: Mapping[str, Any] | Sequence[str] | str) -> Iterator[list[str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            for number, cells in enumerate(rows(inner)):
                yield ["" if number else key, *cells]
    else:
        names = value.split() if isinstance(value, str) else value
        yield [", ".join(f"`{name}`" for name in names)]


def filled(page: str) -> str:
    def fill(block: re.Match[str]) -> str:
        marker, kind, path, arguments, end = block.groups()
        content = {"api": api, "text": text, "table": table}[kind](path, arguments.split())
        return f"{marker}\n{content}\n\n{end}"

    return BLOCK.sub(fill, page)


if __name__ == "__main__":
    for file in sorted(Path(__file__).parent.rglob("*.md")):
        before = file.read_text(encoding="utf-8")
        if (after := filled(before)) != before:
            file.write_text(after, encoding="utf-8")
            print(f"Updated {file}")
