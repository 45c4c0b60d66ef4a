"""Cell effects: look-ups against pandas, and the exports' binary search against the look-ups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kblp._components.cells.cells import Cells, Cut, indicators
from kblp._components.cells.effects import CellEffects, CellTerm
from kblp._components.function import Function
from kblp._data.features import plain_features
from tests.model.test_exports import exported, fit_of  # noqa: F401  (a fixture)


def random_term(rng, features, edges):
    cuts = [Cut(j, np.sort(rng.choice(40, edges, replace=False)) / 2) for j in features]
    numbers = np.flatnonzero(rng.random((edges + 2) ** len(cuts)) < 0.7)
    return CellTerm(Cells(cuts, 1.0 * numbers), rng.normal(size=len(numbers)), 1.0)


def random_points(rng):
    """Many lie on an edge, beyond all the edges, or nowhere."""
    return rng.choice([*np.arange(-4, 84) / 4, np.nan, np.nan, -1e300, 1e300], (500, 3))


@pytest.mark.parametrize("features", [(1,), (0, 2), (0, 1, 2)])
def test_a_point_gets_the_effect_of_its_cell(features):
    rng = np.random.default_rng(len(features))
    term = random_term(rng, features, 5)
    X = random_points(rng)
    table = np.zeros(7 ** len(features))
    table[term.cells.numbers.astype(int)] = term.effects
    ranges = [
        pd.cut(X[:, cut.feature], [-np.inf, *cut.edges, np.inf], right=False, labels=False)
        for cut in term.cells.cuts
    ]
    expected = table.reshape([7] * len(features))[tuple(np.nan_to_num(ranges, nan=6).astype(int))]
    assert_array_equal(term(X), expected)
    assert_allclose(indicators([term.cells] * 2, X) @ np.tile(term.effects, 2), 2 * expected)


@pytest.mark.parametrize("edges", [1, 2, 3, 4, 7, 8, 30])
def test_exports_find_the_same_cells(edges, exported):  # noqa: F811
    rng = np.random.default_rng(edges)
    effects = CellEffects([random_term(rng, scope, edges) for scope in [(1,), (0, 2), (0, 1, 2)]])
    X = random_points(rng)
    fit = fit_of(Function([effects], np.ones(3)), plain_features("abc"))
    assert_allclose(exported(fit, X), effects(X), atol=1e-14)
