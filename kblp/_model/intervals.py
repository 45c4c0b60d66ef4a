"""Intervals round a fit's predictions."""

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_weights
from kblp._data.exposure import as_totals
from kblp._families.family import Likelihood
from kblp._model.bounds import cut
from kblp._model.fit import Fit
from kblp._model.uncertainty import Uncertainty
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_number, or_one


def interval(
    fit: Fit,
    points: Array,
    level: float,
    kind: str,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
) -> Array:
    """Return intervals as `Model.predict_interval` describes; shape (m, 2)."""
    check_interval(level, kind)
    fit.allow_exposure(exposure)
    fit.outputs.require_single("its own curves are the interval for an observation")
    uncertainty, held_out = fit.assessment()
    if uncertainty is None or not isinstance(fit.family, Likelihood):
        raise InputError("this model has no intervals; those of KnowledgeGAM do")
    f = fit.linked(points)[:, 0]
    amounts = None if exposure is None else as_weights(exposure, len(f), "exposure")
    if kind == "observation" and held_out is None:
        raise InputError("one row cannot show the noise; an interval needs a fit to more rows")
    with np.errstate(over="ignore"):  # far enough out, a count's interval has no upper end
        if kind == "mean":
            ends = fit.family.link.inverse(uncertainty.band(points, f, level))
        else:
            weights = _new_weights(uncertainty, len(f), sample_weight, amounts)
            forecast = uncertainty.forecast(points, f, weights)
            ends = fit.family.interval(uncertainty.noise, forecast, level)
        ends = cut(fit, points, ends, ignored=() if kind == "mean" else uncertainty.crossed)
        return ends if amounts is None else as_totals(ends, amounts[:, None])


def _new_weights(
    uncertainty: Uncertainty, rows: int, sample_weight: ArrayLike | None, exposure: Array | None
) -> Array:
    """Return new rows' weights times their exposures. What is not given is as in an ordinary row.

    If the fit had no exposure, a new row's takes the place of the fit's weights.
    """
    if sample_weight is None:
        replaced = exposure is not None and uncertainty.exposure is None
        sample_weight = 1.0 if replaced else uncertainty.weight
    weights = as_weights(sample_weight, rows)
    if not weights.all():
        raise InputError("sample_weight must be positive")
    if exposure is None:
        return weights * (uncertainty.exposure or 1.0)
    return weights * or_one(exposure)  # with no exposure the total is 0, whatever the rate


def check_interval(level: float, kind: str) -> None:
    """Refuse a level or a kind that no interval has."""
    if not 0 < as_number(level, "level") < 1:
        raise InputError(f"level must lie strictly between 0 and 1, as 0.9 does, not {level}")
    if kind not in ("observation", "mean"):
        raise InputError(f'kind must be "observation" or "mean", not {kind!r}')
