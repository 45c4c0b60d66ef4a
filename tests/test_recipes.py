"""A new component and a new loss need only what docs/architecture.md says."""

from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure

import kblp
from kblp._components.basis import Basis
from kblp._components.component import Component, Part
from kblp._components.kernel.kernels import KernelBasis
from kblp._components.registry import KINDS
from kblp._data.reader import read_rows
from kblp._families.cost import Cost
from kblp._families.family import Family
from kblp._families.losses import Absolute
from kblp._fitting.fitter import Fitter
from kblp._program.data import Observed
from kblp._rules.binding import bind
from kblp._solve.settings import Settings

X = np.random.default_rng(0).uniform(0, 4, (200, 1))


def tooth(x):
    return x - np.floor(x)


class SawtoothPart(Part):
    kind = "sawtooth basis"
    size = 1

    def columns(self, points, axes=(), over=()):
        if over:
            raise kblp.InputError("a sawtooth takes no rule on an integral")
        slopes = np.full((len(points), 1), float(axes == (0,)))
        return slopes if axes else tooth(points[:, :1])

    def component(self, w):
        return Sawtooth(float(w[0]))


@dataclass(frozen=True)
class Sawtooth(Component):
    height: float
    kind = "sawtooth"
    features = frozenset([0])
    size = 1
    summary = "a sawtooth"

    def __call__(self, points, axes=(), over=()):
        return self.height * SawtoothPart().columns(points, axes, over)[:, 0]

    def formula(self, x):
        return self.height * tooth(x[0])


class Lopsided:
    """Huber's loss, with a different limit on each side."""

    def _cost(self, y, prices):
        return Cost(lo=-0.1 * prices, hi=0.5 * prices, q=1 / prices)


def verdicts_after_every_use(model, folder):
    assert model.report.status == "optimal"
    assert "status" in str(model)
    model.plot(Figure().add_subplot())
    model.to_c(folder / "model.c")
    model.save(folder / "model.json")
    loaded = kblp.load(folder / "model.json")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    return [verdict.status for verdict in loaded.verify()]


def test_a_sawtooth_is_fitted_beside_a_kernel(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "sawtooth", f"{__name__}:Sawtooth")
    rows = read_rows(X, np.sin(X[:, 0]) + 0.5 * tooth(X[:, 0]), None)
    kernels = KernelBasis(kblp.Gaussian(0.5), X[:20], *rows.standardization())
    basis = Basis([kernels, SawtoothPart()], kernels.spread)
    statements, domain = bind(rows, "x1 >= 3.2 => f >= -0.25", None)
    fitter = Fitter(basis, Observed(rows, Absolute(), 10.0), rows, statements, domain, Family())
    fit = fitter.fit(Settings()).fit
    assert verdicts_after_every_use(kblp.Model(fit), tmp_path) == ["sampled"]
    assert fit.function.components[1].height == pytest.approx(0.5, abs=0.05)


def test_a_lopsided_loss(tmp_path):
    settings = {"kernel": kblp.Gaussian(1), "C": 10, "loss": Lopsided(), "knowledge": "f <= 1.5"}
    model = kblp.Problem([0, 1, 2], [0, 2, 1], **settings).solve()
    assert verdicts_after_every_use(model, tmp_path) == ["proved"]
