"""The data as a block of rows: one for each observation, or their normal equations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from kblp._components.basis import Basis
from kblp._data.rows import Rows
from kblp._families.cost import Cost
from kblp._families.irls import QuadraticModel
from kblp._families.losses import Loss
from kblp._program.block import Block
from kblp._program.matrix_blocks import MatrixBlock
from kblp._util.errors import SolveError
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array, Mask

_RIDGE = 1e-10  # the penalty's own curvature is 1, so this much beside it is no change
_DAMPING = (1e-14, 1e-12, 1e-9)  # of a Hessian's diagonal: the least that lets it factorise


@dataclass(frozen=True, eq=False)
class Observed:
    """Rows under a loss. Each costs `price` times its weight."""

    rows: Rows
    loss: Loss
    price: float

    @property
    def scale(self) -> float:
        """The size of y that tolerances are relative to; 0 if y is constant."""
        return self.rows.scale

    @property
    def curved(self) -> bool:
        """Whether the loss makes a quadratic program."""
        return self.loss._cost(self.rows.y[:1], np.ones(1)).curved

    def block(self, unit: float) -> Block:
        """Return the rows."""
        cost = self.loss._cost(self.rows.y, self.price * self.rows.weights)
        return Block(self.rows.X, self.rows.y, cost, unit)


@dataclass(frozen=True, eq=False)
class Summed:
    """A smooth, convex loss, of which a solve sees only sums over the rows. They may be anywhere.

    Attributes
    ----------
    sums
        Gives the loss's quadratic model at any coefficients.
    w, model
        The coefficients at which the model is taken for now, and that model.
    exact
        Whether the loss is a square, so that its model at one place says everything.
    scale, price
        The size of f that tolerances are relative to, and the gradient of one ordinary row.
    """

    sums: Callable[[Array], QuadraticModel]
    basis: Basis
    w: Array
    model: QuadraticModel
    exact: bool
    scale: float
    price: float

    curved: ClassVar[bool] = True

    def at(self, w: Array) -> "Summed":
        """Return the data with their model taken at other coefficients."""
        return replace(
            self, w=w, model=self.model.moved(w - self.w) if self.exact else self.sums(w)
        )

    @cached_property
    def posterior(self) -> NormalEquations:
        """The penalised normal equations. Without rules, their inverse is w's covariance."""
        return _factorised(self.model.hessian, self._penalised)

    @cached_property
    def unconstrained(self) -> tuple[Array, float]:
        """The w that minimises the model and the penalty without rules, and that minimum."""
        gradient = self.model.gradient + self.w * self._penalised
        step = -self.posterior.solve(gradient)
        return self.w + step, self._objective + float(gradient @ step) / 2

    @property
    def _penalised(self) -> Mask:
        return np.asarray(np.arange(len(self.w)) != self.basis.own)  # b follows the own columns

    @property
    def _objective(self) -> float:
        return self.model.value + float(np.square(self.w[self._penalised]).sum()) / 2

    def block(self, unit: float) -> Block:
        """Return one row for each column, with a squared loss that has the same model.

        The rows are the Hessian's Cholesky factor. The intercept is in the first alone, where it
        has the coefficient 1.
        """
        first = -self.basis.own  # rolling by this puts the intercept first
        hessian = np.roll(self.model.hessian, first, axis=(0, 1))
        equations = _factorised(hessian, np.append(0.0, np.full(len(hessian) - 1, _RIDGE)))
        residual = -equations.whiten(np.roll(self.model.gradient, first))
        size = equations.factor[0, 0]
        matrix = np.roll(equations.factor / size, -first, axis=1)
        return MatrixBlock(
            points=np.zeros((len(self.w), len(self.basis.spread))),
            target=matrix @ self.w + residual / size,
            cost=Cost(-np.inf, np.inf, size**-2),
            unit=unit,
            matrix=matrix,
            constant=self.model.value - float(residual @ residual) / 2,
            known_cost=self._objective,
        )


Data: TypeAlias = Observed | Summed


def _factorised(hessian: Array, penalty: Array | Mask) -> NormalEquations:
    for damping in _DAMPING:
        diagonal = penalty + damping * hessian.diagonal() + np.finfo(float).tiny
        equations = NormalEquations(hessian, diagonal)
        if equations.definite:
            return equations
    raise SolveError("the data's sums of squares are not finite; rescale X and y")
