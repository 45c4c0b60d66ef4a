"""Linear operators on f that act on each feature by itself: derivatives, evaluations, integrals."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kblp._util.numerics import Array


@dataclass(frozen=True)
class AxisOperator:
    """What is done to f along one feature: `factor` times its derivative of some `order`.

    Attributes
    ----------
    at, over
        The place at which that is evaluated, or the limits between which it is integrated. With
        neither, the result is still a function of the feature.
    by_cell
        Whether its control values are to be Bernstein's, three for each cell between knots.
    """

    factor: float = 1.0
    order: int = 0
    at: float | None = None
    over: tuple[float, float] | None = None
    by_cell: bool = False

    @property
    def is_functional(self) -> bool:
        """Whether the result is a number, the same at any value of the feature."""
        return self.at is not None or self.over is not None

    @property
    def of_one(self) -> float:
        """This applied to the constant 1: 0 for a derivative, and the length for an integral."""
        if self.order:
            return 0.0
        return self.factor * (self.over[1] - self.over[0] if self.over else 1.0)


@dataclass(frozen=True, eq=False)
class TensorOperator:
    """A product of one operator per feature, less a plane, at every point of a box.

    Attributes
    ----------
    factors
        For each feature, operators that are added up: either one, or several functionals.
    box
        Shape (d, 2). Its ends may be infinite. Both are NaN for a feature that is missing.
    floor
        (a, c), of shape (d + 1,). The plane a·x + c is taken from the result.
    may_be_missing
        The features that may also be missing.
    splits
        Further knots for some features. Near them, control values come closer to the result.
    """

    factors: tuple[tuple[AxisOperator, ...], ...]
    box: Array
    floor: Array
    may_be_missing: frozenset[int] = frozenset()
    splits: Mapping[int, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def along(cls, feature: int, operator: AxisOperator, box: Array) -> "TensorOperator":
        """Return what acts along one feature alone, where any other may be missing."""
        factors = tuple((operator if k == feature else AxisOperator(),) for k in range(len(box)))
        may_be_missing = {k for k, (own,) in enumerate(factors) if not own.order}
        return cls(factors, box, np.zeros(len(box) + 1), frozenset(may_be_missing))

    @property
    def differentiated(self) -> set[int]:
        """The features along which it takes a derivative or a difference: a constant gives 0."""
        return {k for k, own in enumerate(self.factors) if not sum(each.of_one for each in own)}
