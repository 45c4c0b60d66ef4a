"""The last test of a fit: do its predictions obey the hard rules on its own training rows?"""

from functools import partial

import numpy as np

from kblp._components.basis import Over
from kblp._data.features import spell_point
from kblp._enforce.operators import jumps
from kblp._model.beyond import Boxed
from kblp._model.fit import Fit
from kblp._rules.statement import Claim
from kblp._rules.units import claim_size, evened
from kblp._util.errors import SolveError
from kblp._util.numerics import EPS, Array

_ROUNDING = 64 * EPS  # of f's values: an offset in y leaves them no finer than this


def require_no_breach(fit: Fit, X: Array) -> None:
    """Raise SolveError if a hard rule with no mesh of its own fails at a row of X in its box."""
    for statement, box in zip(fit.statements, fit.boxes, strict=True):
        if statement is None or not statement.guaranteed:
            continue
        rule = Boxed(statement, box)
        rows = X[rule.imposed_at(X)]
        for claim in filter(partial(_has_value_at_rows, fit), statement.claims):
            spoken = rows[claim.speaks(rows)]
            points = spoken[statement.covers(spoken)]
            if len(points):
                _require_met(fit, statement.name, claim, points)


def _has_value_at_rows(fit: Fit, claim: Claim) -> bool:
    """Tell whether a claim has one value at each row.

    A spline's second derivative has two at a knot, and so has its slope at a category's level.
    """
    along = {k for term in claim.terms for k in term.axes}
    stepped = any(fit.features[k].levels is not None for k in along)
    return not (fit.function.levels_off and (stepped or jumps(claim)))


def _require_met(fit: Fit, name: str, claim: Claim, points: Array) -> None:
    spread = fit.functions[0].spread
    claim = evened(claim, spread)
    size = claim_size(claim, points, spread)
    for output in range(len(fit.functions)):
        predicted = partial(_predicted, fit, output)
        rounding = _ROUNDING * np.abs(predicted(points)).max()
        violation = claim.violation(predicted, points)
        row = int(violation.argmax())
        if not violation[row] <= (fit.tol * fit.y_scale + rounding) * size:
            raise SolveError(
                f"the best function found breaks the hard knowledge {name!r} by "
                f"{violation[row]:.3g} at the training row {spell_point(points[row], fit.features)}"
                ", so there is no model. Allow more time or a larger tol, or soften the rule with "
                "a weight"
            )


def _predicted(
    fit: Fit, output: int, points: Array, axes: tuple[int, ...] = (), over: Over = ()
) -> Array:
    """Evaluate an output as `predict` does, but on the link's scale. It knows no integrals."""
    f = fit.functions[output]
    return f(points, axes, over) if over else fit.unguarded(f, points, axes)
