"""What equal rows and weights stand for: how many observations, and how much noise at least.

A repeated row may be a copy or a second observation. A weight may be a precision, a tally of
observations, or the trials behind a proportion. The table itself has to tell which. An
exposure that is given as such is never in doubt.
"""

from dataclasses import replace

import numpy as np

from kblp._data.sampling import Distinct
from kblp._util.numerics import Array, Mask

FEW = 0.75  # distinct values per distinct row, below which a column takes few values
RECURRING = 0.25  # of the rows must share their point with another, for chance to explain repeats
POINT_MASS = 20  # times the rows that a usual value of y has. A bootstrap's copies stay below 10
FEWEST_MEASURED = 10  # values. Fewer may be the levels of a design, however they are spaced
ROUNDING = 1e-6  # relative: single precision is coarser than double, and must still look whole


def with_counts(rows: Distinct) -> Distinct:
    """Return the rows, with the number of independent observations that each stands for.

    As a rule a repeated row is a copy, and taking it for a second measurement would make the noise
    seem to be zero. But where points recur and a value of y is common, equal rows are expected.
    """
    if not _points_recur(rows):
        return replace(rows, counts=np.ones(len(rows)))
    if _takes_few_values(rows.y) and _are_tallies(rows):
        return replace(rows, counts=rows.sample_weights)
    return replace(rows, counts=np.where(_has_common_y(rows), rows.copies, 1.0))


def are_counts(rows: Distinct) -> bool:
    """Tell whether each y as it was given is a count, so that weights are no exposures or trials.

    A rate over a twelfth of a year is a whole number too, but so is its product with the weight.
    """
    if rows.exposure is not None:
        return _is_whole(rows.y * rows.exposure)
    rates = _is_whole(rows.y * rows.weights) and (rows.unit_weights[rows.y > 0] < 1).any()
    return _is_whole(rows.y) and not rates


def dispersion_of_weights(rows: Distinct) -> float:
    """Return the factor by which weights overstate what single counts or trials can tell.

    This is the score's variance over the information, at a constant fit: the design effect of Rao
    and Scott (1981). It grows with the weights, so only their ratios matter.
    """
    # Copies cannot make the noise of a trial seem small, so repeats need less proof here.
    counts = np.maximum(rows.counts, rows.copies) if _is_replicated(rows) else rows.counts
    squares = (rows.y - np.average(rows.y, weights=rows.weights)) ** 2
    shares = rows.weights * squares if squares.any() else rows.weights
    return float(np.average(rows.sample_weights / counts, weights=shares / shares.max()))


def event_weight(rows: Distinct) -> float | None:
    """Return what one event adds to y times its weight, or None if there are no events to count.

    It is 1 if the weights are trials or exposures. Rescaled ones still show it, by the rows that
    have a single event.
    """
    events = (rows.y * rows.weights)[rows.y > 0]
    if _is_whole(events):
        return 1.0
    least = float(events.min())
    return least if np.ptp(events) > least / 2 and _is_whole(events / least) else None


def _is_whole(values: Array) -> bool:
    """Tell whether all the values are whole numbers, but for rounding."""
    return np.allclose(values, np.round(values), rtol=ROUNDING, atol=0)


def _takes_few_values(column: Array) -> bool:
    return len(np.unique(column)) < FEW * len(column)


def _is_replicated(rows: Distinct) -> bool:
    """Tell whether most rows are repeated, at levels that were set and not measured.

    A bootstrap, or oversampling one class, leaves most rows single.
    """
    measurements = sum(map(_measurements, rows.X.T))
    return bool(np.median(rows.copies) > 1 and measurements < FEWEST_MEASURED)


def _measurements(column: Array) -> int:
    """Count a feature's values, if it has one for nearly every row and they are on no even grid."""
    values = np.unique(column[~np.isnan(column)])
    steps = np.diff(values)
    even = np.allclose(steps[1:], steps[:-1], rtol=ROUNDING, atol=0)
    return 0 if even or len(values) < FEW * len(column) else len(values)


def _points_recur(rows: Distinct) -> bool:
    """Tell whether the same point comes with different values of y, more than now and then.

    Rows with the commonest y have no say: where it is nearly the only one, they could not show it.
    """
    points = np.nan_to_num(rows.X, nan=np.inf)
    _, point, rows_at_point = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    values, rows_with_value = np.unique(rows.y, return_counts=True)
    telling = rows.y != values[rows_with_value.argmax()]
    shared = rows_at_point[point.ravel()] > 1
    return bool(shared[telling].sum() > RECURRING * telling.sum())


def _has_common_y(rows: Distinct) -> Mask:
    """Mark the rows whose y is one of few values, or a point mass such as a claim of 0."""
    _, value = np.unique(rows.y, return_inverse=True)
    frequencies = np.bincount(value, rows.copies)
    point_mass = frequencies[value] > POINT_MASS * np.median(frequencies)
    return point_mass | _takes_few_values(rows.y)


def _are_tallies(rows: Distinct) -> bool:
    """Tell whether the weights count observations. Those that y alone decides are class weights."""
    _, first, value = np.unique(rows.y, return_index=True, return_inverse=True)
    given = rows.sample_weights / rows.copies
    by_class = np.allclose(given, given[first][value], rtol=ROUNDING, atol=0)
    return _is_whole(rows.sample_weights) and not by_class
