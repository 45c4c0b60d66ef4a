"""Make kblp's inner objects by hand, with no fit."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import kblp
from kblp._components.basis import Basis
from kblp._components.cells.cells import Cells, Cut
from kblp._components.cells.effects import CellEffects, CellTerm
from kblp._components.function import Function
from kblp._components.kernel.kernels import KernelBasis
from kblp._components.plane import PlaneBasis
from kblp._components.spline.spline import Spline
from kblp._data.columns import default_names
from kblp._data.features import plain_features
from kblp._data.reader import features_of, survey
from kblp._enforce.bounds import Bounder
from kblp._prediction.prediction import Prediction
from kblp._rules.regions.region import Region


def bound(knowledge, names):
    """Return a rule, its text or a Knowledge as a statement about numeric features."""
    item = kblp.rule(knowledge) if isinstance(knowledge, str) else knowledge
    return item._bind(plain_features(names), "mine")


def features_in(X):
    return features_of(survey(X, None))


def kernel_basis(kernel, centers, linear, mean, spread, standardize=False):
    kernels = KernelBasis(kernel, np.array(centers, dtype=float), mean, spread, standardize)
    plane = PlaneBasis(kernels.shift, kernels.scale) if linear else None
    return Basis([kernels], spread, plane, standardize)


def spline_function(axes, intercept, tables):
    plane = PlaneBasis().component(np.array([intercept]))
    return Function([Spline.of(axes, tables), plane], np.array([axis.spread for axis in axes]))


def program_of(problem):
    """Return a Problem's whole program, with its meshes refined."""
    return problem._fitter.program(problem._imposed())


def claim_in_cube(knowledge, d, box=(-1.0, 1.0)):
    names = default_names(d)
    statement = bound(knowledge, names)
    return statement.claims[0], Region(statement, np.tile(box, (d, 1)), names)


def assert_bounds_hold(f, text, d, closely=1e-6, box=(-1.0, 1.0)):
    """Check that no point of a random box has a violation above the box's bound."""
    claim, region = claim_in_cube(text, d, box)
    prediction = f if isinstance(f, Prediction) else Prediction(f)
    piece, rng = region.pieces[0], np.random.default_rng(1)
    bounder = Bounder(prediction, claim, piece)
    axes, middle = bounder.free, region.sample(150)
    radius = 10 ** rng.uniform(-6, 0.3, (len(middle), 1)) * rng.uniform(0.2, 1, middle.shape)
    low, high = (np.clip(middle + s * radius, *piece.box.T)[:, axes] for s in (-1, 1))
    upper, suspects, _ = bounder(low, high)
    shares = np.vstack([rng.random((20, len(axes))), rng.integers(2, size=(16, len(axes)))])
    worst = np.full(len(middle), -np.inf)
    for inner in [suspects[:, axes], middle[:, axes], *(low + (high - low) * s for s in shares)]:
        points = middle.copy()
        points[:, axes] = np.clip(inner, low, high)
        points = piece.on_equalities(points)
        inside = region.contains(points)
        worst[inside] = np.maximum(worst[inside], claim.violation(f, points[inside]))
    assert (worst <= upper).all()
    small = radius.max(axis=1) < 1e-4  # a bound of infinity would pass the check above
    assert np.median((upper - worst)[small]) < closely


def reloaded(model, folder):
    model.save(folder / "model.json")
    return kblp.load(folder / "model.json")


def model_with_cells(effects):
    """Return the line f = a on (0, 1), plus effects below 0.3, from there to 0.6, and above."""
    a = pd.DataFrame({"a": np.linspace(0, 1, 50)})
    fit = kblp.KnowledgeGAM().fit(a, a.a).model_._fit
    cells = Cells((Cut(0, np.array([0.3, 0.6])),), np.arange(3.0))
    spline, plane = fit.function.components
    components = spline, CellEffects([CellTerm(cells, np.array(effects), 1.0)]), plane
    return kblp.Model(replace(fit, function=Function(components, fit.function.spread)))


@cache
def model_with_kernel():
    """Return a GAM of a and b that has chosen a kernel."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((150, 2)), columns=["a", "b"])
    y = np.exp(-20 * ((X.a - X.b) ** 2 + (X.a - 0.5) ** 2)) + 0.003 * rng.normal(size=150)
    model = kblp.KnowledgeGAM().fit(X, y).model_
    assert "kernel" in repr(model)
    return model
