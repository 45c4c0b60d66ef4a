"""Kernel ridge regression with no knowledge, in closed form.

With the data as centres, the optimum has (K + diag(1/price))·α + b = y and Σα = 0, and α is its own
dual. That takes one factorisation, where orthonormal columns would take three times the work.
"""

import numpy as np
from scipy.linalg import lapack

from kblp._components.kernel.basis import KernelBasis, KernelSum
from kblp._components.kernel.orthonormal import gram_of
from kblp._solve.report import Report
from kblp._solve.run import Run
from kblp._util.numerics import Array


def ridge(basis: KernelBasis, y: Array, prices: Array, run: Run) -> tuple[KernelSum, Report] | None:
    """Fit y at the basis's centres, where a residual costs price·r²/2. None if the check fails."""
    q = 1 / prices
    with run.log.timing("kernel"):
        gram, line = gram_of(basis), basis.affine(basis.centers)[:, 1:]
    with run.log.timing("solve"):
        matrix = gram + line @ line.T if basis.linear else gram.copy()
        matrix[np.diag_indices(len(y))] += q
        factor, failed = lapack.dpotrf(matrix.T, clean=0, overwrite_a=1)
        if failed:
            return None
        level = np.median(y)
        for_y, for_b = lapack.dpotrs(factor, np.column_stack([y - level, np.ones(len(y))]))[0].T
        b = for_y.sum() / for_b.sum()
        alpha = for_y - b * for_b
        alpha -= alpha.mean()
    with run.log.timing("check"):
        w = alpha @ line
        curve = gram @ alpha + line @ w
        residual = y - level - b - curve
        complexity, data_cost = float(alpha @ curve / 2), float(np.sum(residual**2 / q) / 2)
        gap = float(np.sum((residual - q * alpha) ** 2 / q) / 2) / ((complexity + data_cost) or 1.0)
    if not (complexity >= 0 and gap <= run.tol):  # rounding can make a huge kernel indefinite
        return None
    f = basis.function(np.concatenate([alpha, [level + b], w]))
    report = Report(
        status="optimal",
        backend=run.solver.name,
        rounds=1,
        gap=gap,
        complexity=complexity,
        data_cost=data_cost,
        statements=(),
        seconds=dict(run.log.seconds),
        notes=(),
        method="ridge",
    )
    return f, report
