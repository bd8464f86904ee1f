"""The terminal, the report's table and its figure say the same."""

from dataclasses import replace
from pathlib import Path

import pytest
from cachegap.evaluation import load_results
from cachegap.evaluation.render.terminal import show
from cachegap.evaluation.report import for_the_terminal
from cachegap.evaluation.results import Comparison
from cachegap.evaluation.views.charts import Palette
from cachegap.evaluation.views.gap_charts import gap_charts
from cachegap.evaluation.views.ranking import ranking
from cachegap.evaluation.views.standings import Group
from matplotlib.figure import Figure

SAMPLE = load_results(Path(__file__).parent / "format-1" / "sizing").results[0]


def run(solver, case, objective, seconds, **changes):
    """The optima of the three cases are 10, 1,000 and 10."""
    optimum = 1000 if case == 1 else 10
    gap = objective and objective / optimum - 1
    fields = {"status": "feasible" if objective else "failed", "gap": gap, "gap_to_best": gap, "online": False}
    fields |= {"bound": optimum, "best_known": optimum, "empty": 5000, "own_bound": None, "trace": []}
    fields |= {"case": case, "instance_seed": case, "key": f"{solver}{case}", "objective": objective}
    return replace(SAMPLE, solver=solver, seconds=seconds, **fields | changes)


def both_tables(results, capsys):
    show(for_the_terminal(Comparison(results)))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    table = ranking(Group(results), Palette())
    report = {row[0].text: dict(zip(table.headings, row, strict=True)) for row in table.cells()}
    return {words[0]: " ".join(words) for words in lines if words and words[0] in report}, report


def test_both_rank_by_the_mean_gap(capsys):
    results = [run("a", 0, 20, 1), run("b", 0, 11, 1), run("a", 1, 1010, 1), run("b", 1, 1100, 1)]
    terminal, report = both_tables(results, capsys)
    assert list(terminal) == list(report) == ["b", "a"]


def test_a_solver_that_was_not_run_everywhere_comes_last_in_both(capsys):
    terminal, report = both_tables([run("a", 0, 11, 1), run("b", 0, 20, 1), run("b", 1, 1100, 1)], capsys)
    assert list(terminal) == list(report) == ["b", "a"]


def test_both_give_the_time_and_foresight_of_the_solved_runs(capsys):
    results = [run("a", 0, None, 50, online=None), run("a", 1, 1100, 2, online=True), run("a", 2, 11, 4)]
    terminal, report = both_tables(results, capsys)
    assert "3 s yes" in terminal["a"]
    assert (report["a"]["time"].text, report["a"]["knew the future"].text) == ("3 s", "yes")


def test_every_line_ends_at_the_mean_time_and_gap():
    results = [run("steps", 0, 11, 1, trace=[(0.5, 15, None)]), run("steps", 1, 1300, 9, trace=[(1, 1500, None)])]
    results += [run("once", 0, 11, 1), run("once", 1, 1300, 9)]
    axes = Figure().subplots()
    gap_charts(Group(results), Palette())[1].draw(axes)
    assert [line.get_xydata()[-1].tolist() for line in axes.lines] == [pytest.approx([5, 0.2])] * 2
    assert {round(line.get_ydata()[0], 9) for line in axes.lines} == {0.2, 0.5}
