"""A GAM as look-up tables, one for each term."""

from typing import Any

import numpy as np
import pandas as pd

from kblp._components.elimination import Scope
from kblp._data.features import UNSEEN, Feature
from kblp._model.fit import Fit
from kblp._model.terms.effects import apart, output_of, tally_of, term_names
from kblp._model.terms.tally import MAX_ENTRIES, summands
from kblp._rules.clipping import Limits
from kblp._util.errors import InputError
from kblp._util.numerics import EXACT_INTEGERS, Array

FIGURES = ("effect", "error", "weight")
_ENDS = ("low", "high")


def tables(fit: Fit, quantile: float | None) -> dict[str, pd.DataFrame]:
    """Return what `Model.tables` describes."""
    names = term_names(fit)
    output = output_of(fit, quantile)
    f = fit.functions[output]
    advice = "fit with the interactions listed, or with none"
    if f.unsplit:
        raise InputError(f"f has {f.unsplit[0].summary}, which no table can hold; {advice}")
    tally = tally_of(fit)
    if not tally.tables:
        raise InputError(f"the tables would have over {MAX_ENTRIES:,} entries; {advice}")
    anywhere = fit.domain[:, 0]
    figures = [f.intercept], _errors(fit, (), anywhere[None], output), [tally.weight]
    found = {"intercept": pd.DataFrame(dict(zip(FIGURES, figures, strict=True)))}
    for name, term, table in zip(names, summands(f), tally.tables, strict=True):
        places = np.indices(table.shape).reshape(len(table.scope), -1)
        points = np.tile(anywhere, (places.shape[1], 1))
        columns = {}
        for j, listing, own in zip(table.scope, table.listings, places, strict=True):
            points[:, j] = listing.values[own]
            feature = fit.features[j]
            columns[apart(feature.name, FIGURES)] = _decoded(listing.values, feature)[own]
        errors = _errors(fit, table.scope, points, output)
        columns |= dict(zip(FIGURES, (term(points), errors, table.weights), strict=True))
        found[name] = pd.DataFrame(columns)
    if fit.cutoff:
        found["bounds"] = _bounds(fit)
    return found


def _errors(fit: Fit, scope: Scope, points: Array, output: int) -> Array:
    """Return a term's standard errors. Of several outputs, each has a share of its own in it."""
    uncertainty = fit.assessment().uncertainty
    assert uncertainty is not None
    if not fit.outputs.several:
        return uncertainty.errors(points, [scope])
    points = np.column_stack([points, np.full(len(points), output)])
    return uncertainty.errors(points, [scope, (*scope, len(fit.features))])


def _decoded(values: Array, feature: Feature) -> Any:
    """Return coded values as a column of the user's table would hold them."""
    if not feature.is_number or feature.date or feature.duration:
        return pd.Series(list(map(feature.decode, values))).array
    whole = (values == np.round(values)).all() and np.abs(values).max() < EXACT_INTEGERS
    return values.astype(np.int64) if whole else values


def _bounds(fit: Fit) -> pd.DataFrame:
    """List the limits at which the sum is cut off: those for all rows, and those for a level."""

    def entries(limits: Limits, **level: object) -> list[dict[str, object]]:
        ends = zip(_ENDS, limits, strict=True)
        return [{"bound": end, **level, "effect": x} for end, x in ends if np.isfinite(x)]

    rows = entries(fit.cutoff.limits)
    for own in fit.cutoff.levels:
        feature = fit.features[own.feature]
        codes = np.array([*range(len(feature.levels or ())), UNSEEN, np.nan])
        points = np.zeros((len(codes), len(fit.features)))
        points[:, own.feature] = codes
        name = apart(feature.name, ("bound", *FIGURES))
        for code, limits in zip(codes, own.table[own.rows(points)], strict=True):
            label = "(missing)" if np.isnan(code) else feature.decode(code)
            rows += entries(limits, **{name: label})
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*table.columns.drop("effect"), *FIGURES])
