"""A kernel and splines in one function, which everything else takes as it takes either alone."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kblp
from kblp._components.basis import Basis
from kblp._components.kernel.kernels import KernelBasis
from kblp._components.spline.axis import Axis
from kblp._components.spline.basis import Products, SplineBasis
from kblp._data.reader import read_rows
from kblp._families.family import Family
from kblp._families.losses import Squared
from kblp._fitting.fitter import Fitter
from kblp._program.data import Observed
from kblp._rules.binding import bind
from kblp._solve.settings import Settings
from tests.model.test_exports import WAYS

RULES = ["d(f, x1) <= 3.9", "x2 >= 0.5 => f <= 1.5"]
SCAN = kblp.Grid([(0, 1)] * 2, 150).points()


def truth(X):
    """A kink, which needs the splines, and a bump in two features, which needs the kernel."""
    return 4 * np.maximum(X[:, 0] - 0.5, 0) + 0.3 * np.exp(-8 * ((X - [1, 0]) ** 2).sum(axis=1))


def fitted(knowledge):
    X = kblp.Grid([(0, 1)] * 2, 15).points()
    rows = read_rows(X, truth(X), None)
    kernels = KernelBasis(kblp.Gaussian(8), X[::14], *rows.standardization())
    axes = [Axis(np.array([0, 0.49, 0.51, 1]), 2, False, np.full(5, 0.2))] * 2
    curve = Products((0,), np.arange(5)[:, None], np.ones(5))
    basis = Basis([kernels, SplineBasis(axes, [np.eye(5)] * 2, [curve])], kernels.spread)
    data = Observed(rows, Squared(), 1e3)
    fitter = Fitter(basis, data, rows, *bind(rows, knowledge, None), Family())
    return kblp.Model(fitter.fit(Settings()).fit)


@pytest.fixture(scope="module")
def model():
    return fitted(RULES)


def test_each_component_takes_its_own_part():
    model = fitted([])
    effects = model.effects(SCAN)
    assert np.abs(model.predict(SCAN) - truth(SCAN)).max() < 0.03
    assert_allclose(effects.sum(axis=1), model.predict(SCAN), atol=1e-12)
    assert np.ptp(effects["x1"]) == pytest.approx(2, abs=0.1)
    assert np.ptp(effects["kernel"]) == pytest.approx(0.3, abs=0.1)


def test_rules_on_the_sum_are_proved(model):
    assert model.report.status == "optimal"
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2
    assert model.derivative(SCAN, "x1").max() == pytest.approx(3.9, abs=1e-4)
    assert model.predict(SCAN[SCAN[:, 1] >= 0.5]).max() == pytest.approx(1.5, abs=1e-4)


def test_a_rule_that_only_the_sum_breaks_is_refuted():
    soft = kblp.rule("f <= 2.2", nu=1e-9)  # the splines reach 2, and the kernel 0.3
    (verdict,) = fitted([soft]).verify()
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(0.1, abs=0.02)


def test_the_summary_names_both(model):
    assert "centres of a Gaussian kernel and 1 curve" in str(model)


@pytest.mark.parametrize("kind", [None, "slices", "effects", "residuals"])
def test_it_is_drawn(model, kind):
    plt.switch_backend("agg")
    assert all(axes.lines or axes.collections for axes in np.ravel(model.plot(kind=kind)))
    plt.close("all")


def test_the_picture_of_effects_names_what_it_leaves_out(model):
    plt.switch_backend("agg")
    (legend,) = model.plot(kind="effects")[0].figure.legends
    assert legend.get_title().get_text() == "not shown: 17 centres of a Gaussian kernel"
    plt.close("all")


def test_it_is_saved(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kblp.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(SCAN), model.predict(SCAN))
    assert [verdict.status for verdict in loaded.verify()] == ["proved"] * 2


@pytest.mark.parametrize(("write", "run"), WAYS, ids=["c", "onnx"])
def test_it_is_exported(model, write, run, tmp_path):
    points = 1.4 * SCAN[::50] - 0.2
    write(model, tmp_path / "model")
    inside = (points[:, 1] < 0.5) | (np.abs(points - 0.5) < 0.5).all(axis=1)  # exports test no row
    assert_allclose(run(tmp_path / "model", points[inside]), model.predict(points[inside]), 0, 1e-9)
