"""Where samples miss a violation, a proof finds it before the refinement ends."""

import math

import numpy as np
import pytest

from kblp import KnowledgeRegressor
from kblp._enforce import separation
from kblp.kernels import Gaussian
from tests.builders import claim_in_cube, kernel_basis


@pytest.mark.filterwarnings("ignore:the hard knowledge .* raised the training error")
def test_a_narrow_kernel_keeps_a_conditional_curvature():
    # Far from its centres f is flat, and those places outrank the slivers where it is convex.
    rng = np.random.default_rng(6)
    X = rng.random((40, 3)) ** [3, 1, 1]
    y = np.sin(6 * X[:, 2] + 3 * X[:, 1]) + 0.3 * rng.normal(size=40)
    fitted = KnowledgeRegressor("x2 > 0.5 => concave(x3)", gamma=4).fit(X, y)
    (verdict,) = fitted.model_.verify()
    assert verdict.status == "proved"


@pytest.mark.parametrize(("deadline", "is_found"), [(math.inf, True), (-math.inf, False)])
def test_the_long_proof_finds_what_was_missed_if_there_is_time(monkeypatch, deadline, is_found):
    center = np.array([0.31, -0.62, 0.17])
    basis = kernel_basis(Gaussian(1e4), [center, -center], False, np.zeros(3), np.ones(3))
    f = basis.function(np.r_[1, 0.1, 0.0])
    claim, region = claim_in_cube("f <= 0.5", 3)
    monkeypatch.setattr(separation, "BRIEF", 0.0)
    monkeypatch.setattr(separation, "local_maxima", lambda *_: (np.zeros((1, 3)), np.r_[-0.5]))
    search = separation.Search(seed=0, thorough=True, deadline=deadline)
    points, worst = separation.violated_points(f, claim, region, np.zeros((0, 3)), 1e-6, search)
    assert worst == pytest.approx(0.5 if is_found else -0.5, abs=1e-3)
    assert points == pytest.approx(np.tile(center, (int(is_found), 1)), abs=1e-3)
