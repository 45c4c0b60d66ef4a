import numpy as np
import pytest
from scipy.optimize import linprog

from kblp import Gaussian, InputError, KnowledgeClassifier


def test_it_is_the_one_norm_support_vector_machine():
    rng = np.random.default_rng(0)
    X, weights, kernel = rng.normal(size=(30, 2)), rng.uniform(0.5, 2, 30), Gaussian(0.7)
    y = np.sign(X.prod(axis=1) + rng.normal(0, 0.3, 30))
    signed = y[:, None] * kernel(X, X)
    reference = linprog(
        np.concatenate([np.ones(60), [0], 2 * weights]),
        A_ub=-np.column_stack([signed, -signed, y, np.eye(30)]),
        b_ub=-np.ones(30),
        bounds=[(0, None)] * 60 + [(None, None)] + [(0, None)] * 30,
    )
    fitted = KnowledgeClassifier(kernel=kernel, C=2, linear=False, centers="data").fit(
        X, y, weights
    )
    assert fitted.model_.objective == pytest.approx(reference.fun, rel=1e-6)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-3, 7)])
def test_positive_f_means_the_second_label(labels):
    X, y = [[0], [1], [2], [3]], np.repeat(labels[::-1], 2)
    fitted = KnowledgeClassifier("6 <= x1 <= 7 => f >= 1").fit(X, y)
    assert fitted.predict([[0], [3], [6.5]]).tolist() == [labels[1], labels[0], labels[1]]
    assert fitted.decision_function(np.linspace(6, 7, 200)[:, None]).min() > 1 - 1e-5


def test_it_needs_exactly_two_classes():
    X = [[0], [1], [2]]
    with pytest.raises(InputError, match="y has 3 classes"):
        KnowledgeClassifier().fit(X, list("abc"))
    with pytest.raises(InputError, match="only one class"):
        KnowledgeClassifier().fit(X, list("aab"), sample_weight=[1, 1, 0])
