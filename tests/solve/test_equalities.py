"""A hard equality on a continuum is refused before any solve if no function can meet it."""

import numpy as np
import pytest

import kblp
from kblp._solve import driver

rng = np.random.default_rng(0)
X = rng.random((200, 2))
Y = X[:, 0] + np.sin(X[:, 1]) + 0.1 * rng.normal(size=200)


@pytest.mark.parametrize(
    "text", ["x1 == 0 => f == sin(x2)", "x1 == 0 => d(f, x2) == cos(x2)", "f == sin(3*x1*x2)"]
)
def test_a_curve_that_splines_cannot_follow_is_refused_with_no_solve(text, monkeypatch):
    monkeypatch.delattr(driver, "solve")
    with pytest.raises(kblp.InfeasibleKnowledge, match="State a band") as caught:
        kblp.KnowledgeGAM(text).fit(X, Y)
    assert caught.value.statements == (text,)


def test_the_miss_that_is_named_is_near_the_least():
    """The best line misses x² by 1/8 on (0, 1), by Chebyshev's alternation."""
    settings = {"kernel": kblp.Linear(), "C": 1, "domain": [(0, 1)]}
    with pytest.raises(kblp.InfeasibleKnowledge, match="at least") as caught:
        kblp.Problem(X[:, 0], Y, knowledge="f == x1^2", **settings).solve()
    assert 1 / 16 < float(str(caught.value).split("at least ")[1].split(",")[0]) <= 1 / 8


def test_a_curve_that_splines_can_follow_is_met():
    gam = kblp.KnowledgeGAM("x1 == 0 => f == x2^2", interactions="none").fit(X, Y)
    along = np.linspace(0.01, 0.99, 50)
    assert gam.predict(np.column_stack([0 * along, along])) == pytest.approx(along**2, abs=1e-6)
