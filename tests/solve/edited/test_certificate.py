"""The check of a general program passes an optimum, and bounds how far off any point is."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from kblp._solve.edited.certificate import certify
from kblp._solve.edited.polish import polished
from kblp_backends import get_backend
from tests.backends.programs import inf, program, random_program


def judged(lp, x, duals):
    return certify(lp, x, duals, abs(lp.objective(x)))


def made(seed):
    curvature = np.random.default_rng(seed).choice([0, 0, 1.0], 18) * (seed % 2)
    return replace(random_program(seed), Q=sparse.diags_array(curvature))


@pytest.mark.parametrize("seed", range(20))
def test_the_gap_bounds_the_distance_from_the_optimum(seed):
    lp, rng = made(seed), np.random.default_rng(seed)
    best = lp.objective(get_backend("highs").solve(lp).x)
    for size in (1e-4, 1e-2, 1):
        other = get_backend("highs").solve(replace(lp, c=lp.c * (1 + size * rng.normal(size=18))))
        if other.x is not None:
            found = judged(lp, other.x, other.duals)
            assert found.gap >= min((found.objective - best) / abs(found.objective) - 1e-9, 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_polish_restores_the_digits_of_an_interior_point(seed):
    lp = made(seed)
    loose = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-7)
    rough = get_backend("clarabel").solve(lp, options=loose)
    *_, (x, duals) = polished(lp, rough.x, rough.duals)
    found = judged(lp, x.clip(lp.col_lower, lp.col_upper), duals)
    assert found.error <= 1e-11
    assert found.objective == pytest.approx(lp.objective(get_backend("highs").solve(lp).x))


@pytest.mark.parametrize(
    ("lp", "x", "duals"),
    [
        (program([-1], [1], [(0, inf)], [(0, inf)]), 0, 0),
        (program([0, 1], [1e-9, 1], [(1, inf)], [(-inf, inf), (0, inf)]), [0, 1], 1),
        (program([1], [1], [(1, 1e30)], [(0, 1e30)]), 2, 1),
        (program([1], [1], [(-inf, 2)], [(0, 9)]), 2, 1),
    ],
    ids=["unbounded", "a faint free column", "huge bounds", "a dual of the wrong sign"],
)
def test_a_false_optimum_has_a_gap(lp, x, duals):
    assert judged(lp, np.array(x, float, ndmin=1), np.array([duals], float)).gap > 0.49
