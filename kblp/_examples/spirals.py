"""Two spirals, seen through a polar feature map, and followed far beyond their data."""

from functools import partial

import numpy as np

import kblp
from kblp._examples.figures import classes
from kblp._examples.report import Result, accuracies, page
from kblp._util.numerics import Array, Mask

BOX = [(-3.5, 3.5), (-3.5, 3.5)]
RULE = "x2 == 0 and (1.9 <= x1 <= 2.1 or 2.9 <= x1 <= 3.1) => f <= -1"
_TWISTS = np.linspace(4, 8, 9)  # radians per unit of radius; the true one, 2π, is not among them


def polar(points: Array) -> Array:
    """Return two waves per twist, each constant along spirals of that twist; shape (m, 18)."""
    x1, x2 = points.T[..., None]
    phase = np.hypot(x1, x2) * _TWISTS - np.arctan2(x2, x1)
    return np.hstack([np.cos(phase), np.sin(phase)])


def arms(reach: float, count: int, rng: np.random.Generator) -> tuple[Array, Mask]:
    """Return noisy points of two arms that turn once per unit of radius, and their classes."""
    radius = np.linspace(0.25, reach, count)
    second = np.arange(count) % 2 == 1
    angle = 2 * np.pi * radius + np.pi * second
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points + rng.normal(scale=0.04, size=points.shape), second


def run() -> Result:
    """Compare a Gaussian kernel, the polar map, and the polar map with knowledge."""
    rng = np.random.default_rng(0)
    data = arms(1.5, 40, rng)
    test = arms(3.25, 2000, rng)
    classifier = partial(kblp.KnowledgeClassifier, C=100, linear=False, domain=BOX)
    fitted = {
        "Gaussian kernel": classifier(gamma=2).fit(*data),
        "polar map": classifier(kernel=kblp.FeatureMap(polar)).fit(*data),
        "polar map with knowledge": classifier(RULE, kernel=kblp.FeatureMap(polar)).fit(*data),
    }
    scores, shown = accuracies(fitted, *test)
    text = page(
        "Two spirals of three turns, from 40 points within radius 1.5. The knowledge is where the "
        "first arm crosses one axis further out:",
        [(RULE,)],
        scores,
    )
    return Result(text, partial(classes, shown, BOX, data, test))
