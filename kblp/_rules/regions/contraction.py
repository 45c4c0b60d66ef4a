"""Shrink a box round the points that meet a condition, by interval constraint propagation.

This is the forward-backward contractor HC4 of Benhamou, Goualard, Granvilliers and Puget (1999).
"""

import numpy as np

from kblp._rules.text.condition import ROUNDING, Comparison, Condition, Either
from kblp._rules.text.expression import Instruction, enclose_instruction
from kblp._util import intervals
from kblp._util.intervals import EVERYTHING, Interval, between
from kblp._util.numerics import EPS, Array, Mask

_SWEEPS = 8  # limits pass along one comparison per sweep; later sweeps gain little


def contract(condition: Condition, box: Array, sweeps: int = _SWEEPS) -> Array | None:
    """Return a box (d, 2) that holds all that meets the condition, or None if nothing does."""
    for _ in range(sweeps):
        before = box
        for part in condition.parts:
            found = _either(part, box) if isinstance(part, Either) else _comparison(part, box)
            if found is None:
                return None
            box = found
        if np.array_equal(before, box):
            break
    return box


def _either(part: Either, box: Array) -> Array | None:
    # One sweep each, or nested `or`s would take exponential time.
    found = (contract(option, box, sweeps=1) for option in part.options)
    boxes = [own for own in found if own is not None]
    return hull(np.array(boxes)) if boxes else None


def hull(boxes: Array) -> Array:
    """Return the smallest box (d, 2) round some boxes (n, d, 2)."""
    return np.column_stack([boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)])


def intersection(one: Array, other: Array) -> tuple[Array, Mask]:
    """Intersect boxes (..., d, 2), and tell which of the results hold a point."""
    low = np.maximum(one, other)[..., 0]
    high = np.minimum(one, other)[..., 1]
    return np.stack([low, high], axis=-1), np.asarray((low <= high).all(axis=-1))


def _comparison(comparison: Comparison, box: Array) -> Array | None:
    """Contract by one comparison. A limit or an anchor stays exact; intervals would round it."""
    box = box.copy()
    if comparison.limit is None:
        return _propagate(comparison, box)
    axis, number, slope = comparison.limit
    nearest = np.clip(number, *box[axis])
    if comparison.equal:
        box[axis] = nearest
        size = np.broadcast_to(comparison.sizes, len(box))[axis]
        return box if abs(nearest - number) <= ROUNDING * max(abs(number), size) else None
    box[axis, int(slope > 0)] = nearest
    return box if slope * (nearest - number) <= 0 else None


def _propagate(comparison: Comparison, box: Array) -> Array | None:
    """Bound every node from the leaves up, then pass what the root allows back down."""
    slack = np.zeros(len(box))
    if comparison.equal:
        size = np.nan_to_num(np.abs(box), posinf=0.0).max(axis=1)
        slack = ROUNDING * np.maximum(size, comparison.sizes)
    bounds = Interval(box[:, 0] - slack, box[:, 1] + slack)
    visited: list[tuple[Instruction, list[Interval], Interval]] = []

    def record(instruction: Instruction, operands: list[Interval]) -> Interval:
        visited.append((instruction, operands, enclose_instruction(instruction, operands, bounds)))
        return visited[-1][2]

    comparison.g.fold(record)
    wanted = [between(0.0 if comparison.equal else -np.inf, 0.0)]
    with np.errstate(all="ignore"):
        for instruction, operands, value in reversed(visited):
            allowed = wanted.pop() & value
            if instruction.kind == "feature":
                axis = int(instruction.value)
                allowed = between(allowed.low - slack[axis], allowed.high + slack[axis])
                allowed &= between(*box[axis])
                box[axis] = allowed.low, allowed.high
            if allowed.empty:
                return None
            wanted += _invert(instruction, operands, allowed)
    return box


def _invert(instruction: Instruction, operands: list[Interval], result: Interval) -> list[Interval]:
    """Bound the operands, given the result.

    Points where it is undefined are not cut off on that account: they are to be reported.
    """
    # Wide enough for the instruction's own rounding, so that what passes in floating point is kept.
    result = result * between(1 - 8 * EPS, 1 + 8 * EPS)
    match instruction.kind, operands:
        case "+", [a, b]:
            return [result - b, result - a]
        case "-", [a, b]:
            return [result + b, a - result]
        case "*", [a, b]:
            return [_factor(result, b), _factor(result, a)]
        case "/", [a, b]:
            return [result * b if abs(b).low > 0 else EVERYTHING, _factor(a, result)]
        case "negate", _:
            return [-result]
        case "abs", [a]:
            return [_either_sign(result, a)]
        case "exp", _:
            return [intervals.log(result)]
        case "log", _:
            return [_open_below(intervals.exp(result))]
        case "sqrt", _:
            return [_open_below(intervals.power(result, 2.0))]
        case "power", [a] if instruction.value > 0:
            return [_root(result, instruction.value, a)]
        case "min", _:
            return [between(result.low, np.inf)] * 2
        case "max", _:
            return [between(-np.inf, result.high)] * 2
    return [EVERYTHING] * len(operands)


def _factor(product: Interval, other: Interval) -> Interval:
    return EVERYTHING if abs(product).low == 0 == abs(other).low else product / other


def _root(result: Interval, exponent: float, base: Interval) -> Interval:
    inverse = intervals.reciprocal(intervals.exactly(exponent))
    size = intervals.raised(abs(result), inverse)
    if exponent % 2 == 0:
        return _either_sign(size, base)
    if exponent % 2 != 1:
        return _open_below(size)
    low, high = (
        intervals.raised(abs(intervals.exactly(end)), inverse) * np.sign(end)
        for end in (result.low, result.high)
    )
    return low | high


def _either_sign(size: Interval, value: Interval) -> Interval:
    positive = size & value
    negative = -size & value
    if positive.empty:
        return negative
    return positive if negative.empty else positive | negative


def _open_below(value: Interval) -> Interval:
    return value if value.low > 0 else between(-np.inf, value.high)
