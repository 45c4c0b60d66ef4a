"""How far a fit is from the rows that it holds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div, xlogy

from kblp._function.links import LOG, LOGIT
from kblp._model.fit import Fit
from kblp._util.inputs import EPS


def errors_of(fit: Fit) -> dict[str, float]:
    """Return the weighted means that suit the kind of fit, by name."""
    assert fit.data is not None
    X, y = fit.data

    def mean(values: ArrayLike) -> float:
        return float(np.average(np.asarray(values), weights=fit.weights))

    fits = [fit.mean_at(f(X)) for f in fit.functions]
    errors = {}
    if len(fits) == 1:
        errors["mean absolute"] = mean(np.abs(y - fits[0]))
        errors["RMS"] = float(np.sqrt(mean((y - fits[0]) ** 2)))
    if fit.link is LOGIT:
        p = np.clip(fits[0], EPS, 1 - EPS)
        errors["log loss"] = -mean(xlogy(y, p) + xlogy(1 - y, 1 - p))
        if np.isin(y, (0, 1)).all():
            errors["misclassified"] = mean((p > 0.5) != y)
    elif fit.link is LOG:
        errors["mean deviance"] = 2 * mean(kl_div(y, fits[0]))
    elif fit.quantiles not in ((), (0.5,)):
        pairs = list(zip(fit.quantiles, fits, strict=True))
        errors["pinball loss"] = mean(np.mean([(q - (y < f)) * (y - f) for q, f in pairs], axis=0))
        errors |= {f"share below {q:g}": mean(y <= f) for q, f in pairs}
    return errors
