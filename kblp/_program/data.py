"""The data as a block of rows: one for each observation, or condensed to one for each column."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kblp._families.cost import Cost
from kblp._families.losses import Loss
from kblp._program.block import Block
from kblp._util.errors import SolveError
from kblp._util.numerics import EPS, Array

_CENTRAL = 0.1  # the share of the distinct values at each end that has no say in what is wild
_WILD = 20  # widths of the central values; even skewed data stay nearer
_FINEST = 1e-8  # of y's magnitude: at the usual tolerance, a finer scale would be rounding
_TINY = 1e-300  # the intercept has no penalty, and needs only to avoid a division by zero
_DAMPING = (1e-14, 1e-12, 1e-9)  # of a Gram matrix's diagonal: the least that lets it factorise


@dataclass(frozen=True, eq=False)
class Observed:
    """Points (m, d) and their values, under a loss. A row costs `price` times its weight."""

    X: Array
    y: Array
    weights: Array
    loss: Loss
    price: float

    @cached_property
    def scale(self) -> float:
        """The size of y that tolerances are relative to; 0 if y is constant."""
        return scale_of(self.y, self.weights)

    @property
    def curved(self) -> bool:
        """Whether the loss makes a quadratic program."""
        return self.loss._cost(self.y[:1], np.ones(1)).curved

    def block(self, unit: float, features: int, compact: bool) -> Block:
        """Return the rows. Those without weight are kept only to show in equation 10."""
        kept = (self.weights > 0) | (not (compact or self.curved))
        X, y = self.X[kept], self.y[kept]
        return Block(X, y, self.loss._cost(y, self.price * self.weights[kept]), unit)

    def tamed(self, block: Block) -> Block:
        """Pull wild values in, if their cost is a straight line anyway.

        That changes the objective by a constant, so the gap is no longer relative to their cost.
        """
        target = block.target.clip(*tame_range(block.target))
        unchanged = block.cost.quadratic or np.array_equal(target, block.target)
        return block if unchanged else replace(block, target=target)

    def wild_cost(self, block: Block, tamed: Block, residual: Array) -> float | None:
        """Return that constant, or None if the fit came near enough to feel the difference."""
        wild = np.flatnonzero(tamed.target != block.target)
        cost, near = block.cost[wild], residual[wild]
        far = near + (block.target - tamed.target)[wild]
        if (cost.slope(near - np.sign(far - near) * block.unit) != cost.slope(far)).any():
            return None
        return float((cost(far) - cost(near)).sum())


@dataclass(frozen=True, eq=False)
class Moments:
    """The data's cost near coefficients w: at w + s it is about value − pull·s + sᵀ·gram·s/2."""

    value: float
    pull: Array
    gram: Array


@dataclass(frozen=True, eq=False)
class Condensed:
    """A smooth, convex loss, of which a solve sees only sums over the rows. They may be anywhere.

    Attributes
    ----------
    sums
        Gives the loss's moments at any coefficients, of which the last is the intercept.
    w
        Where they are taken for now: the nearer the answer, the better.
    exact
        Whether the loss is a square, so that its moments at one place say everything.
    scale, price
        The size of f that tolerances are relative to, and the pull of one ordinary row.
    """

    sums: Callable[[Array], Moments]
    w: Array
    exact: bool
    scale: float
    price: float
    curved: bool = field(default=True, init=False)

    @cached_property
    def moments(self) -> Moments:
        """The moments at w."""
        return self.sums(self.w)

    @property
    def omitted(self) -> float:
        """The part of the loss that the rows leave out, which is the same for any coefficients."""
        return self.moments.value - float(self._factored[1] @ self._factored[1]) / 2

    def block(self, unit: float, features: int, compact: bool = True) -> Block:
        """Return rows with a squared loss that have the same moments, but for the value.

        The intercept is in the first row alone, where it has the coefficient 1.
        """
        factor, residual = self._factored
        size = factor[0, 0]
        matrix, cost = np.roll(factor / size, -1, axis=1), Cost(-np.inf, np.inf, size**-2)
        points = np.zeros((len(self.w), features))
        return Block(points, matrix @ self.w + residual / size, cost, unit, matrix=matrix)

    @cached_property
    def _factored(self) -> tuple[Array, Array]:
        gram, pull = np.roll(self.moments.gram, 1, axis=(0, 1)), np.roll(self.moments.pull, 1)
        # The penalty's own curvature is 1, so a damping of 1e-10 beside it is no change.
        floor = np.append(_TINY, np.full(len(pull) - 1, 1e-10))
        for damping in _DAMPING:
            factor, failed = lapack.dpotrf(gram + np.diag(damping * gram.diagonal() + floor))
            if not failed:
                return factor, solve_triangular(factor, pull, trans="T", check_finite=False)
        raise SolveError("the data's sums of squares are not finite; rescale X and y")


Data: TypeAlias = Observed | Condensed


def moments_of(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and standard deviation of each column; a constant's is exactly 0."""
    values, weights = values[weights > 0], weights[weights > 0] / weights.max()
    # Powers of two change no digit, and keep the squares from overflowing or vanishing.
    size = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
    mean = np.average(values := values / size, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    return mean * size, deviation * size * (np.ptp(values, axis=0) > 0)


def tame_range(y: Array) -> tuple[float, float]:
    """Return the range beyond which a value of y is wild."""
    distinct = np.unique(y)
    ends = int(np.ceil(_CENTRAL * len(distinct))) if len(distinct) > 3 else 0
    low, high = distinct[ends], distinct[-1 - ends]
    return float(low - _WILD * (high - low)), float(high + _WILD * (high - low))


def scale_of(y: Array, weights: Array) -> float:
    """Return the size that tolerances are relative to: y's deviation without its wild values."""
    low, high = tame_range(y[weights > 0])
    tame = weights * ((low <= y) & (y <= high))
    mean, deviation = moments_of(y, tame)
    return float(max(deviation, _FINEST * abs(mean)) if deviation > EPS * abs(mean) else 0.0)
