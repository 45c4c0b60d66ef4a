"""The sparse algebra of cell effects, against dense formulas."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from kblp._components.cells.cells import Cells, Cut
from kblp._families.family import RowCosts
from kblp._tuning.gam.cells.fit import CellFit, Table
from kblp._tuning.gam.cells.shrinkage import CellSums, shrinking_variances


def test_crossed_effects_solve_the_mixed_model_equations():
    rng = np.random.default_rng(0)
    X = 1.0 * rng.integers(0, 12, (300, 2))
    y, weights = rng.normal(X[:, 0] % 3 - X[:, 1] % 2), rng.uniform(0.5, 2, 300)
    levels = [Cells([Cut(j, np.arange(11) + 0.5)], np.arange(12.0)) for j in (0, 1)]
    fit = CellFit(X, tuple(Table.of(cells, 1.0) for cells in levels))
    fit = fit.refitted(RowCosts(0 * y, -weights * y, weights, weights), np.ones(300), np.inf)
    Z = np.hstack([X[:, [j]] == np.arange(12) for j in (0, 1)])
    penalty = np.diag(1 / np.concatenate([table.variances for table in fit.tables]))
    expected = np.linalg.solve(Z.T * weights @ Z + penalty, Z.T @ (weights * y))
    assert_allclose(fit.effects, expected, atol=2e-3)


def test_a_cells_evidence_is_a_gaussians_where_its_rows_are_of_the_usual_size():
    r = np.array([1.0, 1.0, -1.0, 1.0])
    sums = CellSums(r.sum(keepdims=True), np.array([r @ r]), np.array([4.0]))
    with_it, without = (multivariate_normal(cov=np.eye(4) + v).logpdf(r) for v in (0.7, 0))
    assert_allclose(sums.log_bayes_factors(np.array([[0.7]])), with_it - without)


def test_a_lone_wild_row_is_no_evidence():
    sums = CellSums(np.array([50.0]), np.array([2500.0]), np.array([5.0]))
    assert (sums.log_bayes_factors(np.geomspace(0.01, 100, 9)[:, None]) < 0).all()


def test_a_few_large_effects_are_kept_while_the_others_vanish():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 8)) + 4 * (np.arange(400) < 5)[:, None]
    sums = CellSums(rows.sum(axis=1), np.square(rows).sum(axis=1), np.full(400, 8.0))
    variances, _ = shrinking_variances(sums, 0.2)
    effects = sums.scores / (8 + 1 / variances)
    assert effects[:5].mean() > 3.5
    assert effects[5:].std() < 0.15  # one variance for all would leave 0.22
