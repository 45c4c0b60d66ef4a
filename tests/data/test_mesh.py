import itertools

import numpy as np
import pytest
from scipy.stats import qmc

import kblp


def test_a_grid_in_chunks_is_the_product_of_its_axes():
    mesh = kblp.Grid([(0, 1), (5, 5), (-2, 2)], 300)
    expected = list(itertools.product(np.linspace(0, 1, 300), [5], np.linspace(-2, 2, 300)))
    assert len(list(mesh.chunks())) > 1
    assert len(mesh) == len(expected)
    assert np.array_equal(mesh.points(), expected)


def test_a_grid_may_fix_many_features():
    assert kblp.Grid([(0, 1)] + [(2, 2)] * 99, 3).points()[:, :2].tolist() == [
        [0, 2],
        [0.5, 2],
        [1, 2],
    ]


def test_sobol_points_are_repeatable_distinct_and_even():
    mesh = kblp.Sobol([(0, 2), (10, 11)], 70_001)
    unit = (mesh.points() - [0, 10]) / [2, 1]
    assert np.array_equal(mesh.points(), mesh.points())
    assert len(np.unique(unit, axis=0)) == 70_001
    assert (
        qmc.discrepancy(unit[:1000])
        < qmc.discrepancy(np.random.default_rng(0).random((1000, 2))) / 20
    )


@pytest.mark.parametrize(
    ("bounds", "n", "message"),
    [
        ([(0, 1)] * 10, 1000, "the limit is"),
        ([(0, 1)] * 5000, 10, r"10\^5000 points"),
        ([(-1e308, 1e308)], 5, "no float holds"),
        ([(1, 0)], 5, "above high"),
        ([(0, np.inf)], 5, "infinite"),
        ([0, 1, 2], 5, "pair per feature"),
        ([(0, 1)], 2.5, "whole number"),
    ],
)
def test_bad_grids(bounds, n, message):
    with pytest.raises(kblp.InputError, match=message):
        kblp.Grid(bounds, n)
