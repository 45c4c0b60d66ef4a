"""Which values of y are wild, and the scale that is left without them."""

import numpy as np
import pytest

from kblp._data.rows import Rows


@pytest.mark.parametrize(
    ("y", "wild"),
    [
        ([0.03, 0.01, -0.2, -0.2, 0.03, 4e6], [4e6]),
        ([0, 0, 1, 1e6], []),  # three distinct values are too few to tell
        ([*range(20), -999, 9999], [-999, 9999]),
        (2.0 ** np.arange(20), []),  # a long tail has no jump
    ],
)
def test_wild_values_are_left_out_of_the_scale(y, wild):
    y = np.array(y, dtype=float)
    rows = Rows(np.zeros((len(y), 1)), y, np.ones(len(y)), (), "y")
    assert y[rows.wild].tolist() == wild
    assert rows.scale == pytest.approx(np.std(y[~np.isin(y, wild)]))
