"""Running sums are those of the latest duals."""

import numpy as np
import pytest

import kblp
from kblp._solve.working_set.residuals import Residuals
from kblp._solve.working_set.sums import RunningSums
from tests.builders import program_of
from tests.cases import wave


def test_as_duals_change_and_columns_come_and_go():
    X, y = wave(60, 2)
    lp, rng = program_of(kblp.Problem(X, y, kernel=kblp.Gaussian(1))), np.random.default_rng(0)
    sums, u = RunningSums(lp, 0, Residuals(lp, 0, rng)), np.zeros(60)
    for count in [60, 3, 0, 5, 50, 2, 1]:
        u = u.copy()
        u[rng.permutation(60)[:count]] = rng.normal(size=count)
        own = np.flatnonzero(rng.random(60) < 0.7)
        assert sums.of(u, own, 1e-9) == pytest.approx(u @ lp.basis.own_columns(X)[:, own])
