"""A differential equation as knowledge: the data are boundary values alone."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import lattice, surfaces
from kblp._examples.result import Result
from kblp._examples.scores import rmse
from kblp._examples.text import page
from kblp._util.numerics import Array

BOX = [(0, 1), (0, 1)]
RULE = "d(f, x1, x1) + d(f, x2, x2) == 0"


def harmonic(points: Array) -> Array:
    """Return sin(π·x1)·cosh(π·(x2 − 1/2)), which solves Laplace's equation."""
    return np.sin(np.pi * points[:, 0]) * np.cosh(np.pi * (points[:, 1] - 0.5))


def run() -> Result:
    """Compare the fits with and without the equation."""
    grid = kblp.Grid(BOX, 11).points()
    X = grid[((grid == 0) | (grid == 1)).any(axis=1)]
    # A harmonic function has no peak inside the square, so its bumps must stand outside it too.
    centers = kblp.Grid([(-0.5, 1.5), (-0.5, 1.5)], 13).points()
    fit = partial(kblp.Problem, X, harmonic(X), kernel=kblp.Gaussian(mu=4), C=1e4, centers=centers)
    # No sum of Gaussians is exactly harmonic, so the rule has a price.
    models = {
        "without knowledge": fit().solve(),
        "with knowledge": fit(knowledge=kblp.rule(RULE, weight=len(X))).solve(),
    }
    points = kblp.Grid(BOX, 101).points()
    errors = {name: model.predict(points) - harmonic(points) for name, model in models.items()}
    text = page(
        f"sin(pi*x1) * cosh(pi*(x2 - 1/2)) on the unit square, from {len(X)} points on its edge. "
        "The knowledge is Laplace's equation, which counts as much as all the data:",
        [(RULE,)],
        [
            ("", "RMSE", "largest error"),
            *((name, f"{rmse(e):.2g}", f"{np.abs(e).max():.2g}") for name, e in errors.items()),
        ],
    )
    fits = {f"{name}: RMSE {rmse(errors[name]):.2g}": m.predict for name, m in models.items()}
    return Result(
        text, partial(surfaces, {"the solution": harmonic, **fits}, lattice(BOX), (X, harmonic(X)))
    )
