"""Each feature's modes: centred curves, from the smoothest to the roughest, that span its axis.

The first is a straight line on the feature's warped scale. The others are the principal components,
over the rows, of a Matérn process on it. Tuning changes only how much variance each mode gets.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

from kblp._components.spline.axis import Axis, sites
from kblp._data.rows import varying
from kblp._tuning.gam.knots import Warp, positions
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array

LENGTH = 2.0  # of the process, on a scale from 0 to 1
DECAY = 6  # the variances of a Matérn 5/2 process fall as this power of the frequency
# Of the weight is spread over the whole axis. A mode that lived only in a thin tail would be huge
# there, and let a few rows bend the curve.
EVEN_SHARE = 0.3
ROUGH_SHARE = 1e-12  # of the variance is independent between coefficients, to outweigh rounding
SPECIAL_BIAS = -1.0  # a special mode is expected to be smaller than the line
SQUARED_ROWS = 3000  # enough to rank the columns, and every column of every term is summed on them
FAR = 1.25  # times the range of the rows. A box round some new rows is seldom wider


@dataclass(frozen=True, eq=False)
class Modes:
    """The r modes of one feature.

    Attributes
    ----------
    x
        The feature at the tuning rows, shape (m,).
    shapes
        Their B-spline coefficients, shape (axis.size, r). Each has about unit variance.
    roughness
        The logarithm of each one's frequency, 0 for the smoothest.
    bias
        Added to the logarithm of each one's variance.
    special
        The names of the last few, which stand alone: a step, say, or the effect of being missing.
    """

    axis: Axis
    x: Array
    shapes: Array
    roughness: Array
    bias: Array
    special: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.roughness)

    @cached_property
    def varies(self) -> bool:
        """Whether the feature takes more than one value at the tuning rows."""
        return bool(varying(self.x[:, None])[0])

    @cached_property
    def values(self) -> Array:
        """The modes at the tuning rows, shape (r, m)."""
        return self.shapes.T @ self.axis.values(self.x).T

    @cached_property
    def squares(self) -> Array:
        """Their squares at some of those rows, which are enough to tell where the rows are."""
        return np.square(self.values[:, :: max(len(self.x) // SQUARED_ROWS, 1)])

    @property
    def reaches_far(self) -> bool:
        """Whether the axis goes on far past the rows, as it does if the user asks for that."""
        span = np.fmax.reduce(self.x) - np.fmin.reduce(self.x)
        return bool(np.ptp(self.axis.knots) / FAR > span)


def numeric_modes(x: Array, knots: Array, warp: Warp | None, special: dict[str, Array]) -> Modes:
    """Return the modes of a number. `special` are the coefficients of special ones."""
    places = sites(knots)
    if warp:  # what is straight in the user's units is bent on the warped scale
        special = {"line": (places - places[0]) / (places[-1] - places[0]), **special}
    return _modes(x, knots, 2, positions(places, warp), special)


def category_modes(x: Array, levels: int, scale: Array | None) -> Modes:
    """Return the modes of a category. Neighbouring levels are alike only if they have a scale."""
    return _modes(x, np.arange(float(levels)), 1, scale, {})


def cyclic_modes(x: Array, knots: Array, pieces: int) -> Modes:
    """Return the modes of a number along which f repeats: the harmonics of its period.

    The knots are even, and span whole periods of so many pieces each.
    """
    harmonics = 1 + np.arange(pieces - 1) // 2  # each has a sine and a cosine, but for the last
    middles = (np.arange(-1, len(knots)) + 0.5) / pieces
    waves = np.sin(2 * np.pi * np.outer(middles, harmonics) + np.arange(pieces - 1) % 2 * np.pi / 2)
    # An end's coefficient is the curve's value there, halfway between two pieces' coefficients.
    waves[[0, -1]] = (waves[[0, -1]] + waves[[1, -2]]) / 2
    axis, _ = _centred_axis(x, knots, 2)
    shapes = np.sqrt(2) * (waves - axis.average @ waves)
    bias = np.full(len(harmonics), np.log(0.5))  # a sine and its cosine share one variance
    return _with_missing(Modes(axis, x, shapes, np.log(harmonics), bias, ()))


def matern(scale: Array) -> Array:
    """Return the process's covariance between some places on the scale."""
    distance = np.sqrt(5) / LENGTH * np.abs(scale[:, None] - scale)
    smooth = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return np.asarray(smooth + ROUGH_SHARE * np.eye(len(scale)))


def _modes(
    x: Array, knots: Array, degree: Literal[1, 2], scale: Array | None, special: dict[str, Array]
) -> Modes:
    """Return the modes of coefficients that have these places on a scale, or none; then special."""
    covariance = np.eye(len(knots)) if scale is None else matern(scale)
    size = len(covariance)
    axis, values = _centred_axis(x, knots, degree)
    centring = np.eye(size) - axis.average
    # In these coordinates, a curve's length is about its root mean square over the rows.
    metric = NormalEquations(values.T @ values / len(values), EVEN_SHARE / size)
    centred = metric.factor @ centring
    variances, vectors = linalg.eigh(centred @ covariance @ centred.T)
    # The largest come first, and the last, which centring has made 0, is left out.
    shapes = centring @ metric.unwhiten(vectors[:, :0:-1])
    falls = -np.log(np.maximum(variances[:0:-1] / variances[-1], 1e-16))

    def normalised(coefficients: Array) -> Array:
        return np.asarray(centring @ coefficients / np.linalg.norm(centred @ coefficients))

    if scale is not None and size > 1:  # the process's own first would level off beyond the rows
        shapes[:, 0] = normalised(scale)
    shapes = np.column_stack([shapes, *map(normalised, special.values())])
    roughness = np.zeros(shapes.shape[1])
    bias = np.append(np.zeros(len(falls)), np.full(len(special), SPECIAL_BIAS))
    if scale is not None:
        roughness[: len(falls)] = falls / DECAY
    elif len(falls):  # levels with no order share one variance, in these parts
        bias[: len(falls)] = log_softmax(-falls)
    return _with_missing(Modes(axis, x, shapes, roughness, bias, tuple(special)))


def _centred_axis(x: Array, knots: Array, degree: Literal[1, 2]) -> tuple[Axis, Array]:
    """Return the axis, whose average is over the rows that have x, and its values at those."""
    present = x[~np.isnan(x)]
    size = len(sites(knots)) if degree == 2 else len(knots)
    axis = Axis(knots, degree, False, np.full(size, 1 / size))
    values = axis.values(present if len(present) else knots)
    return replace(axis, average=values.mean(axis=0)), values


def _with_missing(modes: Modes) -> Modes:
    """Add a function and a special mode for a missing value, if some rows have one."""
    missing = 1 - np.count_nonzero(~np.isnan(modes.x)) / len(modes.x)
    if not missing:
        return modes
    absent = 2 * (np.append(np.zeros(modes.axis.size), 1.0) - missing)
    return Modes(
        replace(modes.axis, has_missing=True, average=np.append(modes.axis.average, 0.0)),
        modes.x,
        np.column_stack([np.pad(modes.shapes, ((0, 1), (0, 0))), absent]),
        np.append(modes.roughness, 0.0),
        np.append(modes.bias, SPECIAL_BIAS),
        (*modes.special, "missing"),
    )
