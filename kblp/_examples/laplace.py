"""A differential equation as knowledge: the data are boundary values alone."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import Functions, lattice, surfaces
from kblp._examples.report import Result, page, rmse, row
from kblp._util.numerics import Array

BOX = [(0, 1), (0, 1)]
RULE = "d(f, x1, x1) + d(f, x2, x2) == 0"


def harmonic(points: Array) -> Array:
    """Return sin(π·x1)·cosh(π·(x2 − 1/2)), which solves Laplace's equation."""
    x1, x2 = points.T
    return np.asarray(np.sin(np.pi * x1) * np.cosh(np.pi * (x2 - 0.5)))


def run() -> Result:
    """Compare the fits with and without the equation."""
    grid = kblp.Grid(BOX, 11).points()
    X = grid[((grid == 0) | (grid == 1)).any(axis=1)]
    # A harmonic function has no peak inside the square, so its bumps must stand outside it too.
    centers = kblp.Grid([(-0.5, 1.5), (-0.5, 1.5)], 13).points()
    fit = partial(kblp.Problem, X, harmonic(X), kernel=kblp.Gaussian(mu=4), C=1e4, centers=centers)
    # No sum of Gaussians is exactly harmonic, so the rule has a price.
    cases = {"without knowledge": [], "with knowledge": [kblp.rule(RULE, weight=len(X))]}
    points = kblp.Grid(BOX, 101).points()
    rows = [["", "RMSE", "largest error"]]
    shown: Functions = {"the solution": harmonic}
    for name, knowledge in cases.items():
        model = fit(knowledge=knowledge).solve()
        errors = abs(model.predict(points) - harmonic(points))
        rows.append(row(name, [rmse(errors), errors.max()], ".2g"))
        shown[f"{name}: RMSE {rmse(errors):.2g}"] = model.predict
    text = page(
        f"sin(pi*x1) * cosh(pi*(x2 - 1/2)) on the unit square, from {len(X)} points on its edge. "
        "The knowledge is Laplace's equation, which counts as much as all the data:",
        [(RULE,)],
        rows,
    )
    return Result(text, partial(surfaces, shown, lattice(BOX), (X, harmonic(X))))
