"""Every result as CSV, and the summary as LaTeX and Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .blocks import Block, Cell, Section, Table, Text
from .output import Output, latex, markdown

PREAMBLE = r"% For \input; needs \usepackage{booktabs,graphicx}."
MOST_FLOATS = 40  # LaTeX stops when 52 are waiting for a place.
LETTERS_IN_A_COLUMN = 64  # At 8 points, in 3.5 inches.


def write_summaries(output: Output, blocks: Iterable[Block]) -> None:
    """Of the paragraphs and tables among the blocks. A table with a name is also a file under tables/."""
    as_markdown, as_latex, floats = [], [PREAMBLE], 0
    for block in _unfolded(blocks):
        if isinstance(block, Text):
            as_markdown.append(markdown(block.text))
            as_latex.append(latex(block.text))
        elif isinstance(block, Table):
            name = block.name and output.free_name("tables", block.name, ".tex")
            as_markdown.append(_markdown_table(block))
            as_latex.append(_latex_table(block, Path(name).stem))
            if name:
                output.text(name, f"{PREAMBLE}\n{as_latex[-1]}\n")
            floats += 1
            if floats % MOST_FLOATS == 0:
                as_latex.append(r"\clearpage")
    output.text("summary.md", "\n\n".join(as_markdown) + "\n")
    output.text("summary.tex", "\n\n".join(as_latex) + "\n")


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if not isinstance(block, Section):
            yield block
        elif not block.folded:
            yield from _unfolded(block.blocks)


def _markdown_table(table: Table) -> str:
    rule = ["---", *["---:"] * len(table.headings[1:])]
    rows = [[markdown(f"{cell.text} {cell.detail}".strip()) for cell in row] for row in table.cells()]
    lines = [f"| {' | '.join(row)} |" for row in (list(map(markdown, table.headings)), rule, *rows)]
    return "\n".join([*lines, "", markdown(table.caption)] if table.caption else lines)


def _latex_table(table: Table, label: str) -> str:
    """In a paper with two columns, one that is too wide for a column spans both."""

    def line(texts: Iterable[str]) -> str:
        return " & ".join(texts) + r" \\"

    def lines(row: Sequence[Cell]) -> list[str]:
        details = [rf"{{\scriptsize {latex(cell.detail)}}}" if cell.detail else "" for cell in row]
        return [line(latex(cell.text) for cell in row)] + ([line(details)] if any(details) else [])

    cells, body = table.cells(), len(table.rows)
    columns = zip(map(Cell, table.headings), *cells, strict=True)
    letters = sum(max(max(len(cell.text), 0.8 * len(cell.detail)) for cell in column) + 2 for column in columns)
    kind = "table*" if letters > LETTERS_IN_A_COLUMN else "table"
    alignment = "".join("l" if at in (0, *table.words) else "r" for at in range(len(table.headings)))
    return "\n".join(
        [
            rf"\begin{{{kind}}}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            *([rf"\caption{{{latex(table.caption)}}}\smallskip"] if table.caption else []),
            *([rf"\label{{tab:{label}}}"] if label else []),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(map(latex, table.headings)),
            r"\midrule",
            *(text for row in cells[:body] for text in lines(row)),
            *([r"\midrule"] if table.foot else []),
            *(text for row in cells[body:] for text in lines(row)),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
        ]
    )
