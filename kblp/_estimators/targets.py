"""Whether a GAM's family suits its y."""

import warnings

import numpy as np

from kblp._data.rows import SEARCHED_ROWS, Rows
from kblp._families.family import Likelihood
from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._util.errors import AccuracyWarning, InputError

_MANY_ZEROS = 0.05  # of the rows: a mass at 0, and no mere start of a scale
_NOTICEABLE = 0.01  # of y's deviation


def check_targets(rows: Rows, family: Likelihood) -> None:
    """Refuse a y that the family cannot have, and warn of one that will decide a whole mean."""
    name = "y" if rows.exposure is None else "y / exposure"
    invalid = rows.y[~family.allows(rows.y)]
    if len(invalid):
        raise InputError(
            f"{name} has the value {invalid[0]:g}, but this family needs {family.needs}"
        )
    if family.quadratic and rows.wild.any():
        warnings.warn(
            f"{name} has the value {rows.y[rows.wild][0]:g}, far from nearly all the others, and a "
            "mean will follow it. If it is a slip or a code for 'missing', give its row a "
            "sample_weight of 0. Otherwise quantile=0.5 fits the median, which it cannot move.",
            AccuracyWarning,
            stacklevel=4,
        )


def notes_on_sign(fit: Fit) -> tuple[str, ...]:
    """Point to the log link, if amounts that stop at 0 get a prediction below it."""
    assert fit.rows is not None
    rows = fit.rows.at_most(SEARCHED_ROWS)
    stops_at_zero = fit.rows.y.min() == 0 and np.mean(rows.y == 0) >= _MANY_ZEROS
    if not (fit.family.link == IDENTITY and stops_at_zero):
        return ()
    least = np.nanmin(fit.main_prediction(rows.X))
    if least >= -_NOTICEABLE * fit.y_scale:
        return ()
    return (
        f"f goes down to {least:.4g} at the rows, though no y is below 0. The rule f >= 0 forbids "
        'that, and so do the families "poisson" for counts and "tweedie" for amounts',
    )
