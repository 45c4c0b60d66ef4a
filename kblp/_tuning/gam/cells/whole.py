"""Refit cell effects to all the rows, each part of which gives sparse sums.

Tuning saw a sample, with its wild rows tamed. A level that it lacked gets its effect only here.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from kblp._components.cells.cells import Cells, indicators
from kblp._components.function import Function
from kblp._data.dataset import Dataset
from kblp._data.rows import Rows
from kblp._families.family import RowCosts
from kblp._tuning.gam.cells.fit import CellFit, cell_moments, stiffness
from kblp._tuning.gam.free_fit import MAX_PASSES, SETTLED
from kblp._tuning.gam.sample import RowLoss
from kblp._util.numerics import Array


@dataclass(frozen=True, eq=False)
class _Sums:
    moments: Array
    hessian: sparse.csr_array

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.moments + other.moments, self.hessian + other.hessian)


def fitted_to_all(
    dataset: Dataset, fit: CellFit, others: Function, loss: RowLoss, share: float
) -> CellFit:
    """Run IRLS on the effects, while the `others` terms stay. Both are in tuning's units of y.

    A row is this `share` of an observation: less than 1, if many rows are mere copies.
    """
    cells = [table.cells for table in fit.tables]
    for _ in range(MAX_PASSES):
        sums = dataset.total(partial(_sums_of, cells, fit.effects, others, loss, share))
        before = fit.effects
        fit = fit.stepped(sums.moments, sums.hessian.dot, loss.family.longest_step)
        step = fit.effects - before
        if step @ (sums.hessian @ step) < SETTLED * fit.freedom:
            break
    return fit


def _sums_of(
    cells: list[Cells], effects: Array, others: Function, loss: RowLoss, share: float, rows: Rows
) -> _Sums:
    design = indicators(cells, rows.X)
    repeated = loss.outputs.rows(rows)
    f = loss.scale * (others(repeated.X) + np.tile(design @ effects, len(loss.outputs)))
    value, gradient, curvature, information = loss.by_row(loss(repeated, f))
    costs = RowCosts(
        value, gradient * loss.scale, curvature * loss.scale**2, information * loss.scale**2
    )
    hessian = design.T @ (design * stiffness(costs)[:, None])
    return _Sums(cell_moments(design, costs, share), sparse.csr_array(hessian))
