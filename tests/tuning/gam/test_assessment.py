"""The error on unseen rows, against fresh rows and refits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import cross_val_predict

import kblp


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    truth = expit(8 * (X.a - 0.5)) * (0.5 + X.b / 2)
    return X, truth.to_numpy(), rng


@pytest.fixture(scope="module")
def fitted():
    X, truth, rng = table(400)
    y = truth + 0.05 * rng.normal(size=400)
    return kblp.KnowledgeGAM(["increasing(a)", "0.03 <= f <= 0.9"]).fit(X, y)


def test_the_error_on_unseen_rows_is_about_right(fitted):
    X, truth, rng = table(4000, seed=3)
    actual = np.sqrt(np.mean((truth + 0.05 * rng.normal(size=4000) - fitted.predict(X)) ** 2))
    assert fitted.model_._fit.assessment().held_out.value == pytest.approx(actual, rel=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_with_many_rows_the_unseen_error_is_just_above_the_training_error(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40_000, 1))
    y = rng.poisson(np.exp(x[:, 0] - 2.5))
    gam = kblp.KnowledgeGAM(family="poisson").fit(x, y)
    rise = gam.model_._fit.assessment().held_out.value - mean_poisson_deviance(y, gam.predict(x))
    assert 2 < rise * len(y) < 40  # by Akaike's formula, twice the number of coefficients


def test_with_few_rows_the_unseen_error_is_that_of_refits():
    """Two replicates predict a third so well that seven rows are all but interpolated."""
    dose = np.array([0, 0.1, 0.3, 1, 3, 10, 30])
    noise = np.random.default_rng(0).normal(0, 2, (3, 7))
    y, *others = 100 / (1 + dose / 2) + noise
    X = np.column_stack([dose, *others])
    refits = cross_val_predict(kblp.KnowledgeGAM(), X, y, cv=7)
    estimate = kblp.KnowledgeGAM().fit(X, y).model_._fit.assessment().held_out.value
    assert 0.5 < estimate / np.sqrt(np.mean((refits - y) ** 2)) < 2


def test_one_row_tells_nothing_of_unseen_ones():
    model = kblp.KnowledgeGAM().fit([[1.0]], [3.0]).model_
    assert "not measured" in str(model)
    with pytest.raises(kblp.InputError, match="one row"):
        model.predict_interval([[1.0]])
