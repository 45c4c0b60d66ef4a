"""Kernels, and two helpers that inspect any kernel.

A kernel is a callable ``k(X, Y)`` from points of shapes (m, d) and (n, d) to a matrix of shape
(m, n). It need not be positive definite.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats, as_points
from kblp._util.deferred import distance
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, Array, as_count, as_number, as_positive, require_finite

__all__ = [
    "FeatureMap",
    "Gaussian",
    "Laplacian",
    "Linear",
    "Polynomial",
    "feature_distance",
    "is_positive_semidefinite",
]

Kernel: TypeAlias = Callable[[Array, Array], ArrayLike]

_MAX_EXPLICIT_ENTRIES = 10**8  # of an explicit feature map: 0.8 GB


@dataclass(frozen=True)
class Gaussian:
    """The Gaussian kernel, exp(−Σₖ μₖ (xₖ − x′ₖ)²).

    Parameters
    ----------
    mu
        A positive number, or one per feature. Larger means narrower.
    """

    mu: float | tuple[float, ...]

    def __init__(self, mu: ArrayLike) -> None:
        given = as_floats(mu, "mu")
        if given.ndim > 1 or not given.size:
            raise InputError(f"mu must be a number or one per feature, not shape {given.shape}")
        values = tuple(as_positive(value, "mu") for value in given.flat)
        object.__setattr__(self, "mu", values if given.ndim else values[0])

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Return the kernel matrix, of shape (len(X), len(Y))."""
        # Differences, not x² − 2xy + y²: that is a little faster, but cancels for narrow kernels.
        X, Y = _pair(X, Y)
        if isinstance(self.mu, tuple):
            exponent = distance.cdist(X, Y, "sqeuclidean", w=self._per_feature(X.shape[1]))
            exponent *= -1.0
        else:  # cdist takes half as long again with weights
            exponent = distance.cdist(X, Y, "sqeuclidean")
            exponent *= -self.mu
        return np.exp(exponent, out=exponent)

    def derivative(self, X: Array, Y: Array, axes: tuple[int, ...]) -> Array:
        """Differentiate k(x, y) in x along one or two features; shape (m, n)."""
        mu = self._per_feature(X.shape[1])
        factor, *second = (-2 * mu[k] * (X[:, k, None] - Y[:, k]) for k in axes)
        if second:
            factor = factor * second[0] - (2 * mu[axes[0]] if axes[0] == axes[1] else 0.0)
        return np.asarray(factor * self(X, Y))

    def _per_feature(self, features: int) -> Array:
        if isinstance(self.mu, tuple) and len(self.mu) != features:
            raise InputError(f"mu has {len(self.mu)} values, but there are {features} features")
        return np.full(features, self.mu)


@dataclass(frozen=True)
class Laplacian:
    """The Laplacian kernel, exp(−μ‖x − x′‖₂). It has no derivative at its centres.

    Parameters
    ----------
    mu
        A positive number. Larger means narrower.
    """

    mu: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "mu", as_positive(self.mu, "mu"))

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Return the kernel matrix, of shape (len(X), len(Y))."""
        return np.exp(-self.mu * distance.cdist(*_pair(X, Y)))


@dataclass(frozen=True)
class Polynomial:
    """The polynomial kernel, (x·x′ + coef0)^degree.

    Parameters
    ----------
    degree
        A whole number, at least 1.
    coef0
        The constant inside the power.
    """

    degree: int
    coef0: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", as_count(self.degree, "degree"))
        object.__setattr__(self, "coef0", as_number(self.coef0, "coef0"))

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Return the kernel matrix, of shape (len(X), len(Y))."""
        return self.derivative(*_pair(X, Y), ())

    def derivative(self, X: Array, Y: Array, axes: tuple[int, ...]) -> Array:
        """Differentiate k(x, y) in x along one or two features; shape (m, n)."""
        factor = math.perm(self.degree, len(axes)) * Y[:, list(axes)].prod(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller names the point
            return np.asarray(factor * (X @ Y.T + self.coef0) ** max(self.degree - len(axes), 0))

    def features(self, X: ArrayLike) -> Array:
        """Return φ(X), the weighted monomials for which k(x, x′) = φ(x)·φ(x′); shape (m, p)."""
        if self.coef0 < 0:
            raise InputError("a polynomial kernel with coef0 < 0 has no real feature map")
        points = as_points(X, "X")
        if self.coef0:
            points = np.column_stack([np.full(len(points), math.sqrt(self.coef0)), points])
        count = math.comb(points.shape[1] + self.degree - 1, self.degree)
        if count * max(len(points), 100) > _MAX_EXPLICIT_ENTRIES:
            raise InputError(f"degree {self.degree} gives {count:,} features, too many to list")
        columns = []
        for axes in combinations_with_replacement(range(points.shape[1]), self.degree):
            repeats = math.prod(map(math.factorial, Counter(axes).values()))
            weight = math.sqrt(math.factorial(self.degree) // repeats)
            columns.append(weight * points[:, axes].prod(axis=1))
        return np.column_stack(columns)


class Linear(Polynomial):
    """The linear kernel, x·x′."""

    def __init__(self) -> None:
        super().__init__(degree=1, coef0=0.0)

    def __repr__(self) -> str:
        return "Linear()"


@dataclass(frozen=True)
class FeatureMap:
    """The kernel φ(x)·φ(x′) of a feature map.

    Parameters
    ----------
    phi
        A callable from points of shape (m, d) to features of shape (m, p).
    """

    phi: Callable[[Array], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.phi):
            raise InputError(f"phi must be a callable from points to features, not {self.phi!r}")

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Return the kernel matrix, of shape (len(X), len(Y))."""
        return self.features(X) @ self.features(Y).T

    def features(self, X: ArrayLike) -> Array:
        """Return φ(X), of shape (m, p)."""
        points = as_points(X, "X")
        features = as_points(self.phi(points), "phi(X)")
        if len(features) != len(points):
            raise InputError(f"phi returned {len(features)} rows for {len(points)} points")
        return features


def feature_distance(kernel: Kernel, X: ArrayLike, Y: ArrayLike) -> Array:
    """Return the distances in feature space, √(k(x, x) + k(y, y) − 2k(x, y)); shape (m, n)."""
    X, Y = _pair(X, Y)
    own_x, own_y = ([evaluate_kernel(kernel, p, p)[0, 0] for p in side[:, None]] for side in (X, Y))
    own = np.add.outer(own_x, own_y)
    squared = own - 2 * evaluate_kernel(kernel, X, Y)
    if (squared < -math.sqrt(EPS) * np.abs(own)).any():
        raise InputError("kernel is not positive semidefinite here, so it defines no distance")
    return np.sqrt(np.maximum(squared, 0.0))


def is_positive_semidefinite(kernel: Kernel, X: ArrayLike) -> bool:
    """Tell whether k(X, X) is symmetric, with no eigenvalue below zero beyond rounding."""
    points = as_points(X, "X")
    gram = evaluate_kernel(kernel, points, points)
    rounding = 100 * EPS * len(gram) * np.abs(gram).max(initial=0.0)
    if np.abs(gram - gram.T).max(initial=0.0) > rounding:
        return False
    return bool(np.linalg.eigvalsh(gram).min(initial=0.0) >= -rounding)


def knows_derivatives(kernel: Kernel) -> bool:
    """Tell whether a kernel has a method ``derivative(X, Y, axes)`` that belongs to its call.

    A subclass that overrides the call alone inherits the derivative of another function.
    """
    owners = (getattr(owner, "__dict__", {}) for owner in (kernel, *type(kernel).__mro__))
    return "derivative" in next(own for own in owners if {"derivative", "__call__"} & {*own})


def evaluate_kernel(kernel: Kernel, X: Array, Y: Array) -> Array:
    """Call any kernel, and check what it returns."""
    values = as_floats(kernel(X, Y), "the kernel's result")
    if values.shape != (len(X), len(Y)):
        raise InputError(
            f"kernel must return shape {(len(X), len(Y))} for {len(X)} points and {len(Y)} "
            f"centres, but returned shape {values.shape}"
        )
    return require_finite(values, "kernel", X)


def _pair(X: ArrayLike, Y: ArrayLike) -> tuple[Array, Array]:
    points = as_points(X, "X")
    others = as_points(Y, "Y")
    if others.shape[1] != points.shape[1]:
        raise InputError(
            f"Y must have shape (points, {points.shape[1]}), like X, not {others.shape}"
        )
    return points, others
