"""Each term's effect on some rows, and its size over the training rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kblp._model.fit import Fit
from kblp._model.terms.tally import Tally, scopes, summands
from kblp._util.errors import InputError
from kblp._util.numerics import Array


def effects(fit: Fit, points: Array, quantile: float | None) -> pd.DataFrame:
    """Return each term's value at the points, as `Model.effects` describes."""
    output = output_of(fit, quantile)
    f = fit.functions[output]
    table = {"intercept": np.full(len(points), f.intercept)}
    table |= {name: part(points) for name, part in zip(term_names(fit), summands(f), strict=True)}
    values = f(points)
    within_bounds = fit.cutoff(values, points)
    if fit.cutoff:
        table["bounds"] = within_bounds - values
    beyond = fit.linked(points)[:, output] - within_bounds
    # Outputs may cross by the tolerance, and `linked` puts them in order. That is no effect.
    if (np.abs(beyond) > fit.tol * fit.y_scale).any():
        table["beyond"] = beyond
    return pd.DataFrame(table)


def importances(fit: Fit, quantile: float | None) -> "pd.Series[float]":
    """Return what `Model.importances` describes."""
    names = term_names(fit)
    deviations = tally_of(fit).deviations[output_of(fit, quantile)]
    found = pd.Series(deviations, pd.Index(names, name="term"), dtype=float, name="importance")
    return found.sort_values(ascending=False, kind="stable")


def output_of(fit: Fit, quantile: float | None) -> int:
    """Return the position of a quantile among the outputs, or else of the main one."""
    levels = fit.family.quantiles
    if quantile is not None and quantile not in levels:
        raise InputError(f"quantile must be one of those fitted, {levels}, not {quantile!r}")
    return fit.family.main_output if quantile is None else levels.index(quantile)


def term_names(fit: Fit) -> list[str]:
    """Name each of the `summands`."""
    f = fit.main_function
    titles = [each.title for each in f.unsplit]
    reserved = {"intercept", "bounds", "beyond", *titles}
    names = [f"`{name}`" if ":" in name else apart(name, reserved) for name in fit.feature_names]
    return [":".join(names[j] for j in scope) for scope in scopes(f)] + titles


def apart(name: str, reserved: Collection[str]) -> str:
    """Put a feature's name in backticks, if kblp has a column of that name."""
    return f"`{name}`" if name in reserved else name


def tally_of(fit: Fit) -> Tally:
    """Return a GAM's tally, or refuse a model that has none."""
    tally = fit.tally()
    if tally is None:
        raise InputError(
            "this model was saved by an older kblp, which kept no tally of the training rows; "
            "fit it again"
        )
    return tally
