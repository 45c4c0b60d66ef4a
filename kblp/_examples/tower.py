"""The paper's second experiment: misleading data, and knowledge that cannot be met exactly."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import Functions, surfaces
from kblp._examples.report import Result, page, rmse
from kblp._util.numerics import Array

BOX = [(-4, 4), (-4, 4)]
# No mesh point lies on the edge between two storeys, where these would contradict each other.
RULES = (
    "x1^2 + x2^2 <= 1 => f == 4",
    "1 <= x1^2 + x2^2 <= 4 => f == 3",
    "4 <= x1^2 + x2^2 <= 9 => f == 2",
    "9 <= x1^2 + x2^2 <= 16 => f == 1",
    "16 <= x1^2 + x2^2 => f == 0",
)


def tower(points: Array) -> Array:
    """Return 4, 3, 2 and 1 up to distance 1, 2, 3 and 4 from the origin, and 0 beyond."""
    return np.asarray(np.clip(5 - np.ceil(np.linalg.norm(points, axis=1)), 0, 4))


def fit(nu: float | None) -> kblp.Model:
    """Fit the cut-off data, with the knowledge at the price `nu`, or without it."""
    X = kblp.Grid(BOX, 20).points()
    knowledge = [kblp.rule(text, mesh=kblp.Grid(BOX, 50), nu=nu) for text in RULES] if nu else []
    y = np.minimum(tower(X), 2)
    return kblp.Problem(X, y, kernel=kblp.Gaussian(mu=4), C=10, knowledge=knowledge).solve()


def run() -> Result:
    """Compare the fits with and without knowledge."""
    points = kblp.Grid(BOX, 101).points()
    rows = [("", "RMSE", "height at the centre", "status")]
    shown: Functions = {"the tower": tower}
    for name, nu in (("without knowledge", None), ("with knowledge", 1e20)):
        model = fit(nu)
        error = rmse(model.predict(points) - tower(points))
        rows.append((name, f"{error:.3f}", f"{model([0, 0]):.2f}", model.report.status))
        shown[f"{name}: RMSE {error:.2f}"] = model.predict
    text = page(
        "A tower of height 4, from 400 points that cut it off at 2 (mu = 4, C = 10). The "
        "knowledge is imposed at 2,500 points, at the paper's nu = 1e20:",
        [(rule,) for rule in RULES],
        rows,
        "Smooth bumps cannot make steps, so the knowledge is missed by a total of "
        f"{sum(s.violation for s in model.report.statements):.2f} over the mesh. The paper shows "
        "this experiment in pictures alone, and does not give its mu.",
    )
    return Result(text, partial(surfaces, shown, _rings()))


def _rings() -> Array:
    """Return a polar grid (m, n, 2) cut to the box. A square one would make the walls ragged."""
    angle = np.linspace(0, 2 * np.pi, 145)
    directions = np.column_stack([np.cos(angle), np.sin(angle)])
    walls = np.add.outer([1, 2, 3, 4], [-1e-3, 1e-3])
    radii = np.union1d(np.r_[0, 0.05:5.7:0.1, 5.7], walls)
    to_edge = 4.001 / np.abs(directions).max(axis=1)
    return np.asarray(np.minimum.outer(radii, to_edge)[..., None] * directions)
