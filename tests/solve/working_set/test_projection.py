"""The projection finds the same optimum as the interior point does on the whole program."""

import numpy as np
import pytest

import kblp

BOX = [(-2, 2)] * 2
MESHES = {"grid": kblp.Grid(BOX, 40), "scattered": kblp.Sobol(BOX, 1500), "automatic": None}


@pytest.mark.parametrize("mesh", MESHES)
@pytest.mark.parametrize("seed", range(2))
def test_rows_that_come_and_go_leave_the_optimum(mesh, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (30, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 100 * seed
    texts = f"f <= {1 + 100 * seed}", "increasing(x1)"
    rules = [kblp.rule(text, mesh=MESHES[mesh]) for text in texts]
    options = {"kernel": kblp.Gaussian(0.5), "C": 10, "loss": "squared", "penalty": "l2"}
    projected, direct = (
        kblp.Problem(X, y, knowledge=rules, **options).solve(method=method)
        for method in ("auto", "direct")
    )
    assert (projected.report.method, direct.report.method) == ("nearest", "direct")
    assert projected.objective == pytest.approx(direct.objective, rel=1e-5)
