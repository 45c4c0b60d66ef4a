"""The command lines of docs/backends.md, run with the real solvers."""

import shlex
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
    "scip": "scip -c 'set numerics feastol 1e-9 read {mps} optimize write solution answer quit'",
}
SOLVERS = [*COMMANDS, "highs"]
COMMANDS |= {  # for the dual, and for an objective that is near the solvers' usual tolerances
    "glpk tight": f"{GLPSOL} --xcheck -w answer",
    "glpk dual": f"{GLPSOL} --dual --flip --std -w answer",
    "cbc dual": "cbc {mps} -scaling off -presolve off -dualT 1e-9 -dualSimplex "
    "-printingOptions all -solution answer",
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
    require("pyomo:scip" if solver == "scip" else solver.split()[0])
    lp.write_mps(folder / name)
    if solver == "highs":
        highs = read_with_highs(folder / name)
        highs.run()
        highs.writeSolution(str(folder / "answer"), 0)
    else:
        command = shlex.split(COMMANDS[solver].format(mps=name))
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "answer"
