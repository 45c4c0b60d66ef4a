"""Leaving rows unread changes no figure."""

import numpy as np
import pytest

import kblp
from kblp._solve.working_set import residuals


@pytest.mark.parametrize("kernel", [kblp.Gaussian(2), kblp.Laplacian(1)])
@pytest.mark.parametrize("nu", [None, 5.0, 1e-3])
def test_skipped_rows_change_no_figure(kernel, nu, monkeypatch):
    monkeypatch.setattr(residuals, "_FEW", 0)
    rng = np.random.default_rng(1)
    X, mesh = rng.uniform(-2, 2, (30, 2)), rng.uniform(-2, 2, (8000, 2))

    def floor(P):  # with a needle that no sample is likely to see
        return 1 - (P**2).sum(axis=1) + 7.0 * (P[:, 0] == mesh[:, 0].max())

    knowledge = kblp.Knowledge(lower=floor, mesh=mesh, nu=nu)
    problem = kblp.Problem(X, np.sin(X[:, 0]), kernel=kernel, knowledge=knowledge, linear=True)
    model, direct = (problem.solve("interior", method=m) for m in ("working-set", "direct"))
    assert model.objective == pytest.approx(direct.objective, rel=1e-6)
    broken = np.maximum(floor(mesh) - model.predict(mesh), 0.0)
    assert model.report.statements[0].violation == pytest.approx(broken.sum(), abs=1e-9)
