"""A 4 × 4 checkerboard from one point per square, and knowledge of how squares alternate."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import classes
from kblp._examples.report import Result, accuracies, page
from kblp._util.numerics import Array, Mask

BOX = [(0, 4), (0, 4)]
CORNER = "0.1 <= x1 <= 0.9 and 0.1 <= x2 <= 0.9 => f >= 1"
STEPS = ("x1 <= 3 => f(x1=x1+1) == -f", "x2 <= 3 => f(x2=x2+1) == -f")


def dark(points: Array) -> Mask:
    """Tell which points are on a dark square."""
    return np.asarray(np.floor(points).sum(axis=1) % 2 == 0)


def run() -> Result:
    """Compare the classifiers with and without knowledge."""
    rng = np.random.default_rng(0)
    X = kblp.Grid([(0, 3), (0, 3)], 4).points() + rng.uniform(size=(16, 2))
    # Sums of Gaussians repeat only nearly, so the relations have a price.
    steps = [kblp.rule(text, mesh=kblp.Grid(BOX, 21), weight=len(X)) for text in STEPS]
    y = dark(X)
    classifier = partial(
        kblp.KnowledgeClassifier,
        gamma=4,
        C=100,
        linear=False,
        domain=BOX,
        centers=kblp.Grid(BOX, 13).points(),
    )
    fitted = {
        "without knowledge": classifier().fit(X, y),
        "with knowledge": classifier([CORNER, *steps]).fit(X, y),
    }
    test = rng.uniform(0, 4, size=(10_000, 2))
    scores, shown = accuracies(fitted, test, dark(test))
    text = page(
        "A 4 x 4 checkerboard, from one random point in each square. The knowledge is that the "
        "first square is dark, and that a step of one square changes the colour:",
        [(rule,) for rule in (CORNER, *STEPS)],
        scores,
    )
    return Result(text, partial(classes, {"the checkerboard": dark, **shown}, BOX, (X, y)))
