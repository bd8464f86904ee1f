"""Every result as CSV, and the summary as LaTeX and Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from ..results import ONLINE_COLUMNS, TABLE_COLUMNS, Result, records
from .blocks import Block, Cell, Section, Table, Text
from .output import Output
from .text import latex, markdown

COLUMNS = (
    *TABLE_COLUMNS,
    *("online", "gap_to_best", "captured_of_best", "best_known", "empty", "proven", "reference", "own_bound"),
    *("training_seconds", "time_limit", "case", "source", "instance_seed", "window", "message", "base", "maximise"),
    "calibrated",
    *ONLINE_COLUMNS,
    "grouping",
)


def write_results(output: Output, results: Sequence[Result]) -> None:
    columns = records(results, COLUMNS)
    output.csv("results.csv", list(columns), zip(*columns.values(), strict=True))


def write_summaries(output: Output, blocks: Iterable[Block]) -> None:
    """Of the paragraphs and tables among the blocks."""
    as_markdown, as_latex = [], ["% For \\input; needs \\usepackage{booktabs,graphicx}."]
    for block in _unfolded(blocks):
        if isinstance(block, Text):
            as_markdown.append(markdown(block.text))
            as_latex.append(latex(block.text))
        elif isinstance(block, Table):
            as_markdown.append(_markdown_table(block))
            as_latex.append(_latex_table(block))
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


def _latex_table(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return " & ".join(texts) + r" \\"

    def lines(row: Sequence[Cell]) -> list[str]:
        details = [rf"{{\scriptsize {latex(cell.detail)}}}" if cell.detail else "" for cell in row]
        return [line(latex(cell.text) for cell in row)] + ([line(details)] if any(details) else [])

    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            *([rf"\caption{{{latex(table.caption)}}}"] if table.caption else []),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * len(table.headings[1:])}}}",
            r"\toprule",
            line(map(latex, table.headings)),
            r"\midrule",
            *(text for row in table.cells() for text in lines(row)),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )
