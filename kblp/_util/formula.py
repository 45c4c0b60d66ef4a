"""Arithmetic that is written down and not carried out, so that one formula serves every export.

A `Value` stands for a number that depends on one row of X, or for a vector of such numbers. NumPy's
operators and functions work on it, and each asks a `Writer` to write that step in its language.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kblp._util.numerics import Array


class Writer(ABC):
    """A language for exports. Its operations have NumPy's names, and three more below.

    Attributes
    ----------
    has_tables
        Whether it can look up a position that depends on X. If not, formulas must branch.
    """

    has_tables: ClassVar[bool] = True

    def __init__(self) -> None:
        self._written: dict[Hashable, Value] = {}

    @abstractmethod
    def constant(self, numbers: Array) -> str:
        """Write a number or a vector, and return its name."""

    @abstractmethod
    def step(self, operation: str, operands: Sequence["Value"], length: int) -> str:
        """Write an operation whose result has this length, and return the result's name."""

    def known(self, value: "Value") -> float | None:
        """Return the number that a value stands for, if that does not depend on X."""
        return None

    def value(self, operand: Any) -> "Value":
        """Return a constant as a value. Each is written once."""
        if isinstance(operand, Value):
            return operand
        numbers = np.asarray(operand, dtype=np.float64)
        key = numbers.shape, numbers.tobytes()
        if key not in self._written:
            self._written[key] = Value(self, self.constant(numbers), numbers.size * numbers.ndim)
        return self._written[key]

    def apply(self, operation: str, *operands: Any) -> "Value":
        """Return an operation's result. Each is written once."""
        values = list(map(self.value, operands))
        key = operation, *(value.name for value in values)
        if key not in self._written:
            lengths = {"total": [0], "lookup": [values[-1].length]}
            length = max(lengths.get(operation, [value.length for value in values]))
            self._written[key] = Value(self, self.step(operation, values, length), length)
        return self._written[key]


@dataclass(frozen=True, eq=False)
class Value(NDArrayOperatorsMixin):
    """A result, by its name in the writer's language. `length` is 0 for a single number."""

    writer: Writer
    name: str
    length: int = 0

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "Value":
        return self.writer.apply(ufunc.__name__, *operands)

    def total(self) -> "Value":
        """Add up a vector."""
        return self.writer.apply("total", self)

    def choose(self, yes: Any, no: Any) -> "Value":
        """Return `yes` where this comparison is true, and else `no`."""
        return self.writer.apply("choose", self, yes, no)

    def look_up(self, table: Array) -> "Value":
        """Return a table's entry at this position."""
        return self.writer.apply("lookup", table.ravel(), self)

    def clip(self, low: Any, high: Any) -> "Value":
        """Cut off at two limits. NaN stays NaN."""
        value: Any = self
        for limit, exceeds, none in (low, np.less, -np.inf), (high, np.greater, np.inf):
            if isinstance(limit, Value) or limit != none:
                value = exceeds(value, limit).choose(limit, value)
        return cast(Value, value)
