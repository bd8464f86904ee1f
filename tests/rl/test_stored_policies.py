from pathlib import Path

import pytest
from cachegap.evaluation import solve


@pytest.mark.parametrize(("solver", "source"), [("marl", "delivery-small"), ("meta-rl", "placement-small")])
def test_policies_of_format_1_still_open_and_play_well(solver, source):
    stored = solve(source, f"{solver}:policy={Path(__file__).parent / 'format-1' / solver}.npz")
    assert stored.curves["learning"]
    assert abs(stored.objective - stored.empty) > abs(solve(source, "random").objective - stored.empty)
