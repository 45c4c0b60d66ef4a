"""Other people's solvers on kblp's workloads, each in the fastest form that was found for it.

Each job prepares its arrays and returns the call to time, as in `workloads`.
"""

import subprocess
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import linalg, sparse

import kblp
from tests.cases import BOX, cap, grid, tower

DATA = grid(20)
HEIGHTS = np.minimum(tower(DATA), 2)
KERNEL, C, NU = kblp.Gaussian(1), 10.0, 1e3
_FREE = 1e30

# The tower as one median regression: the data, the mesh, then a row of the identity for each α.
_QUANTREG = """
suppressMessages(library(quantreg))
rows <- as.matrix(read.table(commandArgs(TRUE)[1]))
cat("ready\\n")
input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  centres <- rows[1:400, ]
  K <- exp(-outer(rows[, 1], centres[, 1], "-")^2 - outer(rows[, 2], centres[, 2], "-")^2)
  x <- rbind(rows[, 4] * cbind(K, 1), cbind(diag(400), 0))
  y <- c(rows[, 4] * rows[, 3], rep(0, 400))
  cat(sprintf("%.12g\\n", sum(abs(y - x %*% rq.fit.fnb(x, y)$coefficients))))
}
"""


def quantreg(mesh, nu):
    """R's quantreg::rq.fit.fnb on the tower. R starts, and reads the points, before the clock."""
    prices = np.repeat([C, nu], [len(DATA), len(mesh)])
    rows = np.column_stack([np.vstack([DATA, mesh]), np.append(HEIGHTS, tower(mesh)), prices])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(table := Path(folder) / "rows.txt", rows)
        (script := Path(folder) / "tower.R").write_text(_QUANTREG, encoding="utf-8")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(["Rscript", script, table], **pipes)
        assert process.stdout.readline() == "ready\n"

    def run():
        print(file=process.stdin, flush=True)
        return {"objective": float(process.stdout.readline())}

    return run


def squared_cap(penalty, solver):
    """Cap at 10,000 points with the squared loss, for a general QP solver.

    The solver is told that the bound can be met, so it needs no slack columns. The residuals are
    eliminated, and for l2 the columns are whitened, which leaves a small, well-scaled Hessian.
    """
    module, mesh = import_module(solver), kblp.Grid(BOX, 100).points()

    def run():
        gram, rows, floor = KERNEL(DATA, DATA), KERNEL(mesh, DATA), cap(mesh)
        if penalty == "l2":
            data = linalg.cholesky(gram, lower=True)
            rows = linalg.solve_triangular(data, rows.T, lower=True).T
        else:
            data, rows = np.hstack([gram, -gram]), np.hstack([rows, -rows])
        data, rows = (np.column_stack([part, np.ones(len(part))]) for part in (data, rows))
        own = np.append(np.ones(data.shape[1] - 1), 0.0)
        square, line = (own, 0 * own) if penalty == "l2" else (0 * own, own)
        hessian, slope = C * data.T @ data + np.diag(square), line - C * HEIGHTS @ data
        x = _QP[solver](module, hessian, slope, rows, floor, np.where(line, 0.0, -_FREE))
        cost = C / 2 * np.sum((data @ x - HEIGHTS) ** 2) + square @ x**2 / 2 + line @ np.abs(x)
        return {"objective": cost + NU * np.maximum(floor - rows @ x, 0.0).sum()}

    return run


def _daqp(daqp, hessian, slope, rows, floor, least):
    lower = np.append(least, floor)
    upper, kinds = np.full(len(lower), _FREE), np.zeros(len(lower), dtype=np.intc)
    singular = {"eps_prox": 1e-3, "iter_limit": 10_000} if (least == 0).any() else {}
    return daqp.solve(hessian, slope, rows, upper, lower, kinds, primal_tol=1e-9, **singular)[0]


def _piqp(piqp, hessian, slope, rows, floor, least):
    solver, (hessian, rows) = piqp.DenseSolver(), map(np.asfortranarray, (hessian, rows))
    solver.setup(hessian, slope, None, None, rows, floor, None, least, None)
    solver.solve()
    return solver.result.x


def _clarabel(clarabel, hessian, slope, rows, floor, least):
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    rows = np.vstack([np.where(np.abs(rows) > 1e-12, rows, 0.0), np.eye(len(least))[least == 0]])
    floor, cones = np.append(floor, least[least == 0]), [clarabel.NonnegativeConeT(len(rows))]
    hessian, rows = sparse.csc_matrix(np.triu(hessian)), sparse.csc_matrix(-rows)
    return np.array(clarabel.DefaultSolver(hessian, slope, rows, -floor, cones, settings).solve().x)


_QP = {"daqp": _daqp, "piqp": _piqp, "clarabel": _clarabel}
