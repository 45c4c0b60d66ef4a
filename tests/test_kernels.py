import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

import kblp
from kblp.kernels import feature_distance, is_positive_semidefinite
from tests.builders import kernel_basis

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(7, 3)), RNG.normal(size=(5, 3))
MU = np.array([0.5, 2.0, 1.0])


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (kblp.Gaussian(0.3), pairwise.rbf_kernel(X, Y, 0.3)),
        (kblp.Gaussian(MU), pairwise.rbf_kernel(X * MU**0.5, Y * MU**0.5, 1)),
        (kblp.Laplacian(0.3), np.exp(-0.3 * np.linalg.norm(X[:, None] - Y, axis=2))),
        (kblp.Polynomial(3, 2), pairwise.polynomial_kernel(X, Y, 3, 1, 2)),
        (kblp.Linear(), X @ Y.T),
        (kblp.FeatureMap(np.sin), np.sin(X) @ np.sin(Y).T),
    ],
)
def test_values(kernel, expected):
    assert kernel(X, Y) == pytest.approx(expected)
    assert is_positive_semidefinite(kernel, X)


def test_a_narrow_gaussian_far_from_the_origin_keeps_its_digits():
    assert kblp.Gaussian(1)([1e9], [1e9 + 1])[0, 0] == pytest.approx(np.exp(-1), rel=1e-15)


@pytest.mark.parametrize("kernel", [kblp.Polynomial(3, 2), kblp.Polynomial(2, 0), kblp.Linear()])
def test_explicit_features_reproduce_the_kernel(kernel):
    assert kernel.features(X) @ kernel.features(Y).T == pytest.approx(kernel(X, Y))
    assert feature_distance(kernel, X, Y) == pytest.approx(cdist(*map(kernel.features, (X, Y))))


@pytest.mark.parametrize("kernel", [cdist, lambda A, B: A[:, :1] + 2 * B[:, 0] + 9])
def test_indefinite_and_asymmetric_kernels_are_recognised(kernel):
    assert not is_positive_semidefinite(kernel, X)


@pytest.mark.parametrize("kernel", [kblp.Gaussian(MU), kblp.Polynomial(3), kblp.Linear()])
@pytest.mark.parametrize("axes", [(0,), (2,), (1, 1), (0, 2)])
@pytest.mark.parametrize("standardize", [False, True])
def test_analytic_derivatives_match_differences(kernel, axes, standardize):
    analytic, numerical = (
        kernel_basis(k, Y, False, MU, 2 * MU, standardize).own_columns(X, axes)
        for k in (kernel, lambda A, B: kernel(A, B))
    )
    assert analytic == pytest.approx(numerical, abs=1e-7)


@pytest.mark.parametrize(
    "make",
    [
        lambda: kblp.Gaussian(0),
        lambda: kblp.Gaussian([1, np.nan]),
        lambda: kblp.Laplacian([1, 2]),
        lambda: kblp.Polynomial(1.5),
        lambda: kblp.Polynomial(2, -1).features(X),
        lambda: kblp.Polynomial(40).features(np.ones((2, 40))),
        lambda: kblp.FeatureMap(3),
        lambda: feature_distance(cdist, X, Y),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(kblp.InputError):
        make()
