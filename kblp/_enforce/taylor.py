"""Taylor models: a quadratic per box, with a bound on how far the true function strays from it.

A box is mapped to the cube −1 ≤ u ≤ 1. Adding models cancels slopes and curvatures, which plain
intervals cannot, so a bound's excess shrinks with the cube of the box's size. A model says nothing
of points where its function is undefined. Callers silence NumPy's warnings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._rules.text.expression import Expression, Formula, Step
from kblp._util import intervals
from kblp._util.intervals import EVERYTHING, Interval, exactly
from kblp._util.numerics import EPS, Array, Mask

_ASCENT_SWEEPS = 3


@dataclass(frozen=True, eq=False)
class Taylor:
    """|F(u) − value − slope·u − uᵀ·curve·u| ≤ Σ error, and F(u) lies in `span`, on ℓ boxes.

    The error is shared among the axes by their part in it, which tells where to cut a box.
    """

    value: Array  # (ℓ,)
    slope: Array  # (ℓ, k)
    curve: Array  # (ℓ, k, k), symmetric
    error: Array  # (ℓ, k)
    span: Interval  # (ℓ,)

    @property
    def bend(self) -> Array:
        """Each axis's part in the quadratic term's size; shape (ℓ, k)."""
        return np.asarray(np.abs(self.curve).sum(axis=2))

    @property
    def swing(self) -> Array:
        """Each axis's part in how far F strays from `value`; shape (ℓ, k)."""
        return np.abs(self.slope) + self.bend + self.error

    @property
    def mixed(self) -> Array:
        """Each axis's part in the size of the terms that join two axes; shape (ℓ, k)."""
        return np.asarray(self.bend - np.abs(np.linalg.diagonal(self.curve)))

    @property
    def size(self) -> Array:
        """A bound on |F|; shape (ℓ,)."""
        return np.asarray(np.abs(self.value) + self.swing.sum(axis=1))

    @property
    def rounding(self) -> Array:
        """More than the rounding of one operation on this model's numbers; shape (ℓ,)."""
        return np.asarray((self.slope.shape[1] + 8) * EPS * self.size)

    def __neg__(self) -> "Taylor":
        return Taylor(-self.value, -self.slope, -self.curve, self.error, -self.span)

    def __add__(self, other: "Taylor") -> "Taylor":
        error = self.error + other.error + evenly(self.rounding + other.rounding, self.error)
        parts = self.value + other.value, self.slope + other.slope, self.curve + other.curve
        return Taylor(*parts, error, self.span + other.span)

    def __sub__(self, other: "Taylor") -> "Taylor":
        return self + -other

    def __mul__(self, other: "Taylor") -> "Taylor":
        a = self.value[:, None]
        b = other.value[:, None]
        cross = self.slope[:, :, None] * other.slope[:, None]
        curve = a[..., None] * other.curve + b[..., None] * self.curve + (cross + cross.mT) / 2
        error = (
            np.abs(a) * other.error
            + np.abs(b) * self.error
            + _product(self.bend + self.error, other.swing)
            + _product(np.abs(self.slope), other.bend + other.error)
            + evenly(2 * self.rounding * other.size, self.error)
        )
        slope = a * other.slope + b * self.slope
        return Taylor(self.value * other.value, slope, curve, error, self.span * other.span)

    def times(self, factor: Array | float) -> "Taylor":
        """Multiply by a number, or by one per box."""
        by = np.full(len(self.value), factor)
        error = np.abs(by)[:, None] * (self.error + evenly(self.rounding, self.error))
        parts = by * self.value, by[:, None] * self.slope, by[:, None, None] * self.curve
        return Taylor(*parts, error, self.span * by)

    def flat(self, span: Interval | Array | float, blame: Array | None = None) -> "Taylor":
        """Return, for the same boxes, the model that knows only a range."""
        span = exactly(span)
        low = np.full(len(self.value), span.low)
        high = np.full(len(self.value), span.high)
        middle = np.nan_to_num(low / 2 + high / 2, posinf=0.0, neginf=0.0)
        radius = np.maximum(high - middle, middle - low) * (1 + 4 * EPS)
        error = evenly(radius, self.error) if blame is None else shared(radius, blame)
        zeros = np.zeros_like(self.slope), np.zeros_like(self.curve)
        return Taylor(middle, *zeros, error, Interval(low, high))

    def tightened(self, span: Interval = EVERYTHING, blame: Array | None = None) -> "Taylor":
        """Narrow the range, and keep only the range where the quadratic says less."""
        reach = self.swing.sum(axis=1) + self.rounding
        own = Interval(np.fmax(self.value - reach, -np.inf), np.fmin(self.value + reach, np.inf))
        span = span & self.span & own
        useful = np.isfinite(own.high - own.low) & (self.error.sum(axis=1) <= span.high - span.low)
        narrowed = replace(self, span=span)
        if useful.all():
            return narrowed
        return choose(useful, narrowed, self.flat(span, self.swing if blame is None else blame))

    def maximum(self) -> tuple[Array, Array]:
        """Return an upper bound on F, shape (ℓ,), and a u where F is large, shape (ℓ, k)."""
        slope = np.nan_to_num(self.slope, posinf=0.0, neginf=0.0)
        curve = np.nan_to_num(self.curve, posinf=0.0, neginf=0.0)
        own = np.einsum("bkk->bk", curve)
        u = _summit(slope, own)
        mixed = self.bend.sum(axis=1) - np.abs(own).sum(axis=1)
        by_axes = (slope * u + own * u**2).sum(axis=1) + mixed
        for k in list(range(u.shape[1])) * _ASCENT_SWEEPS:
            u[:, k] = 0.0
            u[:, k] = _summit(slope[:, k] + 2 * (curve[:, k] * u).sum(axis=1), own[:, k])
        # From any point, a quadratic rises by no more than its tangent and its top eigenvalue give.
        pull = np.einsum("bjk,bk->bj", curve, u)
        tangent = slope + 2 * pull
        top = np.maximum(np.linalg.eigvalsh(curve)[:, -1:], 0.0)
        rise = np.maximum(*(tangent * (end - u) + top * (end - u) ** 2 for end in (-1, 1)))
        by_tangent = ((slope + pull) * u + rise).sum(axis=1)
        slack = self.error.sum(axis=1) + 8 * u.shape[1] * self.rounding
        bound = self.value + np.minimum(by_axes, by_tangent) + slack
        return np.fmin(bound, self.span.high), u


def choose(mask: Mask, yes: Taylor, no: Taylor) -> Taylor:
    """Take each box's model from one or the other."""
    return Taylor(
        np.where(mask, yes.value, no.value),
        np.where(mask[:, None], yes.slope, no.slope),
        np.where(mask[:, None, None], yes.curve, no.curve),
        np.where(mask[:, None], yes.error, no.error),
        intervals.choose(mask, yes.span, no.span),
    )


def evenly(amount: Array, like: Array) -> Array:
    """Share an error (ℓ,) equally among the axes of `like` (ℓ, k); shape (ℓ, k)."""
    return np.broadcast_to(amount[:, None] / like.shape[1], like.shape)


def shared(amount: Array, blame: Array) -> Array:
    """Share an error (ℓ,) among the axes, in proportion to `blame`; shape (ℓ, k)."""
    weights = np.nan_to_num(blame, nan=1e100).clip(1e-100, 1e100)
    parts = amount[:, None] * (weights / weights.sum(axis=1, keepdims=True))
    return np.asarray(parts * (1 + (blame.shape[1] + 4) * EPS))


def expand(field: Formula, features: Sequence[Taylor]) -> Taylor:
    """Return the model of an expression, given those of the features."""
    if not isinstance(field, Expression):
        return features[0].flat(field)

    def apply(step: Step, operands: list[Taylor]) -> Taylor:
        if step.kind == "number":
            return features[0].flat(step.value)
        if step.kind == "feature":
            return features[int(step.value)]
        return _operate(step, operands).tightened()

    return field.fold(apply)


def _operate(step: Step, operands: list[Taylor]) -> Taylor:
    a = operands[0]
    b = operands[-1]
    match step.kind:
        case "+":
            return a + b
        case "-":
            return a - b
        case "*":
            return a * b
        case "/":
            return a * _compose("power", b, -1.0)
        case "negate":
            return -a
        case "max":
            return _larger(a, b)
        case "min":
            return -_larger(-a, -b)
        case "abs":
            return _larger(a, -a).tightened(abs(a.span))
        case "^":
            smooth = _compose("exp", (b * _compose("log", a)).tightened())
            return choose(a.span.low >= 0, smooth, a.flat(EVERYTHING, a.swing))
        case "sqrt":
            return _compose("power", a, 0.5)
    return _compose(step.kind, a, step.value)


def _larger(a: Taylor, b: Taylor) -> Taylor:
    lead = (a - b).tightened()
    kink = a.flat(intervals.maximum(a.span, b.span), a.swing + b.swing)
    return choose(lead.span.low >= 0, a, choose(lead.span.high <= 0, b, kink))


def _compose(kind: str, inner: Taylor, exponent: float = 0.0) -> Taylor:
    """Apply a smooth function, by its expansion to second order with Lagrange's remainder."""
    centre = exactly(inner.value)
    path = inner.span | centre
    c0, c1, c2, _ = _derivatives(kind, centre, exponent)
    step = replace(inner, value=np.zeros_like(inner.value), span=inner.span - centre)
    third = _derivatives(kind, path, exponent)[3] * intervals.power(step.span, 3.0) / 6.0
    model = inner.flat(c0 + third, inner.swing) + step * (
        inner.flat(c1) + step * inner.flat(c2 / 2.0)
    )
    span = _derivatives(kind, inner.span, exponent)[0]
    smooth = np.ones(len(inner.value), dtype=bool)
    if kind == "log" or exponent % 1:
        smooth = path.low > 0
    elif exponent < 0:
        smooth = abs(path).low > 0
    return choose(smooth, model, inner.flat(span, inner.swing)).tightened(span, inner.swing)


def _derivatives(kind: str, x: Interval, exponent: float) -> list[Interval]:
    """Enclose a function and its first three derivatives."""
    if kind == "exp":
        return [intervals.exp(x)] * 4
    if kind == "log":
        return [intervals.log(x), *_derivatives("power", x, -1.0)[:3]]
    if kind in ("sin", "cos"):
        sin = intervals.sin(x)
        cos = intervals.cos(x)
        return [sin, cos, -sin, -cos] if kind == "sin" else [cos, -sin, -cos, sin]
    if kind == "tanh":
        tanh = intervals.tanh(x)
        square = intervals.power(tanh, 2.0)
        first = exactly(1.0) - square
        return [tanh, first, tanh * first * -2.0, first * (square * 6.0 - 2.0)]
    found = [intervals.power(x, exponent)]
    factor = exactly(1.0)
    for order in range(1, 4):
        factor = factor * (exactly(exponent) - (order - 1.0))
        if exponent % 1 or abs(exponent) > 1 / EPS:  # where exponent − order would be rounded
            found.append(factor * found[0] * intervals.power(x, -float(order)))
        else:
            found.append(factor * intervals.power(x, exponent - order))
    return found


def _product(a: Array, b: Array) -> Array:
    """Share Σa·Σb among the axes, half by each factor."""
    return np.asarray((a * b.sum(axis=1, keepdims=True) + b * a.sum(axis=1, keepdims=True)) / 2)


def _summit(slope: Array, curve: Array) -> Array:
    """Return the u in [−1, 1] at which slope·u + curve·u² is largest."""
    return np.where(curve < 0, np.clip(slope / (-2 * curve), -1, 1), np.where(slope < 0, -1.0, 1.0))
