"""Each feature's modes: centred curves, from the smoothest to the roughest, that span its axis.

They are the principal components, over the rows, of a Matérn process on the feature's warped
scale. Tuning changes only how much variance each mode gets, never the modes themselves.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

from kblp._components.spline.axis import Axis
from kblp._data.rows import varying
from kblp._tuning.gam.knots import Warp, positions
from kblp._util.numerics import Array

LENGTH = 2.0  # of the process, on a scale from 0 to 1
DECAY = 6  # the variances of a Matérn 5/2 process fall as this power of the frequency
EVEN_SHARE = 0.02  # of the weight is spread over the whole axis, so that no mode has none
ROUGH_SHARE = 1e-12  # of the variance is independent between coefficients, to outweigh rounding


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
        return np.ascontiguousarray((self.axis.sparse(self.x) @ self.shapes).T)


def sites(knots: Array) -> Array:
    """Return the place of each quadratic B-spline. As coefficients, these give the line f = x."""
    if len(knots) == 1:
        return knots
    return np.concatenate([knots[:1], knots[:-1] + np.diff(knots) / 2, knots[-1:]])


def numeric_modes(x: Array, knots: Array, warp: Warp | None, extras: dict[str, Array]) -> Modes:
    """Return the modes of a number. `extras` are the coefficients of special ones."""
    places = sites(knots)
    covariance = matern(positions(places, warp))
    if warp:  # what is straight in the user's units is bent on the warped scale
        extras = {"line": (places - places[0]) / (places[-1] - places[0]), **extras}
    return _modes(x, knots, 2, covariance, extras, smooth=True)


def category_modes(x: Array, levels: int, scale: Array | None) -> Modes:
    """Return the modes of a category. Neighbouring levels are alike only if they have a scale."""
    covariance = np.eye(levels) if scale is None else matern(scale)
    return _modes(x, np.arange(float(levels)), 1, covariance, {}, smooth=scale is not None)


def matern(scale: Array) -> Array:
    """Return the process's covariance between some places on the scale."""
    distance = np.sqrt(5) / LENGTH * np.abs(scale[:, None] - scale)
    smooth = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return np.asarray(smooth + ROUGH_SHARE * np.eye(len(scale)))


def _modes(
    x: Array, knots: Array, degree: int, covariance: Array, extras: dict[str, Array], smooth: bool
) -> Modes:
    size, present = len(covariance), x[~np.isnan(x)]
    even = np.full(size, 1 / size)
    axis = Axis(knots, degree, False, even)
    values = axis.sparse(present if len(present) else knots)
    average = np.asarray(values.sum(axis=0)).ravel() / values.shape[0]
    metric = (values.T @ values).toarray() / values.shape[0] + EVEN_SHARE * np.diag(even)

    centring = np.eye(size) - average
    root = linalg.cholesky(metric)
    variances, vectors = linalg.eigh(root @ centring @ covariance @ centring.T @ root.T)
    shapes = centring @ linalg.solve_triangular(root, vectors[:, :0:-1])
    falls = -np.log(np.maximum(variances[:0:-1] / variances[-1], 1e-16)) if size > 1 else even[:0]

    alone = centring @ np.reshape(list(extras.values()), (-1, size)).T
    shapes = np.hstack([shapes, alone / np.sqrt(np.sum((root @ alone) ** 2, axis=0))])
    missing = 1 - len(present) / len(x)
    if missing:
        absent = 2 * (np.append(np.zeros(size), 1.0) - missing)
        shapes = np.column_stack([np.pad(shapes, ((0, 1), (0, 0))), absent])
        average = np.append(average, 0.0)
    zeros = np.zeros(shapes.shape[1] - len(falls))
    return Modes(
        replace(axis, has_missing=bool(missing), average=average),
        x,
        shapes,
        roughness=np.append(falls / DECAY * smooth, zeros),
        bias=np.append(
            0 * falls if smooth else log_softmax(-falls) if size > 1 else falls, zeros - 1
        ),
        special=(*extras, *["missing"] * bool(missing)),
    )
