"""How well a fit does on some rows, beside a constant, and from its low predictions to its high."""

from dataclasses import dataclass

import numpy as np

from kblp._data.rows import Rows
from kblp._families.family import Family
from kblp._model.fit import Fit
from kblp._util.numerics import Array, Indices

_TENTHS = 10


@dataclass(frozen=True)
class Tenth:
    """Some rows with neighbouring predictions: what their y came to, and what was predicted."""

    rows: int
    weight: float
    actual: float
    expected: float


def scores_of_constant(fit: Fit) -> dict[str, float]:
    """Return the measures of the best constant for the fit's rows."""
    rows = fit.rows
    assert rows is not None
    constant = fit.family.best_constants(rows.y, rows.weights)
    return fit.family.scores(rows, np.tile(constant, (len(rows), 1)))


def areas_under_curve(fit: Fit) -> tuple[float, float] | None:
    """Return the fit's AUC and a constant's, if the rows are of two classes."""
    rows = fit.rows
    assert rows is not None
    family = fit.family
    takes_classes = fit.classes or family.link.high == 1
    if not (takes_classes and np.array_equal(np.unique(rows.y), family.class_values)):
        return None
    from sklearn.metrics import roc_auc_score  # slow to import

    ranked = fit.linked(rows.X)[:, 0]  # near 1, probabilities are rounded into ties
    return float(roc_auc_score(rows.y, ranked, sample_weight=rows.weights)), 0.5


def tenths(fit: Fit) -> list[Tenth]:
    """Group the rows by their predictions, each group with about a tenth of the weight."""
    rows = fit.rows
    assert rows is not None
    predicted = fit.predict(rows.X)[:, fit.family.main_output]
    group = equal_shares(predicted, rows.weights, _TENTHS)
    members = (group == k for k in range(group.max() + 1))
    return [_tenth(rows[own], predicted[own], fit.family) for own in members]


def equal_shares(x: Array, weights: Array, count: int) -> Indices:
    """Number the rows' groups from 0, in the order of x. Equal values stay in one group."""
    _, value = np.unique(x, return_inverse=True)
    shares = np.bincount(value, weights) / weights.sum()
    groups = np.floor(count * (shares.cumsum() - shares / 2)).clip(max=count - 1)
    return np.asarray(np.unique(groups, return_inverse=True)[1][value])


def _tenth(rows: Rows, predicted: Array, family: Family) -> Tenth:
    """For a mean, the actual value is the mean of y. For a quantile, it allows for f's spread."""
    expected = rows.mean(predicted)
    from_one_place = rows.y - (predicted - expected) if family.quantiles else rows.y
    actual = family.best_constants(from_one_place, rows.weights)[family.main_output]
    return Tenth(len(rows), float(rows.weights.sum()), float(actual), expected)
