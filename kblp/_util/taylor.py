"""Taylor models (Makino and Berz, 1996): a quadratic per box, with a bound on its error.

A box is mapped to the cube −1 ≤ u ≤ 1. Adding models cancels slopes and curvatures, which plain
intervals cannot, so a bound's excess shrinks with the cube of the box's size. A model says nothing
of points where its function is undefined. Callers silence NumPy's warnings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._util import intervals
from kblp._util.intervals import EVERYTHING, Interval, exactly
from kblp._util.numerics import EPS, Array, Mask

_ASCENT_SWEEPS = 3  # of coordinate ascent on a quadratic; the bound is valid after any number


@dataclass(frozen=True, eq=False)
class Taylor:
    """|F(u) − value − gradient·u − uᵀ·quadratic·u| ≤ Σ error, and F(u) lies in `span`, on ℓ boxes.

    The error is shared among the axes by their part in it, which tells where to cut a box.
    """

    value: Array  # (ℓ,)
    gradient: Array  # (ℓ, k)
    quadratic: Array  # (ℓ, k, k), symmetric
    error: Array  # (ℓ, k)
    span: Interval  # (ℓ,)

    @property
    def quadratic_size(self) -> Array:
        """Each axis's part in the quadratic term's size; shape (ℓ, k)."""
        return np.asarray(np.abs(self.quadratic).sum(axis=2))

    @property
    def variation(self) -> Array:
        """Each axis's part in how far F strays from `value`; shape (ℓ, k)."""
        return np.abs(self.gradient) + self.quadratic_size + self.error

    @property
    def size(self) -> Array:
        """A bound on |F|; shape (ℓ,)."""
        return np.asarray(np.abs(self.value) + self.variation.sum(axis=1))

    @property
    def rounding(self) -> Array:
        """More than the rounding of one operation on this model's numbers; shape (ℓ,)."""
        return np.asarray((self.gradient.shape[1] + 8) * EPS * self.size)

    def __neg__(self) -> "Taylor":
        return Taylor(-self.value, -self.gradient, -self.quadratic, self.error, -self.span)

    def __add__(self, other: "Taylor") -> "Taylor":
        error = self.error + other.error + evenly(self.rounding + other.rounding, self.error)
        parts = (
            self.value + other.value,
            self.gradient + other.gradient,
            self.quadratic + other.quadratic,
        )
        return Taylor(*parts, error, self.span + other.span)

    def __sub__(self, other: "Taylor") -> "Taylor":
        return self + -other

    def __mul__(self, other: "Taylor") -> "Taylor":
        a = self.value[:, None]
        b = other.value[:, None]
        cross = self.gradient[:, :, None] * other.gradient[:, None]
        quadratic = (
            a[..., None] * other.quadratic + b[..., None] * self.quadratic + (cross + cross.mT) / 2
        )
        error = (
            np.abs(a) * other.error
            + np.abs(b) * self.error
            + _product(self.quadratic_size + self.error, other.variation)
            + _product(np.abs(self.gradient), other.quadratic_size + other.error)
            + evenly(2 * self.rounding * other.size, self.error)
        )
        gradient = a * other.gradient + b * self.gradient
        return Taylor(self.value * other.value, gradient, quadratic, error, self.span * other.span)

    def times(self, factor: Array | float) -> "Taylor":
        """Multiply by a number, or by one per box."""
        return self * self.enclosing(factor)

    def enclosing(self, span: Interval | Array | float, looseness: Array | None = None) -> "Taylor":
        """Return, for the same boxes, the model that knows only a range."""
        span = exactly(span)
        low = np.full(len(self.value), span.low)
        high = np.full(len(self.value), span.high)
        middle = np.nan_to_num(low / 2 + high / 2, posinf=0.0, neginf=0.0)
        radius = np.maximum(high - middle, middle - low) * (1 + 4 * EPS)
        error = evenly(radius, self.error) if looseness is None else shared(radius, looseness)
        zeros = np.zeros_like(self.gradient), np.zeros_like(self.quadratic)
        return Taylor(middle, *zeros, error, Interval(low, high))

    def or_within(self, span: Interval, mask: Mask) -> "Taylor":
        """Allow F to take any value of `span` instead, at some points of the marked boxes."""
        return choose(mask, self.enclosing(self.span | span, self.variation), self)

    def tightened(self, span: Interval = EVERYTHING, looseness: Array | None = None) -> "Taylor":
        """Narrow the range, and keep only the range where the quadratic says less."""
        reach = self.variation.sum(axis=1) + self.rounding
        own = Interval(np.fmax(self.value - reach, -np.inf), np.fmin(self.value + reach, np.inf))
        span = span & self.span & own
        useful = np.isfinite(own.high - own.low) & (self.error.sum(axis=1) <= span.high - span.low)
        only_range = self.enclosing(span, self.variation if looseness is None else looseness)
        return choose(useful, replace(self, span=span), only_range)

    def maximum(self) -> tuple[Array, Array]:
        """Return an upper bound on F, shape (ℓ,), and a u where F is large, shape (ℓ, k)."""
        gradient, quadratic = (
            np.nan_to_num(x, posinf=0.0, neginf=0.0) for x in (self.gradient, self.quadratic)
        )
        own = np.linalg.diagonal(quadratic)
        u = _vertex(gradient, own)
        mixed = self.quadratic_size - np.abs(own)
        by_axes = (gradient * u + own * u**2 + mixed).sum(axis=1)
        for k in list(range(u.shape[1])) * _ASCENT_SWEEPS:
            u[:, k] = 0.0
            u[:, k] = _vertex(gradient[:, k] + 2 * np.vecdot(quadratic[:, k], u), own[:, k])
        # From any point, a quadratic rises by no more than its tangent and its top eigenvalue give.
        half = np.vecdot(quadratic, u[:, None])
        top = np.linalg.eigvalsh(quadratic)[:, -1:].clip(min=0.0)
        rise = np.maximum(
            *((gradient + 2 * half) * step + top * step**2 for step in (-1 - u, 1 - u))
        )
        by_tangent = ((gradient + half) * u + rise).sum(axis=1)
        error = self.error.sum(axis=1) + 8 * u.shape[1] * self.rounding
        bound = self.value + np.minimum(by_axes, by_tangent) + error
        return np.fmin(bound, self.span.high), u


def coordinates(boxes: Interval) -> list[Taylor]:
    """Return the model of each coordinate of some boxes (ℓ, k)."""
    middle = boxes.low / 2 + boxes.high / 2
    radius = np.maximum(boxes.high - middle, middle - boxes.low) * (1 + 2 * EPS)
    flat = np.zeros((*middle.shape, middle.shape[1]))
    exact = np.zeros(middle.shape)
    return [
        Taylor(middle[:, k], radius * unit, flat, exact, boxes[:, k])
        for k, unit in enumerate(np.eye(middle.shape[1]))
    ]


def hull(models: Sequence[Taylor]) -> Interval:
    """Return the ranges of several functions side by side; shape (ℓ, len(models))."""
    low, high = zip(*((model.span.low, model.span.high) for model in models), strict=True)
    return Interval(np.column_stack(low), np.column_stack(high))


def choose(mask: Mask, yes: Taylor, no: Taylor) -> Taylor:
    """Take each box's model from one or the other."""
    return Taylor(
        np.where(mask, yes.value, no.value),
        np.where(mask[:, None], yes.gradient, no.gradient),
        np.where(mask[:, None, None], yes.quadratic, no.quadratic),
        np.where(mask[:, None], yes.error, no.error),
        intervals.choose(mask, yes.span, no.span),
    )


def evenly(amount: Array, like: Array) -> Array:
    """Share an error (ℓ,) equally among the axes of `like` (ℓ, k); shape (ℓ, k)."""
    return np.broadcast_to(amount[:, None] / like.shape[1], like.shape)


def shared(amount: Array, looseness: Array) -> Array:
    """Share an error (ℓ,) among the axes, in proportion to `looseness`; shape (ℓ, k)."""
    weights = np.nan_to_num(looseness, nan=1e100).clip(1e-100, 1e100)
    parts = amount[:, None] * (weights / weights.sum(axis=1, keepdims=True))
    return np.asarray(parts * (1 + (looseness.shape[1] + 4) * EPS))


def larger(a: Taylor, b: Taylor) -> Taylor:
    """Return the model of the larger of two functions."""
    lead = (a - b).tightened()
    kink = a.enclosing(intervals.maximum(a.span, b.span), a.variation + b.variation)
    return choose(lead.span.low >= 0, a, choose(lead.span.high <= 0, b, kink))


def smaller(a: Taylor, b: Taylor) -> Taylor:
    """Return the model of the smaller of two functions."""
    return -larger(-a, -b)


def compose(kind: str, inner: Taylor, exponent: float = 0.0) -> Taylor:
    """Apply a smooth function, by its expansion to second order with Lagrange's remainder."""
    centre = exactly(inner.value)
    path = inner.span | centre
    c0, c1, c2, _ = _derivatives(kind, centre, exponent)
    step = replace(inner, value=np.zeros_like(inner.value), span=inner.span - centre)
    third = _derivatives(kind, path, exponent)[3] * intervals.power(step.span, 3.0) / 6.0
    model = inner.enclosing(c0 + third, inner.variation) + step * (
        inner.enclosing(c1) + step * inner.enclosing(c2 / 2.0)
    )
    span = _derivatives(kind, inner.span, exponent)[0]
    # The expansion is valid only where the function is smooth all the way from the centre.
    smooth = (abs(path).low > 0) | (exponent >= 0)
    if kind == "log" or exponent % 1:
        smooth = path.low > 0
    return choose(smooth, model, inner.enclosing(span, inner.variation)).tightened(
        span, inner.variation
    )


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


def _vertex(gradient: Array, quadratic: Array) -> Array:
    """Return the u in [−1, 1] at which gradient·u + quadratic·u² is largest."""
    return np.where(
        quadratic < 0, np.clip(gradient / (-2 * quadratic), -1, 1), np.copysign(1.0, gradient)
    )
