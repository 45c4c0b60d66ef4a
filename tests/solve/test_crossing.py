"""Bounds that cross are refused before any solve."""

import numpy as np
import pytest
from scipy.optimize import linprog

import kblp


def test_two_rules_that_plainly_conflict_are_named_alone_and_can_be_exported():
    rng = np.random.default_rng(1)
    X, y = rng.uniform([1, 0, 100], [365, 1, 540], (150, 3)), rng.uniform(2, 80, 150)
    clash = ("a <= 7 => f <= 30", "c >= 500 => f >= 40")
    rules = ["increasing(a)", "f >= 0", *clash, "increasing(c)", "f <= 100"]
    settings = {"kernel": kblp.Gaussian(0.3), "standardize": True, "feature_names": ["a", "b", "c"]}
    problem = kblp.Problem(
        X[:25], y[:25], knowledge=rules, domain=[(1, 365), (0, 1), (100, 540)], **settings
    )
    with pytest.warns(UserWarning, match="no solution"):
        assert linprog(**problem.to_lp().to_linprog()).status == 2
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        problem.solve()
    assert caught.value.statements == clash
