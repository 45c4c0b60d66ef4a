"""The command lines of docs/backends.md, run with the real solvers."""

import subprocess

import highspy

from tests.solvers import require

GLPSOL = "glpsol --freemps {mps} --nopresol --noscale"
CBC = "cbc {mps} -scaling off -dualT 1e-9 -primalSimplex"
COMMANDS = {
    "glpk": f"{GLPSOL} -w answer",
    "glpk interior": f"{GLPSOL} --interior -w answer",
    "cbc": f"{CBC} -printingOptions all -solution answer",
    "cbc short": f"{CBC} -solution answer",
}
SOLVERS = [*COMMANDS, "highs"]
COMMANDS |= {  # for an objective that is near the solvers' usual tolerances
    "glpk tight": f"{GLPSOL} --xcheck -w answer",
    "cbc tight": "cbc {mps} -scaling off -primalT 1e-11 -dualT 1e-11 -primalSimplex "
    "-printingOptions all -solution answer",
}


def read_with_highs(mps):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(mps)) != highspy.HighsStatus.kError
    return highs


def solve_outside(solver, lp, folder, name="program.mps"):
    """Export `lp`, solve the file, and return the path of the solver's answer."""
    require(solver.split()[0])
    lp.write_mps(folder / name)
    if solver == "highs":
        highs = read_with_highs(folder / name)
        highs.run()
        highs.writeSolution(str(folder / "answer"), 0)
    else:
        command = COMMANDS[solver].format(mps=name).split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "answer"
