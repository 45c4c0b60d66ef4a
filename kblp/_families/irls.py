"""Iteratively reweighted least squares (IRLS), for tuning and for the fit under rules alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

from kblp._families.family import RowCosts
from kblp._util.numerics import Array

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """A cost near some coefficients: a step s costs value + gradient·s + sᵀ·hessian·s/2."""

    value: float
    gradient: Array
    hessian: Array

    @classmethod
    def of(cls, columns: Array, costs: RowCosts) -> "QuadraticModel":
        """Sum the costs of some rows, whose values of the columns have shape (m, p)."""
        weighted = columns * np.sqrt(costs.curvature)[:, None]
        return cls(float(costs.value.sum()), costs.gradient @ columns, weighted.T @ weighted)

    def __add__(self, other: "QuadraticModel") -> "QuadraticModel":
        return QuadraticModel(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )

    def moved(self, step: Array) -> "QuadraticModel":
        """Return the same quadratic, seen from other coefficients."""
        bend = self.hessian @ step
        value = self.value + float(step @ (self.gradient + bend / 2))
        return QuadraticModel(value, self.gradient + bend, self.hessian)


def irls(
    minimise: Callable[[State | None], tuple[State, bool]],
    shorten: Callable[[State | None, State], State],
    passes: int,
) -> State:
    """Minimise a likelihood's quadratic model, move towards that minimum, and repeat.

    `minimise` forms the model at a state, which is None at the start. It returns the minimum, and
    whether that is near enough to stop. `shorten` cuts the step from a state to the minimum back to
    where the model can be trusted.
    """
    state = None
    for _ in range(passes):
        minimum, converged = minimise(state)
        state = shorten(state, minimum)
        if converged:
            break
    return cast(State, state)
