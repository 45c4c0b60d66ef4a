"""The last tests of a fit: do its predictions obey the hard rules?"""

from functools import partial

import numpy as np

from kblp._components.component import Over
from kblp._data.features import spell_point
from kblp._data.rows import Rows
from kblp._enforce.tensors import jumps
from kblp._model.fit import Fit
from kblp._model.judging import Judge
from kblp._model.verdict import verify
from kblp._prediction.prediction import Prediction
from kblp._rules.statement import Claim
from kblp._rules.units import claim_size, normalized
from kblp._util.errors import SolveError
from kblp._util.numerics import EPS, Array, Axes

_ROUNDING = 64 * EPS  # of f's values: an offset in y leaves them no finer than this


def require_met_at_rows(fit: Fit, rows: Rows) -> None:
    """Raise SolveError if a hard rule with no mesh of its own fails at a row in its box."""
    for prediction in fit.predictions:
        f = prediction.f
        predicted = partial(_predicted, prediction)
        allowed = fit.tol * fit.y_scale + _ROUNDING * np.abs(f(rows.at_most(1000).X)).max()
        for rule in (rule for rule in fit.rules if rule.guaranteed):
            imposed = rows.X[rule.imposed_at(rows.X)]
            for written in filter(partial(_has_value_at_rows, fit), rule.claims):
                spoken = imposed[written.speaks(imposed)]
                points = spoken[rule.covers(spoken)]
                if not len(points):
                    continue
                claim = normalized(written, f.spread)
                violation = claim.violation(predicted, points)
                if not violation.max() <= allowed * claim_size(claim, points, f.spread):
                    raise SolveError(
                        f"the best function found breaks the hard knowledge {rule.name!r} by "
                        f"{violation.max():.3g} at the training row "
                        f"{spell_point(points[violation.argmax()], fit.features)}, so there is no "
                        "model. Allow more time or a larger tol, or soften the rule with a weight"
                    )


def require_met_between_rows(fit: Fit) -> None:
    """Raise SolveError if a search refutes a hard rule, in an outside solver's answer.

    An export has the rows that kblp's own answer needed, and another answer can slip between them.
    A rule with a mesh of its own was asked for on that mesh alone.
    """
    for rule, verdict in zip(fit.rules, verify(Judge(fit, fit.tol, relative=True)), strict=True):
        if rule.guaranteed and verdict.status == "violated":
            raise SolveError(
                f"the solution breaks the hard rule {verdict.name!r} by {verdict.worst:.2g} at "
                f"{spell_point(verdict.at, fit.features)}, between the exported rows. Raise tol to "
                "accept that, or give the rule a fine mesh of its own and export again"
            )


def _has_value_at_rows(fit: Fit, claim: Claim) -> bool:
    """Tell whether a claim has one value at each row.

    A spline's second derivative has two at a knot, and so has its slope at a category's level.
    """
    stepped = any(fit.features[k].levels for term in claim.terms for k in term.axes)
    return not (fit.function.has_pieces and (stepped or jumps(claim)))


def _predicted(prediction: Prediction, points: Array, axes: Axes, over: Over) -> Array:
    """Evaluate an output as `predict` does, but on the link's scale. It knows no integrals."""
    return prediction.f(points, axes, over) if over else prediction.unguarded(points, axes)
