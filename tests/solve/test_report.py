"""A report says which method gave its answer."""

import numpy as np
import pytest

import kblp

RIDGE = {"loss": "squared", "penalty": "l2"}


@pytest.mark.parametrize(
    ("arguments", "settings", "named"),
    [
        ({}, {}, "interior (direct)"),
        ({}, {"method": "working-set"}, "interior (working-set)"),
        (RIDGE, {}, "interior (nearest)"),
        (RIDGE | {"knowledge": "f >= 0"}, {}, "interior (nearest)"),
        (RIDGE, {"backend": "highs"}, "highs (direct)"),
    ],
)
def test_the_method_is_named_and_saved(arguments, settings, named, tmp_path):
    x = np.linspace(0, 6, 12)
    model = kblp.Problem(x, np.sin(x), kernel=kblp.Gaussian(1), **arguments).solve(**settings)
    model.save(tmp_path / "model.json")
    for report in (model.report, kblp.load(tmp_path / "model.json").report):
        assert f"{report.backend} ({report.method})" == named
        assert named in repr(report)
