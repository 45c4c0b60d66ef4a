"""Arithmetic on the features, as written in a rule."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from kblp._data.features import Feature
from kblp._util import intervals
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, format_point
from kblp._util.wording import printable

T = TypeVar("T")
Span: TypeAlias = tuple[int, int]

_EXCERPT = 40  # characters shown on either side of an error's place


class Operation(NamedTuple):
    """How to apply one operation to numbers and to intervals."""

    arity: int
    on_numbers: Callable[..., Array]
    on_intervals: Callable[..., Interval]


FUNCTIONS = {
    "abs": Operation(1, np.abs, abs),
    "sqrt": Operation(1, np.sqrt, intervals.sqrt),
    "exp": Operation(1, np.exp, intervals.exp),
    "log": Operation(1, np.log, intervals.log),
    "sin": Operation(1, np.sin, intervals.sin),
    "cos": Operation(1, np.cos, intervals.cos),
    "tanh": Operation(1, np.tanh, intervals.tanh),
    "min": Operation(2, np.minimum, intervals.minimum),
    "max": Operation(2, np.maximum, intervals.maximum),
}
_OPERATIONS = FUNCTIONS | {
    "+": Operation(2, np.add, operator.add),
    "-": Operation(2, np.subtract, operator.sub),
    "*": Operation(2, np.multiply, operator.mul),
    "/": Operation(2, np.divide, operator.truediv),
    "^": Operation(2, np.power, intervals.raised),
    "negate": Operation(1, np.negative, operator.neg),
}


@dataclass(frozen=True)
class RuleText:
    """A rule's text, and the features once they are known.

    Text from a model file is `saved`. It keeps the meaning that it was fitted with, even if it has
    a slip that would now be refused.
    """

    text: str
    features: tuple[Feature, ...] | None = None
    saved: bool = False

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the features, once they are known."""
        return None if self.features is None else [feature.name for feature in self.features]

    def error(self, span: Span, problem: str) -> InputError:
        """Return an error that shows the text, with carets under the span."""
        start = span[0]
        end = min(max(span[1], start + 1), start + 2 * _EXCERPT)
        first = max(start - _EXCERPT, 0)
        shown = printable(self.text[first : end + _EXCERPT])
        lead = "…" if first else ""
        tail = "…" if end + _EXCERPT < len(self.text) else ""
        carets = " " * (len(lead) + start - first) + "^" * (end - start)
        return InputError(f"{problem}\n    {lead}{shown}{tail}\n    {carets}")


@dataclass(frozen=True, slots=True)
class Instruction:
    """One instruction of an expression in postfix order.

    `kind` is an operation, or one of "number", "feature" and "power". For those three, `value` is
    the number, the feature's position and the constant exponent.
    """

    kind: str
    span: Span = field(compare=False)
    value: float = 0.0

    @property
    def arity(self) -> int:
        """The number of operands."""
        if self.kind in _OPERATIONS:
            return _OPERATIONS[self.kind].arity
        return int(self.kind == "power")


@dataclass(frozen=True)
class Expression:
    """A function of points. The tree is kept in postfix order, so that nothing here recurses."""

    postfix: tuple[Instruction, ...]
    source: RuleText = field(compare=False)

    @property
    def span(self) -> Span:
        """Its place in the rule's text."""
        return self.postfix[-1].span

    @property
    def constant(self) -> float | None:
        """The value, if the expression is a number."""
        return self.postfix[-1].value if self.postfix[-1].kind == "number" else None

    @property
    def feature(self) -> int | None:
        """The feature's position, if the expression is a bare feature."""
        return int(self.postfix[-1].value) if self.postfix[-1].kind == "feature" else None

    @property
    def features(self) -> set[int]:
        """The positions of the features that appear."""
        return {
            int(instruction.value) for instruction in self.postfix if instruction.kind == "feature"
        }

    def __call__(self, points: Array) -> Array:
        """Evaluate at points (ℓ, d), or say where that is impossible; shape (ℓ,)."""
        values = self.unchecked(points)
        finite = np.isfinite(values)
        if not finite.all():
            raise self.undefined_at(points[finite.argmin()])
        return values

    def then(self, kind: str, *others: "Formula") -> "Expression":
        """Apply an operation to this and any further operands."""
        operands = (x if callable(x) else leaf("number", self.span, x, self.source) for x in others)
        return build(kind, self.span, self, *operands)

    def fold(self, apply: Callable[[Instruction, list[T]], T]) -> T:
        """Work from the leaves to the root, calling `apply` with each operation's operands."""
        stack: list[T] = []
        with np.errstate(all="ignore"):
            for instruction in self.postfix:
                first = len(stack) - instruction.arity
                stack[first:] = [apply(instruction, stack[first:])]
        return stack[0]

    def unchecked(self, points: Array) -> Array:
        """Evaluate, with NaN or infinity where the expression is undefined; shape (ℓ,)."""
        values: Array = self.fold(
            lambda instruction, operands: _evaluate(instruction, operands, points)
        )
        return np.full(len(points), values)

    def formula(self, x: Sequence[Value]) -> Value:
        """Write the expression down for an export, given each feature's value."""

        def apply(instruction: Instruction, operands: list[Any]) -> Any:
            if instruction.kind == "feature":
                return x[int(instruction.value)]
            return _evaluate(instruction, operands, np.zeros(0))

        return x[0].writer.value(self.fold(apply))

    def enclose(self, boxes: Interval) -> Interval:
        """Bound the values on boxes whose corners have shape (ℓ, d); shape (ℓ,)."""
        bounds: Interval = self.fold(
            lambda instruction, operands: enclose_instruction(instruction, operands, boxes)
        )
        count = len(boxes.low)
        return Interval(np.full(count, bounds.low), np.full(count, bounds.high))

    def undefined_at(self, point: Array) -> InputError:
        """Return the error that points at the part with no value at this point."""

        def trace(
            instruction: Instruction, operands: list[tuple[Array, Span | None]]
        ) -> tuple[Array, Span | None]:
            value = _evaluate(instruction, [value for value, _ in operands], point[None])
            culprit = next((span for _, span in operands if span), instruction.span)
            return value, None if np.isfinite(value).all() else culprit

        return self.source.error(
            self.fold(trace)[1] or self.span,
            f"this is undefined or infinite at {format_point(point, self.source.feature_names)}; "
            "keep such points out with a condition or with domain",
        )

    def affine(self, features: int) -> Array | None:
        """Return (a, c) of shape (d + 1,) if the expression is a·x + c, and otherwise None."""
        planes = self.planes(features)
        return None if planes is None else planes[0]

    def planes(self, features: int, joined_by: str = "") -> Array | None:
        """Return rows (a, c) if the expression is a·x + c, or the "min" or "max" of several."""
        identity = np.eye(features + 1)

        def apply(instruction: Instruction, operands: list[Array]) -> Array:
            if instruction.kind == "number":
                return instruction.value * identity[-1:]
            if instruction.kind == "feature":
                return identity[[int(instruction.value)]]
            if instruction.kind == joined_by:
                return np.vstack(operands)
            if max(map(len, operands)) == 1:
                a = operands[0]
                b = operands[-1]
                if instruction.kind in ("+", "-", "negate"):
                    return _OPERATIONS[instruction.kind].on_numbers(*operands)
                if instruction.kind in ("*", "/") and not b[0, :-1].any():
                    return _OPERATIONS[instruction.kind].on_numbers(a, b[0, -1])
                if instruction.kind == "*" and not a[0, :-1].any():
                    return a[:, -1:] * b
            return np.nan * identity[-1:]

        rows = self.fold(apply)
        return rows if np.isfinite(rows).all() else None


Formula: TypeAlias = Expression | float


def leaf(kind: str, span: Span, value: float, source: RuleText) -> Expression:
    """Return a "number", or a "feature" given its position, as an expression."""
    return Expression((Instruction(kind, span, value),), source)


def build(kind: str, span: Span, *operands: Expression) -> Expression:
    """Apply an operation to expressions. Numbers are worked out at once, in floating point."""
    source = operands[0].source
    constants = [operand.constant for operand in operands]
    if None not in constants:
        with np.errstate(all="ignore"):
            value = float(_OPERATIONS[kind].on_numbers(*constants))
        if not np.isfinite(value):
            raise source.error(span, "this number is undefined or too large")
        return leaf("number", span, value, source)
    if kind == "^" and constants[1] is not None:
        return Expression((*operands[0].postfix, Instruction("power", span, constants[1])), source)
    if kind == "*" and operands[0] == operands[1]:  # as a square, its bounds are never negative
        return Expression((*operands[0].postfix, Instruction("power", span, 2.0)), source)
    postfix: tuple[Instruction, ...] = sum((operand.postfix for operand in operands), ())
    return Expression((*postfix, Instruction(kind, span)), source)


def _evaluate(instruction: Instruction, operands: list[Array], points: Array) -> Array:
    if instruction.kind == "number":
        return np.asarray(instruction.value)
    if instruction.kind == "feature":
        return points[:, int(instruction.value)]
    if instruction.kind == "power":
        return operands[0] ** instruction.value
    return _OPERATIONS[instruction.kind].on_numbers(*operands)


def enclose_instruction(
    instruction: Instruction, operands: list[Interval], boxes: Interval
) -> Interval:
    """Bound one instruction's values, given bounds on its operands."""
    if instruction.kind == "number":
        return intervals.exactly(instruction.value)
    if instruction.kind == "feature":
        return Interval(
            boxes.low[..., int(instruction.value)], boxes.high[..., int(instruction.value)]
        )
    if instruction.kind == "power":
        return intervals.power(operands[0], instruction.value)
    return _OPERATIONS[instruction.kind].on_intervals(*operands)
