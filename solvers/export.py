"""The model as a file for other MILP solvers."""

from pathlib import Path

import highspy

from ..formulations.atomic import replacing
from ..formulations.errors import InputError, blaming
from ..formulations.instance import Instance
from ..formulations.problems import build_model
from .mip.highs import loaded
from .mip.program import program_of
from .mip.rows import add_in_digits


def write_model(instance: Instance, path: str | Path) -> None:
    """Write `.mps` or `.lp`. Rows in large bytes are written digit by digit, which no solver's tolerance can blur."""
    program = program_of(build_model(instance))
    for row in program.knapsacks:
        add_in_digits(program, row)
    names = [variable.name.translate(str.maketrans("[,", "__", "]")) for variable in program.variables]
    names += [f"carry_{at}" for at in range(len(program.cost) - len(names))]
    program.cost = [program.sign * cost for cost in program.cost]
    program.offset *= program.sign
    highs, _ = loaded(program, scaled=False)
    highs.changeObjectiveSense(highspy.ObjSense(program.sign))
    for column, name in enumerate(names):
        highs.passColName(column, name)
    with blaming(path), replacing(Path(path)) as draft:
        if highs.writeModel(str(draft)) == highspy.HighsStatus.kError:
            raise InputError("cannot be written")
