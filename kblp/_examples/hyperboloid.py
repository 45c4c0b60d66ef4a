"""The paper's first experiment: a saddle from points on a line, and one nonlinear implication."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import lattice, surfaces
from kblp._examples.result import Result
from kblp._examples.text import page
from kblp._util.numerics import Array

BOX = [(-5, 5), (-5, 5)]
RULE = "x1*x2 <= 1 => f <= x1*x2"
STEPS = np.arange(-5.0, 6.0)
X = np.column_stack([STEPS, STEPS])
MESH = np.column_stack([STEPS, -STEPS])


def saddle(points: Array) -> Array:
    """Return x1·x2."""
    return points[:, 0] * points[:, 1]


def fits() -> dict[str, kblp.Model]:
    """Fit without knowledge, with it, and with it and a kernel that can express the saddle."""
    fit = partial(kblp.Problem, X, saddle(X))
    below = kblp.rule(RULE, mesh=MESH, nu=1e6)
    problems = {
        "without knowledge": fit(kernel=kblp.Gaussian(mu=0.361), C=145110),
        "with knowledge": fit(kernel=kblp.Gaussian(mu=2**-10), C=1e4, knowledge=below),
        "with knowledge, quadratic kernel": fit(
            kernel=kblp.Polynomial(2), C=1e3, knowledge=below, centers=np.vstack([X, MESH])
        ),
    }
    return {name: problem.solve() for name, problem in problems.items()}


def run() -> Result:
    """Compare the fits with each other and with the published ones."""
    models, points = fits(), kblp.Grid(BOX, 50).points()
    errors = {name: np.abs(m.predict(points) - saddle(points)).mean() for name, m in models.items()}
    published = ("4.8351", "0.2023", "")
    text = page(
        "The saddle x1*x2, from 11 points on the line x2 = x1. The knowledge is imposed at 11 "
        "points on the line x2 = -x1:",
        [(RULE,)],
        [
            ("", "mean absolute error", "published", "objective"),
            *(
                (name, f"{errors[name]:.3g}", figure, f"{model.objective:.9g}")
                for (name, model), figure in zip(models.items(), published, strict=True)
            ),
        ],
        "The paper shows pictures alone. The published errors are those of Mangasarian, Shavlik "
        "and Wild (2004), whose knowledge was linear. Each row has its own kernel and C.",
    )
    shown = {f"{name}: error {errors[name]:.2f}": models[name].predict for name in [*models][:2]}
    return Result(text, partial(surfaces, {"x1·x2": saddle, **shown}, lattice(BOX), (X, saddle(X))))
