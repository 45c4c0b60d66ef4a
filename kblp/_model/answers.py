"""What a spline fit can tell beyond its predictions: intervals, and each term's part."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kblp._function.spline import Spline
from kblp._knowledge.clipping import NO_LIMITS, bound_of
from kblp._model.fit import Fit
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_number, as_vector

if TYPE_CHECKING:
    import pandas as pd


def interval(
    fit: Fit, points: Array, level: float, kind: str, sample_weight: ArrayLike | None
) -> Array:
    """Return intervals as `Model.predict_interval` describes; shape (m, 2)."""
    if not 0 < as_number(level, "level") < 1:
        raise InputError(f"level must lie strictly between 0 and 1, as 0.9 does, not {level}")
    if kind not in ("observation", "mean"):
        raise InputError(f'kind must be "observation" or "mean", not {kind!r}')
    if len(fit.quantiles) > 1 or (fit.quantiles and kind == "observation"):
        raise InputError(
            "a fit of quantiles has no model of the noise. Its own curves are the interval for an "
            'observation, as with quantile=[0.05, 0.95]; kind="mean" gives a band round one curve'
        )
    if (uncertainty := fit.uncertainty) is None:
        raise InputError("this model has no intervals; those of KnowledgeGAM do")
    f = fit.function(points).clip(*fit.limits)
    if kind == "mean":
        ends = fit.link.inverse(uncertainty.of_mean(points, f, level))
    else:
        given = uncertainty.weight if sample_weight is None else sample_weight
        given = np.full(len(points), given) if np.ndim(given) == 0 else given
        if ((weights := as_vector(given, "sample_weight", len(points))) <= 0).any():
            raise InputError("sample_weight must be positive")
        ends = uncertainty.of_observation(points, f, fit.link, level, weights)
    low, high = _bounds(fit, points)
    return ends.clip(fit.link.inverse(low)[:, None], fit.link.inverse(high)[:, None])


def _bounds(fit: Fit, points: Array) -> tuple[Array, Array]:
    """Return the hard, constant bounds on f at each point, on the link's scale."""
    low, high = (np.full(len(points), limit) for limit in fit.limits)
    for statement, box in zip(fit.statements, fit.boxes, strict=True):
        if statement is None or not statement.hard or statement.mesh is not None:
            continue
        bounds = [(c.sense, t) for c in statement.claims if (t := bound_of(c)) is not None]
        if statement.where is not None:  # an anchor pins the mean, and says nothing of the noise
            bounds = [bound for bound in bounds if bound[0] != "=="]
        known = np.where(np.isnan(points), box[:, 0] - np.ptp(box, axis=1) - 1, points)
        for sense, target in bounds:
            inside = statement.covers(known)
            low[inside] = np.maximum(low[inside], target if sense != "<=" else -np.inf)
            high[inside] = np.minimum(high[inside], target if sense != ">=" else np.inf)
    return low, high


def effects(fit: Fit, points: Array, quantile: float | None) -> "pd.DataFrame":
    """Return each term's value at the points, as `Model.effects` describes."""
    import pandas as pd

    levels = fit.quantiles or (0.5,)
    if quantile is not None and quantile not in fit.quantiles:
        raise InputError(f"quantile must be one of those fitted, {fit.quantiles}, not {quantile!r}")
    f = fit.functions[int(np.argmin(np.abs(np.subtract(levels, quantile or 0.5))))]
    if not isinstance(f, Spline):
        raise InputError("a kernel model is no sum of effects; those of KnowledgeGAM are")
    reserved = ("intercept", "bounds")
    names = [f"`{name}`" if name in reserved or ":" in name else name for name in fit.feature_names]
    table = {"intercept": np.full(len(points), f.intercept)}
    table |= {name: np.zeros(len(points)) for name in names}
    table |= zip((":".join(names[j] for j in s) for s in f.tables), f.terms(points).T, strict=True)
    if fit.limits != NO_LIMITS:
        values = f(points)
        table["bounds"] = values.clip(*fit.limits) - values
    return pd.DataFrame(table)
