"""A rule on an integral holds to the tolerance on any kernel, or is refused."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import erf

import kblp


def fit(kernel, features, rows=8):
    X = np.random.default_rng(0).random((rows, features))
    claim = "f"
    for k in range(features):
        claim = f"integral({claim}, x{k + 1}, 0, 1)"
    return kblp.Problem(X, 3 * X[:, 0], kernel=kernel, C=100, knowledge=f"{claim} == 1").solve()


def laplacian_integral(center, mu):
    """Integrate exp(−μr) over the unit cube: exactly along rays, and by Gauss over the faces."""
    d, total = len(center), 0.0
    roots, weights = np.polynomial.legendre.leggauss(400)
    for axis in range(d):
        squares, shares = np.zeros(()), np.ones(())
        for other in np.delete(center, axis):
            squares = np.add.outer(squares, ((roots + 1) / 2 - other) ** 2)
            shares = np.multiply.outer(shares, weights / 2)
        for height in (center[axis], 1 - center[axis]):
            z = mu * np.sqrt(squares + height**2)
            tail = np.exp(-z) * [1, 1 + z, 2 + 2 * z + z**2][d - 1]
            total += height * (shares * ([1, 1, 2][d - 1] - tail) / z**d).sum()
    return total


@pytest.mark.parametrize(
    ("features", "mu", "custom"),
    [(d, mu, False) for d in (1, 2, 3) for mu in (2, 40)]
    + [(1, 2, True), (1, 2000, True), (2, 40, True)],
)
def test_a_kernel_with_a_kink_integrates_to_what_was_asked(features, mu, custom):
    kernel = (lambda X, Y: np.exp(-mu * cdist(X, Y))) if custom else kblp.Laplacian(mu)
    model = fit(kernel, features)
    integrals = [laplacian_integral(center, mu) for center in model.centers]
    assert len(integrals) > 3
    assert model.b + model.alpha @ integrals == pytest.approx(1, abs=1e-6)


def test_a_custom_kernels_integral_holds_along_another_feature():
    X = np.random.default_rng(0).random((8, 2))
    model = kblp.Problem(
        X,
        3 * X[:, 0],
        kernel=lambda X, Y: np.exp(-900 * cdist(X, Y, "sqeuclidean")),
        C=100,
        knowledge=kblp.rule("integral(f, x1, 0, 1) <= 1", mesh=X),
    ).solve()
    a, b = model.centers.T
    along = (erf(30 * (1 - a)) + erf(30 * a)) * np.sqrt(np.pi) / 60
    integrals = model.b + (np.exp(-900 * (X[:, 1:] - b) ** 2) * along) @ model.alpha
    assert integrals.max() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("kernel", "features", "cause"),
    [
        (kblp.Laplacian(1), 12, "at most 3 features"),
        (kblp.Polynomial(4), 12, "531,441 nodes"),
        (lambda X, Y: 1.0 * (cdist(X, Y) < 0.3), 2, "does not settle"),
    ],
)
def test_an_integral_that_cannot_be_computed_is_refused(kernel, features, cause):
    with pytest.raises(kblp.InputError, match=cause):
        fit(kernel, features)
