"""One document in the terminal, HTML, Markdown and LaTeX."""

import html
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from cachegap.evaluation import compare, load_results, write_report
from cachegap.evaluation.render import latex, markdown, terminal
from cachegap.evaluation.render.blocks import Cell, Document, Section, Table, Text
from cachegap.evaluation.render.output import Output
from cachegap.evaluation.report import for_the_terminal
from cachegap.evaluation.style import Style
from cachegap.formulations import InputError
from markdown_it import MarkdownIt
from rich.console import Console

ODD = r"1. [red]=<b>$\input{x}_%#&|*a* `b` ![c](d) www.e.org"
SEPARATE = {"sharing": "none", "slots": 12}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    compare("delivery-small", "lru,lfu", settings=SEPARATE, sweep={"capacity": [1, 2, 3]}, against="lru", out=folder)
    return folder


@pytest.fixture
def shown(monkeypatch, capsys):
    """Blocks as a terminal of some width shows them."""

    def show(blocks, width=200):
        screen = Console(
            markup=False, emoji=False, highlight=False, width=width, force_terminal=True, color_system=None
        )
        monkeypatch.setattr(terminal, "console", lambda stderr: screen)
        terminal.show(blocks)
        return capsys.readouterr().out

    return show


def tables_in(blocks):
    return [
        block
        for section in blocks
        if isinstance(section, Section)
        for block in section.blocks
        if isinstance(block, Table)
    ]


def compile_latex(folder):
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "booktabs.sty"], check=False).returncode:
        pytest.skip("no pdflatex with booktabs")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "-draftmode", "report"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = (folder / "report.log").read_text(errors="replace")
    assert ended.returncode == 0, log[-2000:]
    return log


def test_every_format_has_the_same_headings_tables_and_figures(sweep):
    page, text, source = ((sweep / f"report.{suffix}").read_text() for suffix in ("html", "md", "tex"))
    titles = [html.unescape(title) for title in re.findall(r"<(?:h[2-6]|summary)>(.*?)<", page)]
    assert re.findall("^##+ (.*)", text, re.MULTILINE) == list(map(markdown.escaped, titles))
    assert re.findall(r"section\*\{(.*)\}", source) == list(map(latex.escaped, titles))
    assert page.count("<table>") == text.count("\n| --- |") == source.count(r"\begin{tabular}") > 5
    stems = sorted(f"figures/{path.stem}" for path in sweep.glob("figures/*.pdf"))
    assert sorted(re.findall(r"includegraphics\{(.*?)\.pdf", source)) == stems
    assert sorted(re.findall(r"\((figures/\S*)\.svg\)", text)) == stems
    assert all((sweep / link).is_file() for link in re.findall(r"\]\((.*?)\)", text))


def test_the_whole_report_compiles(sweep, tmp_path):
    compile_latex(shutil.copytree(sweep, tmp_path / "out"))


def test_users_text_stays_text_wherever_it_stands(tmp_path, shown):
    odd = f"{ODD} 缓存 ж «þ» \x1b[2J"
    table = Table([odd, odd], [[odd, Cell(odd, odd)]], odd)
    blocks = [Section(odd, [*(Text(odd, role) for role in ("text", "answer", "caveat", "code")), table])]
    Output(tmp_path).finish(Document(odd, blocks, blocks, Section("", [])), Style())
    rendered = MarkdownIt().enable("table").render((tmp_path / "report.md").read_text())
    assert html.unescape(rendered).count(ODD) == 12
    assert html.unescape((tmp_path / "report.html").read_text()).count(ODD) == 13  # With the page's <title>.
    for page in (rendered, (tmp_path / "report.html").read_text()):
        assert not re.search("<(b|ol|em|img|a)[ >]|\x1b", page)
    assert shown(blocks, 400).count(ODD) == 11
    compile_latex(tmp_path)


def test_a_long_and_wide_table_stays_on_its_pages(tmp_path):
    rows = [[Cell("1,234,567", "[1, 2]")] * 30] * 300
    Output(tmp_path).finish(
        Document("t", [Table(["heading"] * 30, rows), Table(["a"], [r[:1] for r in rows])], [], Section("", [])),
        Style(),
    )
    assert "Overfull" not in compile_latex(tmp_path)


def test_an_authors_own_report_is_not_overwritten(sweep, tmp_path):
    folder = shutil.copytree(sweep, tmp_path / "out")
    (folder / "report.tex").write_text("mine")
    with pytest.raises(InputError, match=r"report\.tex.*not from cachegap"):
        write_report(folder)
    assert (folder / "report.tex").read_text() == "mine"


def test_a_sweep_has_one_table_of_solvers_against_its_points(sweep):
    comparison = replace(load_results(sweep), against=None)
    (table,) = tables_in(for_the_terminal(comparison))
    assert "request miss ratio" in table.caption
    cells = {row[0].text: dict(zip(table.headings, row, strict=True)) for row in table.cells()}
    for run in comparison.results:
        row = cells[run.sweep["capacity"]]
        assert row[run.solver][:2] == (f"{run.metrics['miss_ratio']:.2%}", f"({run.gap:.2%})")
        assert row["optimum"].text == f"{run.bound / run.empty:.2%}"
        for name in ("tables/delivery-small-sweep.tex", "report.tex"):
            assert latex.escaped(row[run.solver].detail) in (sweep / name).read_text()


def test_with_more_solvers_than_points_the_solvers_run_down_the_page(sweep):
    results = [run for run in load_results(sweep).results if run.sweep["capacity"] != "3"]
    failed = replace(results[0], status="failed", objective=None, metrics={}, message="it broke")
    blocks = for_the_terminal(replace(load_results(sweep), results=[failed, *results[1:]], against=None))
    (table,) = tables_in(blocks)
    assert table.headings == ["solver", "capacity=1", "capacity=2"]
    assert [row[1].text for row in table.cells() if row[0].text == failed.solver] == ["failed"]
    assert Text(f"{failed.solver} failed: it broke") in blocks[1].blocks


def test_two_swept_keys_get_a_column_each_and_shared_transmissions_no_miss_ratio():
    sweep = {"capacity": [1, 2], "zipf": [0.5, 1]}
    found = compare("delivery-small", "lru", settings={"slots": 4}, sweep=sweep)
    (table,) = tables_in(for_the_terminal(found))
    assert table.headings == ["capacity", "zipf", "optimum", "lru"]
    assert [[cell.text for cell in row] for row in table.cells()] == [
        [*run.sweep.values(), str(run.bound), str(run.objective)] for run in found.results
    ]


@pytest.mark.parametrize("width", [40, 80])
def test_a_narrow_terminal_breaks_no_number_and_repeats_the_names(shown, width):
    cells = [Cell(f"{at},000,000", f"({at}.25%)") for at in range(100, 112)]
    table = Table(["key", "other", *(f"solver {at}" for at in range(12))], [["first", "second", *cells]], words=[1])
    text = shown([Text("word " * 40), table], width)
    assert max(map(len, text.splitlines())) <= width
    assert all(cell.text in text and cell.detail in text for cell in cells)
    assert text.count("first") == text.count("second") == text.count("\n──") > 1


def test_a_narrow_terminal_says_which_columns_it_left_out(shown):
    table = Table(["solver", "a", "b", "c"], [["lru", *["1" * 15] * 3]], optional=["b", "a"])
    assert "also has" not in shown([table], 80)
    assert shown([table], 45).splitlines()[0].split() == ["solver", "a", "c"]
    assert "also has: b." in shown([table], 45)


@pytest.mark.parametrize(
    ("options", "tables"),
    [("", 1), ("--against lru", 2), ("--solvers lru,best-fixed", 2), ("--sizing", 2), ("--target-miss 90%", 2)],
)
def test_the_terminal_has_the_answer_one_table_and_what_was_asked_for(tmp_path, options, tables):
    (tmp_path / "log.csv").write_text("item\n" + "\n".join("abcabcaa"))
    line = f"-P -X importtime -m cachegap.evaluation.cli compare log.csv --capacity 2 {options}"
    solvers = [] if "--solvers" in options else ["--solvers", "lru,fifo"]
    ran = subprocess.run(
        [sys.executable, *line.split(), *solvers], capture_output=True, text=True, check=True, cwd=tmp_path
    )
    assert ran.stdout.startswith("On log, ")
    assert ran.stdout.index("comes first") < ran.stdout.index("\n──")
    assert ran.stdout.count("\n──") == tables
    assert not {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()} & {
        "matplotlib",
        "pandas",
        "jinja2",
    }


def test_a_plan_in_the_terminal_draws_nothing(tmp_path):
    (tmp_path / "log.csv").write_text("item\n" + "\n".join("abcabcaa"))
    line = "-P -X importtime -m cachegap.evaluation.cli plan log.csv --capacity 2"
    ran = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "Plan: store 2 items" in ran.stdout
    assert "matplotlib" not in ran.stderr
