"""Very large and very small numbers are fitted, or refused."""

import numpy as np
import pytest

import kblp


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_extreme_units(unit):
    def objective(x):
        return kblp.Problem(x, [0, 2, 1], kernel=kblp.Gaussian(1), C=10, standardize=True).solve()

    assert objective(np.arange(3) * unit).objective == pytest.approx(2.574, abs=1e-3)


@pytest.mark.parametrize(
    "settings", [{"y": [0, 1e300, 3e300]}, {"C": 1e308}, {"knowledge": "f >= 1e308"}]
)
def test_numbers_that_would_overflow_are_refused(settings):
    settings = {"X": [0, 1, 2], "y": [0, 2, 1], "kernel": kblp.Gaussian(1)} | settings
    with pytest.raises(kblp.InputError, match="too large"):
        kblp.Problem(**settings).solve()


@pytest.mark.parametrize("backend", ["interior", "highs"])
def test_huge_values_that_do_fit(backend):
    problem = kblp.Problem([0, 1, 2], [0, 2e154, 1e154], kernel=kblp.Gaussian(1), C=10)
    assert problem.solve(backend).predict([1]) == pytest.approx(2e154)


def test_a_linear_kernel_on_huge_features():
    x = np.linspace(0, 1e6, 20)
    rule = "f(x1=1e6) - f(x1=0) == -10"
    settings = {"kernel": kblp.Linear(), "linear": True, "C": 10, "knowledge": rule}
    model = kblp.Problem(x, 1e4 + 10 * np.sin(4e-6 * x), **settings).solve()
    assert np.diff(model.predict([0, 1e6])) == pytest.approx(-10, abs=1e-5)
