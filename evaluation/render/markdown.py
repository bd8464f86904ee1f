"""A document as Markdown, with the tables of GitHub's dialect."""

import re
from collections.abc import Iterable, Iterator, Mapping

from .blocks import SIGNATURE, Block, Chart, Document, Links, Section, Table, Text, plain, shown


def escaped(text: str) -> str:
    marked = re.sub(r"[\\`*_\[\]<>|#~&$@]|:(?=//)|(?<=www)\.|^[-+]", r"\\\g<0>", plain(text).lstrip())
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", marked)  # That would begin a list.


def whole(document: Document, stems: Mapping[Chart, str]) -> str:
    """`stems` are the charts' files without their suffixes."""
    body = fragment([*document.blocks, document.footer], stems)
    return f"<!-- {SIGNATURE} -->\n\n# {escaped(document.title)}\n\n{body}"


def fragment(blocks: Iterable[Block], stems: Mapping[Chart, str]) -> str:
    return "\n\n".join(filter(None, _paragraphs(blocks, stems, 2))) + "\n"


def _paragraphs(blocks: Iterable[Block], stems: Mapping[Chart, str], level: int) -> Iterator[str]:
    for block in shown(blocks):
        match block:
            case Text(text, "code"):
                yield f"    {plain(text)}"
            case Text(text, role):
                yield f"> {escaped(text)}" if role == "caveat" else escaped(text)
            case Table():
                yield from (_table(block), escaped(block.caption))
            case Chart():
                yield f"![{escaped(block.caption.partition('. ')[0])}]({stems[block]}.svg)"
                yield f"{escaped(block.caption)} [PDF]({stems[block]}.pdf)"
            case Links(files):
                yield "\n".join(f"- [{escaped(label)}]({path})" for label, path in files)
            case Section(title, inner):
                yield f"{'#' * level} {escaped(title)}"
                yield from _paragraphs(inner, stems, level + 1)


def _table(table: Table) -> str:
    rule = ["---" if table.has_words(at) else "---:" for at in range(len(table.headings))]
    rows = [[escaped(f"{cell.text} {cell.detail}".strip()) for cell in row] for row in table.cells()]
    return "\n".join(f"| {' | '.join(row)} |" for row in (list(map(escaped, table.headings)), rule, *rows))
