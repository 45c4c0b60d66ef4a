"""Tables with a known truth, each hard in its own way. KnowledgeGAM's defaults were set on these.

A recipe takes a random generator and a number of rows. It returns the features, shape (d, rows),
the target with its noise, and the true direction of each feature that is given a rule.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from benchmarks.accuracy.data import DataSet, Split

TEST_ROWS = 3000
Drawn = tuple[Any, Any, dict[int, int]]


def correlated(rng: Any, features: int, rows: int, share: float) -> Any:
    """Return standard normal features, any two of which have the correlation `share`."""
    common, own = rng.normal(size=rows), rng.normal(size=(features, rows))
    return np.sqrt(share) * common + np.sqrt(1 - share) * own


def friedman1(rng: Any, n: int) -> Drawn:
    x = rng.random((10, n))
    f = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return x, f + rng.normal(size=n), {3: 1, 4: 1}


def circuit(rng: Any, n: int) -> tuple[Any, Any]:
    x = rng.uniform([0, 40 * np.pi, 0, 1], [100, 560 * np.pi, 1, 11], (n, 4)).T
    return x, x[1] * x[2] - 1 / (x[1] * x[3])


def friedman2(rng: Any, n: int) -> Drawn:
    x, reactance = circuit(rng, n)
    return x, np.hypot(x[0], reactance) + 125 * rng.normal(size=n), {0: 1, 1: 1, 2: 1}


def friedman3(rng: Any, n: int) -> Drawn:
    x, reactance = circuit(rng, n)
    return x, np.arctan2(reactance, x[0]) + 0.1 * rng.normal(size=n), {1: 1, 2: 1}


def kinks(rng: Any, n: int) -> Drawn:
    x = rng.random((6, n))
    f = 4 * np.maximum(x[0] - 0.6, 0) + 2 * np.abs(x[1] - 0.3) + 3 * np.minimum(x[2], 0.25)
    f += 4 * np.maximum(x[0] - 0.6, 0) * x[3] + np.maximum(x[3], x[4])
    return x, f + 0.15 * rng.normal(size=n), {0: 1, 2: 1}


def thresholds(rng: Any, n: int) -> Drawn:
    x = rng.random((6, n))
    f = (x[0] > 0.37) + 1.5 * (x[1] > 0.7) * (x[2] > 0.45) + 0.5 * np.floor(3 * x[3])
    f += (x[0] > 0.37) * x[4]
    return x, f + 0.3 * rng.normal(size=n), {0: 1, 1: 1}


def tree(rng: Any, n: int) -> Drawn:
    x = ndtr(correlated(rng, 7, n, 0.3))
    left = np.where(x[1] > 0.3, np.where(x[2] > 0.6, 2, 1), 0)
    right = np.where(x[3] > 0.55, np.where(x[4] > 0.4, 5, 3.5), np.where(x[1] > 0.8, 3, 2))
    return x, np.where(x[0] > 0.5, right, left) + 0.5 * rng.normal(size=n), {0: 1}


def products(rng: Any, n: int) -> Drawn:
    x = rng.random((8, n))
    f = 8 * x[0] * x[1] * x[2] + 2 * np.sin(5 * x[3]) * (2 * x[4] - 1) * (2 * x[5] - 1)
    return x, f + 0.2 * rng.normal(size=n), {0: 1, 1: 1}


def skewed(rng: Any, n: int) -> Drawn:
    x = np.exp(correlated(rng, 6, n, 0.4) * np.c_[[2, 1, 0.7, 1.5, 1, 1]])
    f = 0.5 * np.log(x[0]) + 3 * x[1] / (1 + x[1]) + 0.4 * x[2] - np.sqrt(x[3]) / (1 + x[1])
    return x, f + 0.4 * rng.normal(size=n), {0: 1, 1: 1, 3: -1}


def design(rng: Any, n: int) -> Drawn:
    """A designed experiment: few values of each feature, and little noise."""
    x = np.array([rng.integers(0, count, n) for count in (2, 4, 6, 12, 4, 3)], float)
    bumps = np.array([0, 3, 1, 4, 6, 5, 9, 7, 8, 13, 10, 12])[x[3].astype(int)]
    f = (1 + x[0]) * (6 + 0.5 * bumps + 2 * np.sqrt(x[1])) + 0.3 * (x[1] > 0) * np.cos(2 * x[2])
    return x, f + 0.3 * rng.normal(size=n), {0: 1, 1: 1}


def mixtures(rng: Any, n: int) -> Drawn:
    """Recipes, each tested at several ages; many lack an ingredient."""
    recipes = rng.random((6, 300))
    recipes[2:5] *= rng.random((3, 300)) < 0.55
    which, age = rng.integers(0, 300, n), rng.choice([1, 3, 7, 14, 28, 28, 28, 56, 90, 365], n)
    x = np.vstack([recipes[:, which], age])
    ratio = (1 + 0.6 * x[1] - 0.2 * np.sqrt(x[4])) / (1 + 2 * x[0] + x[2] + 0.5 * x[3])
    f = 130 * np.exp(-2 * ratio) * age / (age + 4 + 8 * x[2] + 6 * x[3])
    f *= 1 + 0.07 * rng.normal(size=300)[which]
    return x, f + 2 * rng.normal(size=n), {0: 1, 1: -1, 6: 1}


def spectra(rng: Any, n: int) -> Drawn:
    """A peak whose place depends on three other features."""
    hertz = 200 * 1.26 ** rng.integers(0, 20, n)
    angle, chord, speed = rng.integers(0, 20, n), 2.0 ** rng.integers(0, 5, n), rng.choice(4, n)
    layer = chord**0.8 * np.exp(0.13 * angle) * (1 - 0.04 * speed)
    place = np.log10(hertz * layer / (3 + speed) / 3000)
    f = -22 * np.hypot(place, 0.3) + 2 * speed + 3 * np.sin(3 * place) * (angle > 12)
    return np.array([hertz, angle, chord, speed, layer]), f + rng.normal(size=n), {}


def plant(rng: Any, n: int) -> Drawn:
    """Strong trends in correlated features, and a small effect of each setting of one dial."""
    x = correlated(rng, 4, n, 0.6)
    dial = np.clip(np.round(20 * x[1]), -50, 50)
    x[1] = dial
    f = -14 * np.tanh(0.8 * x[0]) - 0.2 * dial + np.sin(2 * x[2]) - x[3] * expit(2 * x[0])
    f += 2 * rng.normal(size=101)[dial.astype(int)]
    return x, f + 2.3 * rng.standard_t(5, n), {0: -1}


def places(rng: Any, n: int) -> Drawn:
    """Prices with a cap, which peak round a dozen towns on a map."""
    towns, sizes = rng.random((2, 12)), rng.uniform(0.03, 0.12, 12)
    where = towns[:, rng.integers(0, 12, n)] + 0.08 * rng.normal(size=(2, n))
    near = np.exp(-np.hypot(*(where[:, :, None] - towns[:, None])) / sizes).sum(axis=1)
    x = np.vstack([np.exp(0.5 * correlated(rng, 5, n, 0.3)), where])
    f = (0.5 + 1.5 * near) * x[0] ** 0.7 * x[1] ** -0.3 + 0.2 * np.log(x[2])
    return x, np.minimum(f * np.exp(0.2 * rng.normal(size=n)), 4), {0: 1}


def arm(rng: Any, n: int) -> Drawn:
    """How far the tip of a jointed arm is from a point: every feature interacts with every one."""
    x = rng.uniform(-1.3, 1.3, (8, n))
    tip = np.exp(1j * np.cumsum(x, axis=0)).sum(axis=0)
    return x, np.abs(tip - (2 + 2j)) + 0.3 * rng.normal(size=n), {}


def ratings(rng: Any, n: int) -> Drawn:
    """Whole-number scores, weakly tied to many correlated features."""
    z = correlated(rng, 11, n, 0.3)
    f = 0.4 * np.tanh(z[0]) - 0.25 * z[1] + 0.3 * np.minimum(z[2], 0.5) + 0.1 * z[0] * z[3]
    f += 0.05 * z[4:9].sum(axis=0)
    return np.exp(0.4 * z), np.round(f + 0.6 * rng.normal(size=n)), {1: -1, 2: 1}


def shells(rng: Any, n: int) -> Drawn:
    """Nearly collinear sizes, whose ratios matter, and noise that grows with the mean."""
    z = correlated(rng, 7, n, 0.95)
    f = 8 * np.exp(0.25 * z[0] + 0.5 * (z[4] - z[5]) + 0.2 * np.tanh(z[6] - z[3]))
    x = (4 + np.clip(z, -3.9, None)) ** np.c_[[1, 1, 1, 3, 3, 3, 3]]
    return x, f * rng.gamma(25, 1 / 25, n), {4: 1}


def unequal(rng: Any, n: int) -> Drawn:
    x = rng.random((5, n))
    f = np.exp(3 * x[0]) * (1 + 0.3 * x[1]) + 2 * np.sin(6 * x[2])
    return x, f + 0.2 * np.exp(3 * x[0]) * rng.normal(size=n), {0: 1, 1: 1}


def useless(rng: Any, n: int) -> Drawn:
    x = correlated(rng, 25, n, 0.2)
    f = 2 * np.tanh(x[0]) + x[1] + 0.5 * x[2] ** 2 + x[3] * (x[4] > 0)
    return x, f + rng.normal(size=n), {0: 1, 1: 1}


def linear(rng: Any, n: int) -> Drawn:
    x = correlated(rng, 8, n, 0.5)
    return x, 0.7 ** np.arange(8) @ x + rng.normal(size=n), {0: 1, 1: 1, 2: 1}


def saturating(rng: Any, n: int) -> Drawn:
    """Flat near 0 and near 1, so that many rules bind over much of the box."""
    x = ndtr(correlated(rng, 8, n, 0.4))
    f = expit(8 * (x[0] * x[1] + x[2] * x[3] + 0.5 * x[4] * x[5]) - 5 + np.sin(6 * x[6]))
    return x, f + 0.05 * rng.normal(size=n), dict.fromkeys(range(6), 1)


def classes(rng: Any, n: int) -> Drawn:
    x = correlated(rng, 8, n, 0.2)
    odds = 2 * np.tanh(x[0]) + np.maximum(x[1], 0) + x[2] * x[3] - (x[4] > 0.5) - 1
    return x, (rng.random(n) < expit(odds)).astype(int), {0: 1, 1: 1}


SIZES: dict[Callable[[Any, int], Drawn], tuple[int, ...]] = {
    friedman1: (100, 1000),
    friedman2: (60,),
    friedman3: (200,),
    kinks: (100, 2000),
    thresholds: (300, 3000),
    tree: (1000,),
    products: (1000,),
    skewed: (60, 1000),
    design: (600,),
    mixtures: (100, 900),
    spectra: (1300,),
    plant: (8000,),
    places: (8000,),
    arm: (6000,),
    ratings: (1400,),
    shells: (60, 3000),
    unequal: (60, 500),
    useless: (200, 2000),
    linear: (60,),
    saturating: (1500,),
    classes: (200, 3000),
}


def draws(recipe: Callable[[Any, int], Drawn], rows: int, folder: Path) -> Iterator[Split]:
    """Draw small tables more often, since their errors vary more."""
    for seed in range(5 if rows <= 300 else 3):
        x, y, slopes = recipe(np.random.default_rng(seed), rows + TEST_ROWS)
        X = pd.DataFrame({f"x{j + 1}": column for j, column in enumerate(x)})
        data = DataSet(X, pd.Series(y), {f"x{j + 1}": sign for j, sign in slopes.items()})
        metric = "log loss" if recipe is classes else "RMSE"
        yield Split(data, *np.split(np.arange(len(y)), [rows]), metric)


CASES = {
    f"{recipe.__name__}-{rows}": partial(draws, recipe, rows)
    for recipe, sizes in SIZES.items()
    for rows in sizes
}
