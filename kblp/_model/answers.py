"""What a fit can tell beyond its predictions: intervals, and each term's part."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_weights
from kblp._families.family import Likelihood
from kblp._model.bounds import cut
from kblp._model.fit import Fit
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_number

if TYPE_CHECKING:
    import pandas as pd


def interval(
    fit: Fit, points: Array, level: float, kind: str, sample_weight: ArrayLike | None
) -> Array:
    """Return intervals as `Model.predict_interval` describes; shape (m, 2)."""
    check_interval(level, kind)
    fit.outputs.require_single("its own curves are the interval for an observation")
    uncertainty, held_out = fit.assessment()
    if uncertainty is None or not isinstance(fit.family, Likelihood):
        raise InputError("this model has no intervals; those of KnowledgeGAM do")
    f = fit.linked(points)[:, 0]
    with np.errstate(over="ignore"):  # far enough out, a count's interval has no upper end
        if kind == "mean":
            ends = fit.family.link.inverse(uncertainty.band(points, f, level))
            return cut(fit, points, ends, ignored=())
        if held_out is None:
            raise InputError("one row cannot show the noise; an interval needs a fit to more rows")
        weights = as_weights(uncertainty.weight if sample_weight is None else sample_weight, len(f))
        if not weights.all():
            raise InputError("sample_weight must be positive")
        ends = fit.family.interval(
            uncertainty.noise, uncertainty.forecast(points, f, weights), level
        )
        return cut(fit, points, ends, ignored=uncertainty.crossed)


def check_interval(level: float, kind: str) -> None:
    """Refuse a level or a kind that no interval has."""
    if not 0 < as_number(level, "level") < 1:
        raise InputError(f"level must lie strictly between 0 and 1, as 0.9 does, not {level}")
    if kind not in ("observation", "mean"):
        raise InputError(f'kind must be "observation" or "mean", not {kind!r}')


def effects(fit: Fit, points: Array, quantile: float | None) -> "pd.DataFrame":
    """Return each term's value at the points, as `Model.effects` describes."""
    import pandas as pd

    levels = fit.family.quantiles
    if quantile is not None and quantile not in levels:
        raise InputError(f"quantile must be one of those fitted, {levels}, not {quantile!r}")
    output = fit.family.main_output if quantile is None else levels.index(quantile)
    f = fit.functions[output]
    reserved = "intercept", "bounds", "beyond", *(each.title for each in f.unsplit)
    names = [f"`{name}`" if name in reserved or ":" in name else name for name in fit.feature_names]
    table = {"intercept": np.full(len(points), f.intercept)}
    table |= {name: np.zeros(len(points)) for name in names}
    table |= {":".join(names[j] for j in scope): term(points) for scope, term in f.terms.items()}
    table |= {each.title: each(points) for each in f.unsplit}
    values = f(points)
    within_bounds = fit.cutoff(values, points)
    if fit.cutoff:
        table["bounds"] = within_bounds - values
    beyond = fit.linked(points)[:, output] - within_bounds
    # Outputs may cross by the tolerance, and `linked` puts them in order. That is no effect.
    if (np.abs(beyond) > fit.tol * fit.y_scale).any():
        table["beyond"] = beyond
    return pd.DataFrame(table)
