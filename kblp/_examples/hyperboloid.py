"""The paper's first experiment: a saddle from points on a line, and one nonlinear implication."""

from functools import partial

import numpy as np

import kblp
from kblp._data.mesh import mesh_box
from kblp._examples.figures import Functions, lattice, surfaces
from kblp._examples.report import Result, page
from kblp._util.numerics import Array

RULE = "x1*x2 <= 1 => f <= x1*x2"
STEPS = np.arange(-5.0, 6.0)
X = np.column_stack([STEPS, STEPS])
MESH = np.column_stack([STEPS, -STEPS])
BOX = mesh_box(X)
_PUBLISHED = {"without knowledge": "4.8351", "with knowledge": "0.2023"}


def saddle(points: Array) -> Array:
    """Return x1·x2."""
    return points[:, 0] * points[:, 1]


def fits() -> dict[str, kblp.Model]:
    """Fit without knowledge, with it, and with it and a kernel that can express the saddle."""
    problem = partial(kblp.Problem, X, saddle(X))
    below = kblp.rule(RULE, mesh=MESH, nu=1e6)
    return {
        "without knowledge": problem(kernel=kblp.Gaussian(mu=0.361), C=145110).solve(),
        "with knowledge": problem(kernel=kblp.Gaussian(mu=2**-10), C=1e4, knowledge=below).solve(),
        "with knowledge, quadratic kernel": problem(
            kernel=kblp.Polynomial(2), C=1e3, knowledge=below, centers=np.vstack([X, MESH])
        ).solve(),
    }


def run() -> Result:
    """Compare the fits with each other and with the published ones."""
    points = kblp.Grid(BOX, 50).points()
    rows = [("", "mean absolute error", "published", "objective")]
    shown: Functions = {"x1·x2": saddle}
    for name, model in fits().items():
        error = np.abs(model.predict(points) - saddle(points)).mean()
        rows.append((name, f"{error:.3g}", _PUBLISHED.get(name, ""), f"{model.objective:.9g}"))
        if name in _PUBLISHED:
            shown[f"{name}: error {error:.2f}"] = model.predict
    text = page(
        "The saddle x1*x2, from 11 points on the line x2 = x1. The knowledge is imposed at 11 "
        "points on the line x2 = -x1:",
        [(RULE,)],
        rows,
        "The paper shows pictures alone. The published errors are those of Mangasarian, Shavlik "
        "and Wild (2004), whose knowledge was linear. Each row has its own kernel and C.",
    )
    return Result(text, partial(surfaces, shown, lattice(BOX), (X, saddle(X))))
