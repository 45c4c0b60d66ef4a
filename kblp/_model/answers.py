"""What a spline fit can tell beyond its predictions: intervals, and each term's part."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kblp._components.spline.spline import Spline
from kblp._data.arrays import as_vector
from kblp._families.links import IDENTITY
from kblp._model.bounds import cut
from kblp._model.fit import Fit
from kblp._rules.clipping import NO_LIMITS
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_number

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
    f = fit.linked(points)[:, 0]
    with np.errstate(over="ignore"):  # far enough out, a count's interval has no upper end
        if kind == "mean":
            ends = fit.link.inverse(uncertainty.of_mean(points, f, level))
            return cut(fit, points, ends, ignored=())
        if fit.link is IDENTITY and fit.unseen_error is None:
            raise InputError("one row cannot show the noise; an interval needs a fit to more rows")
        given = uncertainty.weight if sample_weight is None else sample_weight
        given = np.full(len(points), given) if np.ndim(given) == 0 else given
        if ((weights := as_vector(given, "sample_weight", len(points))) <= 0).any():
            raise InputError("sample_weight must be positive")
        ends = uncertainty.of_observation(points, f, fit.link, level, weights)
        return cut(fit, points, ends, ignored=uncertainty.crossed)


def effects(fit: Fit, points: Array, quantile: float | None) -> "pd.DataFrame":
    """Return each term's value at the points, as `Model.effects` describes."""
    import pandas as pd

    levels = fit.quantiles or (0.5,)
    if quantile is not None and quantile not in fit.quantiles:
        raise InputError(f"quantile must be one of those fitted, {fit.quantiles}, not {quantile!r}")
    output = int(np.argmin(np.abs(np.subtract(levels, quantile or 0.5))))
    f = fit.functions[output]
    if not isinstance(f, Spline):
        raise InputError("a kernel model is no sum of effects; those of KnowledgeGAM are")
    reserved = ("intercept", "bounds", "beyond")
    names = [f"`{name}`" if name in reserved or ":" in name else name for name in fit.feature_names]
    table = {"intercept": np.full(len(points), f.intercept)}
    table |= {name: np.zeros(len(points)) for name in names}
    table |= zip((":".join(names[j] for j in s) for s in f.tables), f.terms(points).T, strict=True)
    values = f(points)
    within_bounds = values.clip(*fit.limits)
    if fit.limits != NO_LIMITS:
        table["bounds"] = within_bounds - values
    beyond = fit.linked(points)[:, output] - within_bounds
    # Quantiles may cross by the tolerance, and `linked` puts them in order. That is no effect.
    if (np.abs(beyond) > fit.tol * fit.y_scale).any():
        table["beyond"] = beyond
    return pd.DataFrame(table)
