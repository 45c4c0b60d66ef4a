"""Put rows in an order of their own.

An LP can have many optima. This way neither the order of the rows or of the columns, nor their
units, nor writing a row twice instead of doubling its weight, can change which is found.
"""

from dataclasses import replace

import numpy as np

from kblp._data.rows import Rows, moments_of
from kblp._util.numerics import Array, Indices

DIGITS = 7  # of a standardised value: few enough to hide the rounding of a change of units


def merged(rows: Rows) -> Rows:
    """Sort the rows that have weight, and merge equal ones."""
    rows = rows.with_weight()
    distinct, place = np.unique(np.column_stack([rows.X, rows.y]), axis=0, return_inverse=True)
    weights = np.bincount(place.ravel(), rows.weights).astype(float)
    rows = replace(rows, X=distinct[:, :-1], y=distinct[:, -1], weights=weights)
    return rows[np.lexsort([rows.y, *rows.X.T[column_order(rows)[::-1]]])] if len(rows) else rows


def column_order(rows: Rows) -> Indices:
    """Return the columns in an order that only their values decide; shape (d,).

    Any statistic would do that seldom ties. This one mixes all the moments of a column and y.
    """
    mean, deviation = moments_of(rows.y, rows.weights)
    y = (rows.y - mean) / (deviation or 1.0)
    mixed = np.sin(standardized(rows, rows.X) + np.square(y)[:, None])
    statistic = np.average(mixed, axis=0, weights=rows.weights)
    return np.argsort(statistic.round(DIGITS), kind="stable")


def standardized(rows: Rows, points: Array) -> Array:
    """Return points (n, d) in standard deviations from the mean of some rows."""
    mean, deviation = rows.standardization()
    return (points - mean) / deviation


def tame(rows: Rows) -> Rows:
    """Take the weight from the wild values of y, which would drown any sum of squares."""
    return replace(rows, weights=np.where(rows.wild, 0.0, rows.weights))


def size_of_y(rows: Rows) -> float:
    """Return the unit in which errors are measured, so that their squares cannot overflow."""
    return rows.scale or 1.0
