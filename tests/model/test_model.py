"""What a Model gives its user."""

import numpy as np
import pytest

import kblp

SCAN = np.linspace(0, 1, 20_001)


def roots(wild):
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(60))
    y = np.sqrt(x) + 0.03 * rng.normal(size=60)
    y[30] = wild
    return x, y


@pytest.mark.parametrize("scale", [1e-7, 1, 100, 1e9])
def test_verify_judges_by_the_tolerance_of_the_fit(scale, tmp_path):
    x = np.linspace(0, 6, 25)
    rules = [f"f <= {1.2 * scale}", kblp.rule("increasing(x1)", mesh=[0, 6])]
    settings = {"kernel": kblp.Gaussian(3), "C": 10, "standardize": True}
    problem = kblp.Problem(x, scale * (np.sin(x) + 0.3 * x), knowledge=rules, **settings)
    problem.solve(tol=1e-3).save(tmp_path / "m")
    assert [v.status for v in kblp.load(tmp_path / "m").verify()] == ["proved", "violated"]


def test_a_row_without_weight_needs_no_value():
    settings = {"kernel": kblp.Gaussian(1), "C": 10}
    model = kblp.Problem([0, 1, 2], [0, np.nan, 1], sample_weight=[1, 0, 1], **settings).solve()
    assert model.predict([0, 2]) == pytest.approx([0, 1], abs=1e-6)


def test_a_standardised_model_can_be_rebuilt_from_its_parts():
    x, y = roots(0.7)
    model = kblp.Problem(9 * x, y, kernel=kblp.Gaussian(2), linear=True, standardize=True).solve()
    z, centers = ((p - model.shift) / model.scale for p in (SCAN[:, None], model.centers))
    rebuilt = model.kernel(z, centers) @ model.alpha + model.b + z @ model.w
    assert rebuilt == pytest.approx(model.predict(SCAN))
