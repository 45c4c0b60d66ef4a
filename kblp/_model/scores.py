"""How far a fit is from the rows that it holds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div, xlogy

from kblp._families.links import IDENTITY, LOG, LOGIT
from kblp._model.fit import Fit
from kblp._util.numerics import EPS, Array


def errors_of(fit: Fit) -> dict[str, float]:
    """Return the weighted means that suit the kind of fit, by name."""
    assert fit.data is not None
    X, y = fit.data

    def mean(values: ArrayLike) -> float:
        return float(np.average(np.asarray(values), weights=fit.weights))

    predicted = fit.predict(X).reshape(len(X), -1)
    errors = {}
    if predicted.shape[1] == 1:
        residuals = y - predicted[:, 0]
        errors["mean absolute"] = mean(np.abs(residuals))
        errors["RMS"] = float(np.sqrt(mean(residuals**2)))
    if fit.link is not IDENTITY or fit.quantiles not in ((), (0.5,)):
        errors[loss_name(fit)] = mean(losses(fit, y, predicted))
        for level, curve in zip(fit.quantiles, predicted.T, strict=False):
            errors[f"share below {level:g}"] = mean(y <= curve)
    if fit.link is LOGIT and np.isin(y, (0, 1)).all():
        errors["misclassified"] = mean((predicted[:, 0] > 0.5) != y)
    return errors


def loss_name(fit: Fit) -> str:
    """Return the name of the error that suits a fit. "RMSE" is the root of the mean loss."""
    if fit.quantiles:
        return "pinball loss"
    return {LOGIT: "log loss", LOG: "mean deviance"}.get(fit.link, "RMSE")


def losses(fit: Fit, y: Array, predicted: Array) -> Array:
    """Return each row's loss, of shape (m,), from predictions of shape (m,) or (m, quantiles)."""
    predicted = predicted.reshape(len(y), -1)
    if fit.quantiles:
        errors = y[:, None] - predicted
        return np.asarray(((np.array(fit.quantiles) - (errors < 0)) * errors).mean(axis=1))
    mean = predicted[:, 0]
    if fit.link is LOGIT:
        mean = np.clip(mean, EPS, 1 - EPS)
        return np.asarray(-xlogy(y, mean) - xlogy(1 - y, 1 - mean))
    if fit.link is LOG:
        return np.asarray(2 * kl_div(y, mean))
    return (y - mean) ** 2
