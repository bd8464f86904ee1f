"""Results folders that release 0.1.0 wrote from generated data. Every later release must open them as they are."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from cachegap.evaluation import load_results, write_report
from cachegap.formulations import score

STORED = Path(__file__).parent / "format-1"
OBJECTIVES = {"study": [0.5253143, 0.3732214, 0.9218735, 0.7718681, 38, 59], "sizing": [30, 47]}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_results_of_format_1_still_open_and_give_a_report(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    expected, results = pytest.approx(OBJECTIVES[name]), load_results(folder).results
    assert [result.objective for result in results] == expected
    assert [score(result.load_instance(), result.solution).objective for result in results] == expected

    page = write_report(folder).read_text(encoding="utf-8")
    assert "Where the gap comes from" in page
    assert bool(re.search("today: LRU with.*\n.*78.33%", page)) == (name == "sizing")
    with (folder / "results.csv").open(encoding="utf-8") as file:
        assert [float(row["objective"]) for row in csv.DictReader(file)] == expected
