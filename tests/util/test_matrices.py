"""Every kind of matrix acts as the array of its entries."""

import numpy as np
import pytest

from kblp._util.matrices import Stacked, Stored, Widened

A = np.random.default_rng(0).normal(size=(9, 6))
DIVISOR = np.repeat([1.0, 4.0], [4, 5])
KEPT = np.array([0, 2, 5])


def pieced():
    return Stacked([Stored(A[:4]), Widened(Stored(A[4:, :4]), A[4:, 4:])])


@pytest.mark.parametrize(
    ("matrix", "array"),
    [
        (Stored(A), A),
        (Stored(A).with_columns(KEPT), A[:, KEPT]),
        (pieced(), A),
        (pieced().with_columns(KEPT), A[:, KEPT]),
        (pieced().divided(DIVISOR), A / DIVISOR[:, None]),
    ],
)
def test_it_acts_as_its_entries(matrix, array):
    rng = np.random.default_rng(1)
    u, w = (rng.normal(size=count) for count in array.shape)
    assert matrix.shape == array.shape
    assert np.array_equal(matrix.entries, array)
    assert np.array_equal(matrix.rows(np.array([1, 4, 8])), array[[1, 4, 8]])
    assert matrix.largest >= np.abs(array).max()
    assert matrix.times(w) == pytest.approx(array @ w)
    assert matrix.transposed_times(u) == pytest.approx(u @ array)
    assert matrix.magnitudes(u) == pytest.approx(np.abs(u) @ np.abs(array))
    assert matrix.gram(u**2) == pytest.approx(array.T @ np.diag(u**2) @ array)
    for k, column in enumerate(array.T):
        assert matrix.column(k) == pytest.approx(column)
